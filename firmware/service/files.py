"""File operations for a deploy."""

import os
from binascii import a2b_base64, hexlify
from hashlib import sha256

from micropython import const

_DIRECTORY = const(0x4000)
_BLOCK = const(1024)


def walk(path: str) -> list[str]:
    """Every file at or under `path`, and each directory, with a final slash, after its content."""
    try:
        if not os.stat(path)[0] & _DIRECTORY:
            return [path]
    except OSError:
        return []
    return [found for name in os.listdir(path) for found in walk(path + "/" + name)] + [path + "/"]


def remove_tree(top: str) -> None:
    for path in walk(top):
        if path.endswith("/"):
            os.rmdir(path[:-1])
        else:
            os.remove(path)


def make_directories(*paths: str) -> None:
    for path in paths:
        try:
            os.stat(path)
        except OSError:
            os.mkdir(path)


def write(path: str, mode: str, base64: str) -> None:
    with open(path, mode) as file:
        file.write(a2b_base64(base64))


def copy(source: str, target: str) -> None:
    with open(source, "rb") as old, open(target, "wb") as new:
        while block := old.read(_BLOCK):
            new.write(block)


def digest(path: str) -> str:
    hashed = sha256()
    with open(path, "rb") as file:
        while block := file.read(_BLOCK):
            hashed.update(block)
    return hexlify(hashed.digest()[:8]).decode()


def digests(directory: str) -> dict[str, str]:
    return {path: digest(path) for path in walk(directory) if not path.endswith("/")}
