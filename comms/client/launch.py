"""Reach the home's broker, starting it if there is none."""

from __future__ import annotations

import time
from _socket import socket

from comms.client.dialing import dial as dial
from comms.protocol.errors import CommsError
from comms.system.home import Home

START_SECONDS = 30.0


def reach(home: Home) -> socket:
    if sock := dial(home):
        return sock
    from comms.client.starter import Starter

    deadline = time.monotonic() + START_SECONDS
    starter = Starter(home, deadline)
    while (sock := dial(home)) is None:
        if time.monotonic() > deadline:
            cause = f"A broker holds the lock in {home.path} but accepts no connection."
            if starter.fenced:
                cause = f"No broker runs in {home.path}, and none can be started inside a fence."
            raise CommsError("BROKER_UNREACHABLE", cause)
        if not starter.attempt():
            time.sleep(0.03)  # another process is starting one, or the last is still leaving
    return sock
