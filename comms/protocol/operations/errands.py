"""What comms' own processes ask in order to perform steps in worktrees.

Each request that can begin an errand carries an ID for it, so that the call is safe to repeat.
"""

from __future__ import annotations

from comms.protocol.operations import Done, Operation
from comms.protocol.operations.workers import NamedWorker
from comms.protocol.records import Record
from comms.protocol.task_records import TEXT_CHARS
from comms.protocol.work_records import Facts
from comms.protocol.worker_records import Errand, Plan, Removal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Annotated

    from comms.protocol.fields import Approval, Count, Word


class Next(Record):
    errand: Errand | None = None  # with its next step; None once there is nothing more to do
    removal: Removal | None = None


class Beginning(Record):
    id: Word


class Carded(Record):
    approval: Approval = "none"
    pinned: Word | None = None


class LookAtWork(Operation[Next], Beginning, name="task_look", internal=True):
    """Takes in what a person has added to a task's work, and whether they have merged it."""

    task: Word
    to_land: bool = False  # then it waits for a check that is under way


class LandTask(Operation[Next], Beginning, Carded, name="task_land", internal=True):
    """Lands its work and accepts it, after any card, when it is its turn."""

    task: Word
    revision: Count | None = None
    note: Annotated[str, {"max_length": TEXT_CHARS}] = ""
    message: Annotated[str, {"max_length": TEXT_CHARS}] | None = None
    keep_commits: bool = False
    anyway: bool = False
    attended: bool = False


class RemoveWorktree(
    Operation[Next], Beginning, NamedWorker, name="worktree_remove", internal=True
):
    """Removes a worker's worktree if its work is merged. With `look`, only inspects it."""

    look: bool = False


class DiscardWorktree(
    Operation[Next], Beginning, Carded, NamedWorker, name="worktree_discard", internal=True
):
    """Removes it whatever it holds, after a card that names what its last inspection found."""


class Attached(Next):
    plan: Plan
    context: str | None


class AttachWorker(
    Operation[Attached], Beginning, NamedWorker, name="worker_attach", internal=True
):
    """Holds a parked worker for a person. With `look`, it only says whether that is possible."""

    look: bool = False


class ReportStep(Operation[Next], name="errand_report", internal=True):
    """How a step ended."""

    errand: Word
    number: Count
    facts: Facts


class AbandonErrand(Operation[Done], name="errand_abandon", internal=True):
    """Its process gives up in the middle of a step, and lives on."""

    errand: Word


class RunnerWork(Record):
    ready: Sequence[str] = ()  # tasks that can start, once the runner has said from which commit
    folder: str | None = None  # where that commit is to be read, if they get worktrees
    target: str | None = None
    launch: Sequence[str] = ()  # each an `ID:GENERATION`
    errands: Sequence[Errand] = ()
    drop: Sequence[str] = ()  # errands that it is to stop
    scope: str = ""
    finished: bool = False


class NextWork(Operation[RunnerWork], name="runner_next", internal=True):
    """For a runner: says what it has done, and answers once there is more."""

    charter: Word
    wait: bool = True
    doing: Sequence[Word] = ()
    launched: Sequence[Word] = ()
    start: Sequence[Word] = ()
    base: Word | None = None
    failure: Annotated[str, {"max_length": 2000}] | None = None  # why no `base` could be read


class Busy(Record):
    names: list[str]


class ListBusy(Operation[Busy], name="busy", internal=True):
    """The workers and tasks that a process is at work on."""
