"""What the network needs that a plain install lacks: two libraries, and for a relay the server."""

import importlib.util
import os
import shutil

from comms.protocol.errors import CommsError

INSTALL_SERVER = "Install it: apt install nats-server, or brew install nats-server."
INSTALL_LIBRARIES = "Install comms with its net extra. In a clone: pipx install --force '.[net]'"


def find() -> str | None:
    """nats-server. Debian puts it in /usr/sbin, which is not on a user's PATH."""
    folders = [os.environ.get("PATH", os.defpath), "/usr/sbin"]
    found = shutil.which("nats-server", path=os.pathsep.join(folders))
    return found and os.path.abspath(found)


def require() -> str:
    if found := find():
        return found
    raise CommsError("NET_FAILED", "nats-server is not on PATH or in /usr/sbin.", INSTALL_SERVER)


def require_libraries() -> None:
    wanted = ("nats", "cryptography", "cryptography.hazmat.primitives.hpke")
    if not all(importlib.util.find_spec(name) for name in wanted):
        cause = "Talking across machines needs nats-py, and cryptography 47 or later."
        raise CommsError("NET_FAILED", cause, INSTALL_LIBRARIES)
