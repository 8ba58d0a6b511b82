"""Connect to the home's broker, if one is running."""

from __future__ import annotations

from _socket import AF_UNIX, socket  # the `socket` module would add a tenth to each command

from comms.protocol.errors import CommsError
from comms.system.home import SOCKET, Home


def dial(home: Home) -> socket | None:
    """A non-blocking connection to the broker, or None if nothing accepts one now."""
    sock = None
    try:
        sock = socket(AF_UNIX)
        sock.setblocking(False)
        home.connect(sock, SOCKET)
    except (OSError, CommsError) as error:
        if sock:
            sock.close()
        if isinstance(error, CommsError):
            raise
        if isinstance(error, PermissionError):
            raise home.denied() from None
        if isinstance(error, FileNotFoundError | ConnectionError | BlockingIOError):
            return None
        raise home.unusable(error) from None
    return sock
