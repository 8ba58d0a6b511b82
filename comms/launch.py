"""Reach the home's broker, starting it if there is none."""

from __future__ import annotations

import socket
import time

from comms.errors import CommsError
from comms.home import SOCKET, Home

START_SECONDS = 30.0


def dial(home: Home) -> socket.socket | None:
    """A non-blocking connection to the broker, or None if nothing accepts one now."""
    sock = None
    try:
        sock = socket.socket(socket.AF_UNIX)
        sock.setblocking(False)
        home.connect(sock, SOCKET)
    except OSError as error:
        if sock:
            sock.close()
        if isinstance(error, PermissionError):
            cause = f"A sandbox, or another user's ownership, denies access to {home / SOCKET}."
            raise CommsError("SANDBOXED", cause) from None
        if isinstance(error, FileNotFoundError | ConnectionError | BlockingIOError):
            return None
        raise home.unusable(error) from None
    return sock


def reach(home: Home) -> socket.socket:
    deadline = time.monotonic() + START_SECONDS
    while (sock := dial(home)) is None:
        from comms.spawn import start_broker

        if time.monotonic() > deadline:
            cause = f"A broker holds the lock in {home.path} but accepts no connection."
            raise CommsError("BROKER_UNREACHABLE", cause)
        if not start_broker(home, deadline):
            time.sleep(0.03)  # another process is starting one, or the last is still leaving
    return sock
