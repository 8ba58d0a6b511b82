"""Reach the home's broker, starting it if there is none."""

from __future__ import annotations

import time
from _socket import AF_UNIX, socket  # the `socket` module would add a tenth to each command

from comms.protocol.errors import CommsError
from comms.system.home import SOCKET, Home

START_SECONDS = 30.0


def dial(home: Home) -> socket | None:
    """A non-blocking connection to the broker, or None if nothing accepts one now."""
    sock = None
    try:
        sock = socket(AF_UNIX)
        sock.setblocking(False)
        home.connect(sock, SOCKET)
    except OSError as error:
        if sock:
            sock.close()
        if isinstance(error, PermissionError):
            raise home.denied() from None
        if isinstance(error, FileNotFoundError | ConnectionError | BlockingIOError):
            return None
        raise home.unusable(error) from None
    return sock


def reach(home: Home) -> socket:
    if sock := dial(home):
        return sock
    from comms.client.starter import Starter

    deadline = time.monotonic() + START_SECONDS
    starter = Starter(home, deadline)
    while (sock := dial(home)) is None:
        if time.monotonic() > deadline:
            cause = f"A broker holds the lock in {home.path} but accepts no connection."
            raise CommsError("BROKER_UNREACHABLE", cause)
        if not starter.attempt():
            time.sleep(0.03)  # another process is starting one, or the last is still leaving
    return sock
