"""Tell the broker what a session is doing. For display only, so a pulse may be dropped."""

from __future__ import annotations

import socket

from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.system.home import PULSE, Home


def pulse(home: Home, session: str, busy: bool, tool: str | None = None) -> None:
    """Never blocks, never fails and never starts a broker."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.setblocking(False)
            home.connect(sock, PULSE)
            sock.send(wire.pack({"session": session, "busy": busy, "tool": tool and tool[:64]}))
    except (OSError, CommsError):
        pass
