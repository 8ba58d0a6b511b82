"""The home's `net` folder. It exists only once a `comms net` command has set something up.

key           this machine's key pairs
relay.json    where the relay is, and this machine's login
bin/ssh       the launcher that a link's command finds in place of ssh
server/       on the machine that runs the relay: its certificate, logins and waiting mail
"""

import base64
import hashlib
import json
from typing import Any

from comms.protocol.errors import CommsError
from comms.system import durable
from comms.system.home import Home

FOLDER = "net"
KEY = "net/key"
RELAY = "net/relay.json"
SERVER = "net/server"
SSH = "net/bin/ssh"


def machine_id(public_keys: bytes) -> str:
    """What a machine is known by. It comes from its keys, so a new key is another machine."""
    return base64.b32encode(hashlib.sha256(public_keys).digest()[:10]).decode().lower()


def own_id(home: Home) -> str | None:
    """This machine's ID, or None if it has no key yet."""
    saved = read(home / KEY)
    if saved is None:
        return None
    try:
        return machine_id(bytes.fromhex(saved["public"]))
    except (KeyError, TypeError, ValueError):
        raise damaged(home / KEY) from None


def read(path: str) -> dict[str, Any] | None:
    """The JSON object in one of these files, or None if there is no such file."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            saved = json.load(file)
    except FileNotFoundError:
        return None
    except OSError as error:
        cause = f"Cannot read {path}: {error.strerror}."
        raise CommsError("NET_FAILED", cause, "Make it a file that you can read.") from None
    except ValueError:
        raise damaged(path) from None
    if not isinstance(saved, dict):
        raise damaged(path)
    return saved


def damaged(path: str) -> CommsError:
    fix = "Restore it from a backup, or remove it and pair the machines again."
    return CommsError("NET_FAILED", f"{path} is damaged.", fix)


def write(path: str, text: str, replace: bool = True) -> None:
    """Write a file that only its owner can read: all of it or none, even in a power cut."""
    try:
        durable.write(path, text.encode(errors="surrogateescape"), replace=replace)
    except OSError as error:
        raise CommsError("HOME_UNUSABLE", f"Cannot write {path}: {error.strerror}.") from None
