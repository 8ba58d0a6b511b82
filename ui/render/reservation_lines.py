"""Reservations and recent edits as lines: pure, like cards."""

from __future__ import annotations

import time

from comms.protocol.reservation_records import Edit, Reservation

from .text import Line, ago, clip, folder, span_of, table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

NONE = "Nothing is reserved. To reserve: comms reserve PATH... --why TEXT"


def short(path: str, cwd: str) -> str:
    """As it would be typed in that folder."""
    if cwd and path == cwd:
        return "."
    if cwd and path.startswith(f"{cwd}/"):
        return path.removeprefix(f"{cwd}/")
    return folder(path)


def reservations(found: Sequence[Reservation], width: int, cwd: str = "") -> list[Line]:
    rows = []
    for each in found:
        why = ("warn", "withheld") if each.withheld else ("", each.why)
        left = f"{span_of(each.expires_at - time.time())} left"
        rows.append([_who(each.holder.name), _path(each.path, width, cwd), [("dim", left)], [why]])
    return table(rows, width)


def edits(found: Sequence[Edit], width: int, cwd: str = "") -> list[Line]:
    rows = []
    for each in found:
        when = f"edited {ago(each.at)}"
        rows.append([_who(each.by.name), _path(each.path, width, cwd), [("dim", when)]])
    return table(rows, width)


def _who(name: str) -> Line:
    return clip([("name", name)], 24)


def _path(path: str, width: int, cwd: str) -> Line:
    """A long one loses its start, since the end says more."""
    path, room = short(path, cwd), max(12, width - 48)
    if len(path) > room:
        path = f"…{path[1 - room :]}"
    return [("key", path)]
