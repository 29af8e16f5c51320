"""Each node's key is derived from one secret, so that one node gives away no other's."""

import hmac
import secrets as randomness
import zlib
from typing import Any

from pcanode import model_file
from pcanode.errors import UserError
from pcanode.learning.blank import Description
from pcanode.model import Model
from pcanode.mqtt import secrets
from pcanode.profile import Profile

_SECRET_BYTES = 32
_SALT_BYTES = 8
_MAC_BYTES = 32


def find() -> bytes | None:
    if not (text := secrets.load().update_key):
        return None
    try:
        if len(secret := bytes.fromhex(text)) == _SECRET_BYTES:
            return secret
    except ValueError:
        pass
    raise UserError(f"update_key must be the {2 * _SECRET_BYTES} hex digits that deploy made")


def require() -> bytes:
    if secret := find():
        return secret
    raise UserError(
        f"there is no update_key here: copy its line from the {secrets.FILE} where the node was "
        "deployed, or set PCANODE_UPDATE_KEY"
    )


def for_deploy(profile: Profile) -> dict[str, Any] | None:
    """UPDATES in settings.py, for a link that takes input. The first deploy makes the secret."""
    if profile.link.kind not in ("serial", "mqtt"):
        return None
    if not find():
        secrets.add("update_key", randomness.token_hex(_SECRET_BYTES))
    description, salt = Description.of(profile), randomness.token_bytes(_SALT_BYTES)
    key = node_key(require(), salt, description.name)
    return {"salt": salt, "key": key, "description": description.encode()}


def node_key(secret: bytes, salt: bytes, name: str) -> bytes:
    return hmac.digest(secret, b"node" + salt + name.encode(), "sha256")


def seal(secret: bytes, model: Model) -> bytes:
    """A model for the monitor, which must not take one from just anyone at the broker."""
    packed = zlib.compress(model_file.dumps(model).encode())
    return hmac.digest(secret, b"model" + packed, "sha256") + packed


def unseal(secret: bytes, sealed: bytes) -> Model:
    mac, packed = sealed[:_MAC_BYTES], sealed[_MAC_BYTES:]
    if not hmac.compare_digest(mac, hmac.digest(secret, b"model" + packed, "sha256")):
        raise UserError("it was not signed with this update_key")
    return model_file.loads(zlib.decompress(packed).decode())
