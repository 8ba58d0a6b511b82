"""The records of the task board."""

from __future__ import annotations

from comms.protocol.hints import Hint
from comms.protocol.records import Message, Record, Who
from comms.protocol.work_records import Execution, Snapshot, Worktree
from comms.protocol.worker_records import Charter, Removal, Terms, Trouble, Usage, Worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal

    State = Literal["open", "blocked", "claimed", "running", "review", "accepted", "cancelled"]
    Verdict = Literal["approve", "changes"]
    Checked = Literal["passed", "failed", "unchecked"]
    # broker/tasks/stages.py says what each means, and what leads from one to another.
    Stage = Literal[
        "prepare", "work", "check", "review", "fix", "paused", "attached", "ready", "stuck", "land"
    ]
    ProblemKind = Literal["failed", "check", "fault", "conflict", "changes", "unclear", "refused"]
    Reason = Literal[
        "review",
        "accepted",
        "cancelled",
        "failed",
        "sent_back",
        "conflict",
        "question",
        "unscheduled",
        "unmerged",
        "blocked",
        "assignee_gone",
    ]

STATES = ("open", "blocked", "claimed", "running", "review", "accepted", "cancelled")
FINISHED = ("accepted", "cancelled")
VERDICTS = ("approve", "changes")
TEXT_CHARS = 50_000  # of a description or a note
ITEMS = 64  # criteria, or dependencies
SCHEDULED = 200  # tasks under one card, or in one batch


class Merged(Record):
    """What a landing did."""

    tree: str  # the working tree that has the target checked out, or else the task's own origin
    into: str  # the target
    commit: str  # its tip afterwards
    changed: bool  # false if the target had the change already
    removal: Removal | None = None  # what became of the worktree


class Problem(Record):
    """Why an attempt goes no further as it is.

    failed    its worker did not complete
    check     set-up, a check or a hook failed: the last of the attempt's `commands`
    fault     it holds something that cannot land whole
    conflict  it conflicts with the target, in `files`
    changes   it was sent back
    unclear   its reviewer gave no verdict
    refused   a step could not be done, or was cut short, and only a person can mend that
    """

    kind: ProblemKind
    detail: str  # it may name files
    code: str = "TASK_STATE"  # of the error that says so
    hint: Hint | None = None
    files: Sequence[str] = ()


class Attempt(Record):
    """One generation of a worker that was given the task, or a later commit in its worktree."""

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
    made_by: Literal["worker", "person", "hook"] = "worker"
    usage: Usage | None = None
    trouble: Trouble | None = None  # what kept its host from the model
    check: Checked | None = None  # None while there is no commit to check
    verdict: Verdict | None = None
    # Left out if the task is withheld:
    snapshot: Snapshot | None = None  # its commit and diffstat
    commands: Sequence[Execution] = ()  # those of its latest check or landing
    verdict_note: str = ""
    problem: Problem | None = None
    merged: Merged | None = None


class Change(Record):
    action: str
    by: Who | None  # None for a person with no session, as in the hub
    at: float
    note: str | None  # None if it is withheld


class Need(Record):
    """Why a task will go no further by itself."""

    task: str
    reason: Reason
    detail: str  # one sentence, in comms' own words
    next_action: str = ""
    hint: Hint | None = None
    question: Message | None = None  # its worker's, if the caller may read that

    @property
    def good(self) -> bool:
        return self.reason in ("review", "accepted")


class Task(Record):
    """If `withheld`, the title, description and criteria are empty, and so is all of its work."""

    id: str
    scope: str
    state: State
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
    verdict: Verdict | None = None  # the latest on the work that is in review
    branch: str | None = None  # of its work, if that had a worktree
    stage: Stage | None = None  # None before a worker has it, and once it is finished
    round: int = 0  # how often it has gone back to its worker by itself
    commit: str | None = None  # of its work
    check: Checked | None = None
    problem: ProblemKind | None = None
    landed: str | None = None  # the target's commit that holds its work
    unmerged: bool = False  # it is accepted, and the target is not known to have its change
    dependents: Sequence[str] = ()
    usage: Usage | None = None  # of all its attempts and reviews
    unpriced_tokens: int = 0  # those of `usage` that its cost leaves out
    started_at: float | None = None
    ended_at: float | None = None  # of the last of them, unless one is at work
    terms: Terms | None = None
    charter: Charter | None = None
    need: Need | None = None
    # What this viewer can do with it now: any action of `task_change`, and `run`, `fix`, `merge`,
    # `diff`, `resume` and `unschedule`.
    offers: Sequence[str] = ()
    # Left out of a `brief` list:
    description: str = ""
    criteria: Sequence[str] = ()
    report: str | None = None  # its worker's result, or the start of it; for the parent or a person
    attempts: Sequence[Attempt] = ()
    history: Sequence[Change] = ()

    @property
    def work(self) -> Attempt | None:
        return next((attempt for attempt in self.attempts if attempt.stands), None)


class Waited(Record):
    """What ended a wait for any of several workers and tasks."""

    workers: Sequence[Worker] = ()  # each has ended, or has a `question`
    needs: Sequence[Need] = ()


def authorship(strangers: Sequence[str]) -> list[tuple[str, str]]:
    """For a card: who wrote the text on it."""
    return [("From", f"{each} wrote text below, and is not approved") for each in strangers]
