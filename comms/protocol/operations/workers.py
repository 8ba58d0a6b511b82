"""Spawning, watching and controlling workers, and what their supervisors ask and report."""

from __future__ import annotations

from comms.protocol.operations import Done, Operation
from comms.protocol.records import Receipt, Record
from comms.protocol.work_records import Checkout, Snapshot
from comms.protocol.worker_records import BATCH, MOST_ROUNDS, Job, Plan, Trouble, Worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Annotated, Literal

    from comms.protocol.fields import Approval, Count, MessageId, Path, Word


class Looking(Record):
    piped: bool = False  # a person acts, but the answer is not for their eyes alone


class NamedWorker(Looking):
    worker: Word  # an ID or a name
    generation: Count | None = None


class ForTask(Record):
    """Makes the run an attempt at this task. With no text of its own, it is given the task's."""

    task: Word | None = None
    task_revision: Count | None = None


class Order(Record):
    """One worker, and the terms that it is to work under, as a front end asks for them."""

    profile: Word
    text: str = ""  # a task's worker is given the task
    name: Word | None = None
    cwd: Path | None = None
    effort: Word | None = None
    json_schema: str | None = None
    timeout: Annotated[float, {"gt": 0, "le": 7 * 86400}] | None = None
    write: bool | None = None
    tools: list[Word] | None = None
    model: Word | None = None
    skills: Annotated[Sequence[Word], {"max_length": 16}] = ()
    worktree: bool | None = None
    fork: bool = False  # it starts from a copy of the spawner's conversation
    siblings: bool = False  # it may message the spawner's other workers that have this too
    together: bool = False
    into: Word | None = None
    setup: list[str] | None = None  # shell lines, in place of the project's
    check: list[str] | None = None
    reviewer: Word | None = None
    rounds: Annotated[int, {"ge": 0, "le": MOST_ROUNDS}] | None = None
    land: bool = False
    max_tokens: Annotated[int, {"gt": 0, "lt": 2**62}] | None = None
    max_cost: Annotated[float, {"gt": 0, "le": 10**9}] | None = None
    # The client adds the rest. It makes both IDs, so that the call is safe to repeat.
    id: Annotated[str, {"pattern": r"^w-[0-9a-f]{8}$"}] = ""
    assignment: MessageId = ""
    checkout: Checkout | None = None  # what it found in the person's checkout
    base: Annotated[str, {"pattern": r"^[0-9a-f]{40,64}$"}] | None = None  # a worktree's commit


class PlanWorker(Operation[Plan], Order, name="worker_plan"):
    """What would run, so that the spawner can look for the program on its own PATH."""


class Conversation(Record):
    host: str | None = None
    id: str | None = None  # the host's own
    worker: bool = False  # then its spawns inherit their terms
    model: str | None = None  # known only of a worker whose plan names it


class GetConversation(Operation[Conversation], name="worker_conversation"):
    """The caller's own conversation, if it is an agent: what a worker can fork or inherit from."""


class Queued(Record):
    launch: bool  # false inside the fence, since the caller's own supervisor then starts them


class Spawn(Operation[Queued], ForTask, name="spawn"):
    """Queues workers, under one card. The client then starts their supervisors."""

    workers: Annotated[list[Order], {"min_length": 1, "max_length": BATCH}]
    approval: Approval = "none"
    pinned: Word | None = None


class Launched(Operation[Worker], NamedWorker, name="worker_launched"):
    """The spawner has done what it can. With no supervisor by now, the run is `lost`."""

    failure: Annotated[str, {"max_length": 10_000}] | None = None  # why it could not launch one


class WorkerList(Record):
    workers: list[Worker]


class ListWorkers(Operation[WorkerList], Looking, name="workers"):
    """The latest generation of each, without results."""


class GetWorker(Operation[Worker], NamedWorker, name="worker"):
    """One generation, with its result. It consumes nothing."""


class WaitForWorker(Operation[Worker], NamedWorker, name="worker_wait"):
    """Answers when the generation ends. A parent's call claims the result.

    The wait of an agent or a person also ends when one of its workers asks it a `question`.
    """


class StopWorker(Operation[Worker], NamedWorker, name="worker_stop"):
    """Stops it and all below it, and then answers as `worker_wait` does."""


class Telling(NamedWorker):
    id: MessageId
    text: str


class Steer(Operation[Receipt], Telling, name="worker_steer"):
    """Sends directions to a generation that is queued or running."""


class FollowUp(Operation[Queued], Telling, ForTask, name="worker_followup"):
    """Queues a parked worker's next generation. The client then starts its supervisor."""

    json_schema: str | None = None
    approval: Approval = "none"  # for a task that a stranger wrote
    pinned: Word | None = None


# A supervisor connects as its worker's session.


class OwnRun(Record):
    generation: Count


class Supervise(Operation[Job], OwnRun, name="supervise", internal=True):
    """For a supervisor: answers once the run's state is no longer `seen`."""

    seen: Word | None = None


class ReportProgress(Operation[Done], OwnRun, name="worker_progress", internal=True):
    """For a supervisor. It also tells screens that the transcript has grown."""

    context: Word | None = None
    usage: dict[Literal["input_tokens", "output_tokens", "cost_usd"], int | float | None] | None
    trouble: Trouble | None = None  # None once it has passed
    preparing: bool = False  # its worktree is being made and set up


class WaitForChildren(Operation[Done], OwnRun, name="worker_children", internal=True):
    """For a supervisor: answers once none of the worker's children is live."""


class Halted(Operation[Done], OwnRun, name="worker_halted", internal=True):
    """For a supervisor that cannot have its report stored: the worker's processes are gone."""


class EndWorker(Operation[Done], OwnRun, name="worker_end", internal=True):
    """For a supervisor: how the generation ended."""

    outcome: Literal["completed", "failed", "timeout", "stopped", "invalid"]
    detail: Annotated[str, {"max_length": 1000}]
    text: str
    size: Count
    cut: bool
    exit_status: int | None
    leftover: Sequence[Annotated[int, {"gt": 0, "lt": 2**31}]]
    partial: str = ""
    trouble: Trouble | None = None
    head: Word | None = None  # of its worktree, with all its work committed
    snapshot: Snapshot | None = None
    spared: Sequence[Word] = ()  # processes that were left running, since they may serve a person
