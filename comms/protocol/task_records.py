"""The records of the task board."""

from __future__ import annotations

from comms.protocol.records import Record, Who
from comms.protocol.worker_records import Worktree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

STATES = ("open", "blocked", "claimed", "running", "review", "accepted", "cancelled")
FINISHED = ("accepted", "cancelled")
VERDICTS = ("approve", "changes")
TEXT_CHARS = 50_000  # of a description or a note
ITEMS = 64  # criteria, or dependencies
SCHEDULED = 200  # tasks under one card


class Merged(Record):
    """What `accept --merge` did."""

    tree: str
    into: str  # the branch that is checked out there
    commit: str  # its HEAD afterwards
    changed: bool  # false if the tree had them already


class Attempt(Record):
    """One generation of a worker that was given the task."""

    worker: Who
    generation: int
    state: str
    outcome: str | None
    queued_at: float
    ended_at: float | None
    review: bool = False  # it looked at another attempt, whose result stands
    stands: bool = False  # its result and its change are the task's
    worktree: Worktree | None = None
    moved_on: bool = False  # its worker has run again since, so its branch may hold later work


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
    project: str | None = None  # its repository; None shows throughout the scope
    assignee_gone: bool = False  # it is claimed by a session that is offline
    scheduled: bool = False  # a runner starts it once it is ready
    verdict: str | None = None  # the latest on the work that is in review
    branch: str | None = None  # of its work, if that had a worktree
    # Left out of a `brief` list:
    description: str = ""
    criteria: Sequence[str] = ()
    attempts: Sequence[Attempt] = ()
    history: Sequence[Change] = ()

    @property
    def work(self) -> Attempt | None:
        return next((attempt for attempt in self.attempts if attempt.stands), None)


class Need(Record):
    """Why a task will go no further by itself."""

    task: str
    # review, accepted, cancelled, failed, sent_back, unscheduled, unmerged, blocked, assignee_gone
    reason: str
    detail: str  # one sentence, in comms' own words
    next_action: str = ""

    @property
    def good(self) -> bool:
        return self.reason in ("review", "accepted")


def authorship(strangers: Sequence[str]) -> list[tuple[str, str]]:
    """For a card: who wrote the text on it."""
    return [("From", f"{each} wrote text below, and is not approved") for each in strangers]
