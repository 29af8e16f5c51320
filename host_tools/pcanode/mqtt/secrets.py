"""Passwords, from the environment or from a secrets.toml that git ignores."""

import os
import shutil
import subprocess
import tomllib
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path

from pcanode.errors import UserError

FILE = Path("secrets.toml")
_GITIGNORE = Path(".gitignore")


@dataclass(frozen=True)
class Secrets:
    """Each is "" if not given. None of them shows in a repr or a traceback."""

    wifi_ssid: str = field(default="", repr=False)
    wifi_password: str = field(default="", repr=False)
    mqtt_username: str = field(default="", repr=False)
    mqtt_password: str = field(default="", repr=False)
    lorawan_dev_eui: str = field(default="", repr=False)
    lorawan_join_eui: str = field(default="", repr=False)
    lorawan_app_key: str = field(default="", repr=False)
    update_key: str = field(default="", repr=False)


NAMES = tuple(secret.name for secret in fields(Secrets))


def load() -> Secrets:
    """PCANODE_MQTT_PASSWORD and its like win over mqtt_password in ./secrets.toml."""
    saved = _read(FILE) if FILE.exists() else {}
    secrets = Secrets(
        **{name: os.environ.get(f"PCANODE_{name.upper()}", saved.get(name, "")) for name in NAMES}
    )
    if secrets.mqtt_password and not secrets.mqtt_username:
        raise UserError("an MQTT password needs a user name: set PCANODE_MQTT_USERNAME")
    return secrets


def add(name: str, value: str) -> None:
    """Put a new secret in ./secrets.toml, which only its owner can read and git ignores."""
    if not FILE.exists() and _git_would_commit(FILE):
        with _GITIGNORE.open("a", encoding="utf-8") as file:
            file.write(f"\n{FILE}\n")
    with open(FILE, "a", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
        file.write(f'\n{name} = "{value}"\n')


def _read(path: Path) -> dict[str, str]:
    if _git_would_commit(path):
        raise UserError(f"git does not ignore {path}: add it to .gitignore, and untrack it")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        # The parser's message may quote a piece of a password.
        raise UserError(f'{path} must be UTF-8 lines such as mqtt_password = "..."') from None
    saved = {key.lower().removeprefix("pcanode_"): value for key, value in table.items()}
    if not saved.keys() <= set(NAMES):
        raise UserError(f"{path} has an unknown key; it takes {', '.join(NAMES)}")
    for name, value in saved.items():
        if not isinstance(value, str):
            raise UserError(f"put the value of {name} in {path} in quotes")
    return saved


def _git_would_commit(path: Path) -> bool:
    if not shutil.which("git"):
        return False
    # 0 is ignored, 1 is tracked or not ignored, 128 is outside a repository.
    asked = subprocess.run(["git", "check-ignore", "-q", str(path)], capture_output=True)
    return asked.returncode == 1
