"""The records of reservations: who means to change which files of a shared tree."""

from __future__ import annotations

from comms.protocol.records import Record, Who

DEFAULT_SECONDS = 30 * 60.0
LONGEST_SECONDS = 7 * 86400.0
PATHS = 256  # in one call, and reserved by one session
WHY_CHARS = 200


class Reservation(Record):
    """If `withheld`, there is no `why`, and `path` goes only as far as it names what exists."""

    id: str
    holder: Who
    path: str  # absolute; a file, a folder or a glob
    why: str
    created_at: float
    expires_at: float
    withheld: bool


class Edit(Record):
    """A file that an agent has just set out to write."""

    by: Who
    path: str
    at: float
