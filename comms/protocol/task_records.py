"""The records of the task board."""

from __future__ import annotations

from comms.protocol.records import Record, Who

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

STATES = ("open", "blocked", "claimed", "running", "review", "accepted", "cancelled")
FINISHED = ("accepted", "cancelled")
TEXT_CHARS = 50_000  # of a description or a note
ITEMS = 64  # criteria, or dependencies


class Attempt(Record):
    """One generation of a worker that was given the task."""

    worker: Who
    generation: int
    state: str
    outcome: str | None
    queued_at: float
    ended_at: float | None


class Change(Record):
    action: str
    by: Who | None  # None for a person with no session, as in the hub
    at: float
    note: str | None  # None if it is withheld


class Task(Record):
    """If `withheld`, the title, description and criteria are empty."""

    id: str
    scope: str
    state: str
    revision: int
    creator: Who | None
    assignee: Who | None
    depends_on: list[str]
    blocked_by: list[str]  # those of them that are not accepted
    updated_at: float
    withheld: bool
    title: str = ""
    # Only where one task is asked for:
    description: str = ""
    criteria: Sequence[str] = ()
    attempts: Sequence[Attempt] = ()
    history: Sequence[Change] = ()
