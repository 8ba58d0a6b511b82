"""The task board. Running a task is a `spawn` or a `worker_followup` that names it."""

from __future__ import annotations

from comms.protocol.operations import Done, Operation
from comms.protocol.operations.workers import Looking, Order
from comms.protocol.records import Record
from comms.protocol.task_records import ITEMS, SCHEDULED, TEXT_CHARS, Need, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Annotated, Literal

    from comms.protocol.fields import Approval, Count, Path, Word


class Placed(Record):
    cwd: Path = ""  # says which repository the caller is in; by default its session's folder


class TaskList(Record):
    tasks: list[Task]
    next_page: int | None  # a page may be short, or empty, and still have one after it


class ListTasks(Operation[TaskList], Looking, Placed, name="tasks"):
    """One page of this repository's board. With no `states`, the tasks that are not finished."""

    states: Sequence[Word] = ()
    search: Annotated[str, {"max_length": TEXT_CHARS}] = ""
    everywhere: bool = False  # every repository, and for a person every scope
    brief: bool = False  # without descriptions, criteria, attempts and history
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
        "merge",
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


class CheckMerge(Operation[Task], name="task_may_merge"):
    """Fails unless the caller may accept the task and merge it. Then Git, then the `merge`."""

    task: Word
    revision: Count | None = None


class Needed(Record):
    needs: list[Need]


class WaitForTasks(Operation[Needed], name="task_wait"):
    """Answers once any of the tasks needs a person, or is finished."""

    tasks: Annotated[Sequence[Word], {"min_length": 1, "max_length": SCHEDULED}]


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


class ScheduleTasks(Operation[Scheduled], name="task_schedule"):
    """One card for these tasks, or all that are open. The client then starts the `runner`."""

    runner: Word  # an ID that the client makes, so that the call is safe to repeat
    order: Order  # the worker that each task is to get; its text and IDs are not used
    tasks: Annotated[Sequence[Word], {"max_length": SCHEDULED}] = ()
    approval: Approval = "none"
    pinned: Word | None = None


class Unschedule(Operation[Scheduled], Placed, name="task_unschedule"):
    """Keeps these tasks from starting, or that runner's, or else all on this board."""

    tasks: Annotated[Sequence[Word], {"max_length": SCHEDULED}] = ()
    runner: Word | None = None


class ReadyTasks(Record):
    ready: list[str]
    finished: bool


class NextTasks(Operation[ReadyTasks], name="task_next"):
    """For a runner: answers once any of its tasks is ready, or none is left."""

    runner: Word
    wait: bool = True  # else it answers at once, with those that wait for a merge too


class HoldTask(Operation[Done], name="task_hold"):
    """For a runner: a ready task waits for another's merge, or with `failure` cannot start."""

    task: Word
    unmerged: Word | None = None
    failure: Annotated[str, {"max_length": 2000}] | None = None
