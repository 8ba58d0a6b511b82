"""Sends whose outcome a client could not learn. With no broker to tell, it leaves an empty file."""

from __future__ import annotations

import os

from comms.system.home import UNCERTAIN, Home


def note(home: Home, message_id: str, session: str) -> None:
    try:
        if not os.path.isdir(home / UNCERTAIN):
            os.mkdir(home / UNCERTAIN, 0o700)
        os.close(home.open(f"{UNCERTAIN}/{message_id}+{session}", os.O_WRONLY))
    except OSError:
        pass  # a broken home may be the very cause, and the caller's error has the ID anyway


def noted(home: Home) -> list[tuple[str, str, str]]:
    """Message ID, session ID and file of each, newest first."""
    try:
        names = sorted(os.listdir(home / UNCERTAIN), reverse=True)
    except OSError:
        return []
    return [
        (*name.partition("+")[::2], path)
        for name in names  # others put files in folders too, and the broker deletes old notes
        if name.isascii() and name.startswith("m-") and "+" in name
        if os.path.isfile(path := home / f"{UNCERTAIN}/{name}")
    ]
