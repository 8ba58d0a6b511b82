"""The task board. Running a task is a `spawn` or a `worker_followup` that names it."""

from __future__ import annotations

from comms.protocol.operations import Done, Operation
from comms.protocol.operations.workers import Looking, Order, Queued
from comms.protocol.records import Record
from comms.protocol.task_records import ITEMS, SCHEDULED, TEXT_CHARS, Need, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Annotated, Literal

    from comms.protocol.fields import Approval, Count, MessageId, Path, Word


class Placed(Record):
    cwd: Path = ""  # says which repository the caller is in; by default its session's folder


class TaskList(Record):
    tasks: list[Task]
    next_page: int | None  # a page may be short, or empty, and still have one after it
    counts: dict[str, int] | None = None  # on the first page: the whole board, by state


class ListTasks(Operation[TaskList], Looking, Placed, name="tasks"):
    """One page of this repository's board. With no `states`, all that is not finished."""

    states: Sequence[Word] = ()
    search: Annotated[str, {"max_length": TEXT_CHARS}] = ""
    everywhere: bool = False  # every repository, and for a person every scope
    brief: bool = False  # without descriptions, criteria, attempts and history
    recent: Count = 0  # also those of any state that have changed within so many seconds
    page: Count | None = None


class GetTask(Operation[Task], Looking, name="task"):
    """One task, with its attempts and history."""

    task: Word


class ChangeTask(Operation[Task], Looking, Placed, name="task_change"):
    """Adds or changes a task. `key` is a random string that makes the call safe to repeat."""

    key: Word
    action: Literal[
        "add",
        "edit",
        "claim",
        "assign",
        "release",
        "comment",
        "review",
        "verdict",
        "accept",
        "cancel",
    ]
    task: Word = ""
    revision: Count | None = None
    note: Annotated[str, {"max_length": TEXT_CHARS}] = ""
    title: str | None = None
    description: Annotated[str, {"max_length": TEXT_CHARS}] | None = None
    criteria: Annotated[list[str], {"max_length": ITEMS}] | None = None
    depends_on: Annotated[list[Word], {"max_length": ITEMS}] | None = None
    to: Word | None = None  # assign: a session's ID or name
    verdict: Literal["approve", "changes"] | None = None


class NewTask(Record):
    title: str
    name: Word | None = None  # by which others of its batch can depend on it
    description: Annotated[str, {"max_length": TEXT_CHARS}] | None = None
    criteria: Annotated[list[str], {"max_length": ITEMS}] | None = None
    depends_on: Annotated[list[Word], {"max_length": ITEMS}] | None = None


class Added(Record):
    tasks: list[Task]


class AddTasks(Operation[Added], Looking, Placed, name="task_add_many"):
    """Adds all or none. One depends on another of them by its `name`, or its number from 1."""

    key: Word
    tasks: Annotated[list[NewTask], {"min_length": 1, "max_length": SCHEDULED}]


class MarkShown(Operation[Done], name="task_shown"):
    """The caller has been shown it as it stood. Landing another commit then needs a card."""

    task: Word
    revision: Count
    commit: Word | None = None


class Fixing(Queued):
    worker: str
    generation: int


class FixTask(Operation[Fixing], name="task_fix"):
    """Sends its work back to its worker, with the evidence. The client starts the supervisor."""

    task: Word
    id: MessageId
    text: Annotated[str, {"max_length": TEXT_CHARS}] = ""


class Needed(Record):
    needs: list[Need]


class WaitForTasks(Operation[Needed], name="task_wait"):
    """Answers once any of the tasks needs a person, or is finished."""

    tasks: Annotated[Sequence[Word], {"min_length": 1, "max_length": SCHEDULED}]
    rest: bool = False  # it also answers, with no need, once comms takes them no further


class Assignment(Record):
    text: str
    revision: int
    folder: str  # where the worker should be, unless the caller says otherwise
    strangers: list[str]  # the sessions that wrote some of it and are not the caller's contacts


class GetAssignment(Operation[Assignment], Placed, name="task_assignment"):
    """What a worker would be told, if it `writes` or not, or is that parked `worker`."""

    task: Word
    writes: bool = True
    worker: Word | None = None


class Scheduled(Record):
    tasks: list[str]
    scope: str


class ScheduleTasks(Operation[Scheduled], name="task_schedule", internal=True):
    """One card for these tasks, or all that are open. Its progress has the runner to `launch`."""

    order: Order  # the worker that each task is to get
    tasks: Annotated[Sequence[Word], {"max_length": SCHEDULED}] = ()
    approval: Approval = "none"
    pinned: Word | None = None


class ResumeRun(Operation[Scheduled], name="task_resume", internal=True):
    """A new card for a run that has stopped: that one, a task's, or the only one here."""

    run: Word | None = None
    approval: Approval = "none"
    pinned: Word | None = None


class Unschedule(Operation[Scheduled], Placed, name="task_unschedule"):
    """Keeps these tasks from starting, or else all on this board."""

    tasks: Annotated[Sequence[Word], {"max_length": SCHEDULED}] = ()
