"""The name under which a broker holds messages for a database. A copy must not answer to it."""

import json
import socket
import uuid
from pathlib import Path

from pcanode.monitor.store import Store

_MACHINE_ID = Path("/etc/machine-id")  # every Raspberry Pi has the same host name


def settle_in(store: Store, path: Path, take_over: bool) -> bool:
    """Note where the database now lives. False if it is a copy, which gets a name of its own.

    Of its computer, path and inode, a rename, a restore or a new container changes one, and a
    copy changes two.
    """
    computer = socket.gethostname() + (_MACHINE_ID.read_text() if _MACHINE_ID.is_file() else "")
    home = [uuid.uuid5(uuid.NAMESPACE_OID, computer).hex, str(path.resolve()), path.stat().st_ino]
    before = json.loads(store.setting("home") or "null") or home
    is_copy = sum(old != new for old, new in zip(before, home, strict=True)) > 1
    store.set_setting("home", json.dumps(home))
    if is_copy:
        store.set_setting("original", store.setting("identity"))
        store.set_setting("identity", uuid.uuid4().hex[:12])
    if take_over and store.setting("original"):
        store.set_setting("identity", store.setting("original"))
    store.commit()
    return take_over or not is_copy
