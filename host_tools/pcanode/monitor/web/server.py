"""Serves the page from other threads, beside the receiver."""

import ipaddress
import logging
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from pcanode.errors import UserError
from pcanode.monitor.inlets import Inlet
from pcanode.monitor.receiver import Receiver
from pcanode.monitor.web.app import Access, create_app
from pcanode.monitor.web.desk import Desk

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8722
_THREADS = 8  # so that a few long downloads leave room for the rest


@contextmanager
def serve(receiver: Receiver, inlet: Inlet, database: Path, listen: str = "") -> Iterator[Desk]:
    """Serve on `listen`, [HOST:]PORT. What it yields is an outlet, and must be updated."""
    host, _, port = listen.rpartition(":")
    host = host.strip("[]") or LOOPBACK
    if listen and not (port.isascii() and port.isdigit() and int(port) < 1 << 16):
        raise UserError(f"write the page's address as PORT or HOST:PORT, not {listen!r}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, int(port or USUAL_PORT)), family=family)
    except OSError as error:
        if listen:
            reason = str(error.strerror).partition(" (")[0]
            raise UserError(f"cannot serve the page on {listen}: {reason}") from None
        listener = socket.create_server((host, 0))
    bound, number, *_ = listener.getsockname()
    address = f"http://{f'[{host}]' if ':' in host else host}:{number}/"
    access = _access(host, ipaddress.ip_address(bound).is_loopback)
    desk = Desk(receiver, inlet, address, access.token)
    logging.getLogger("waitress").setLevel(logging.ERROR)  # the terminal is for alarms
    channels: dict[int, Any] = {}
    app = create_app(desk, database, access)
    server: Any = create_server(app, channels, sockets=[listener], threads=_THREADS)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield desk
    finally:
        server.task_dispatcher.shutdown(timeout=1)
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join()


def _access(host: str, is_loopback: bool) -> Access:
    names, token = {"localhost", host.lower()}, os.environ.get("PCANODE_PAGE_TOKEN", "").strip()
    if is_loopback:
        return Access(names, token)
    own = socket.gethostname().lower()
    return Access(
        names | {own, f"{own.removesuffix('.local')}.local"}, token or secrets.token_hex(8)
    )
