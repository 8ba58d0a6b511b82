"""Sharing one tree. Paths are absolute, or start from `cwd`, or else from the session's folder."""

from __future__ import annotations

from comms.protocol.operations import Operation
from comms.protocol.records import Record
from comms.protocol.reservation_records import (
    DEFAULT_SECONDS,
    LONGEST_SECONDS,
    PATHS,
    WHY_CHARS,
    Edit,
    Reservation,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Annotated

    from comms.protocol.fields import Path, Word


class Paths(Record):
    paths: Annotated[list[Path], {"max_length": PATHS}]
    cwd: Path = ""


class Reserved(Record):
    reservations: list[Reservation]
    overlaps: list[Reservation]  # other sessions'


class Reserve(Operation[Reserved], Paths, name="reserve"):
    """Reserves files, folders or globs. Reserving one again renews it."""

    seconds: Annotated[float, {"gt": 0, "le": LONGEST_SECONDS}] = DEFAULT_SECONDS
    why: Annotated[str, {"max_length": WHY_CHARS}] = ""


class Released(Record):
    released: list[Reservation]


class ReleaseReservations(Operation[Released], Paths, name="reserve_release"):
    """Ends this session's reservations of these paths and below, or with none, all of them."""

    id: Word | None = None  # for a person: this one, whoever holds it


class ReservationList(Record):
    reservations: list[Reservation]
    edits: list[Edit]  # the latest first


class ListReservations(Operation[ReservationList], name="reservations"):
    """The scope's reservations, and the files that agents have just edited."""

    everywhere: bool = False  # every scope, for a person


class Warned(Record):
    warning: str


class Writing(Operation[Warned], Paths, name="writing"):
    """An agent is about to write these files. Gives a warning once; else notes the edit."""
