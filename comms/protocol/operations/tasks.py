"""The task board. Running a task is a `spawn` or a `worker_followup` that names it."""

from __future__ import annotations

from comms.protocol.operations import Operation
from comms.protocol.operations.workers import Looking
from comms.protocol.records import Record
from comms.protocol.task_records import ITEMS, TEXT_CHARS, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Annotated, Literal

    from comms.protocol.fields import Count, Word


class TaskList(Record):
    tasks: list[Task]
    next_page: int | None


class ListTasks(Operation[TaskList], Looking, name="tasks"):
    """One page of the board. With no `states`, the tasks that are not finished."""

    states: Sequence[Word] = ()
    search: Annotated[str, {"max_length": TEXT_CHARS}] = ""
    everywhere: bool = False  # every scope, for a person
    page: Count | None = None


class GetTask(Operation[Task], Looking, name="task"):
    """One task, with its attempts and history."""

    task: Word


class ChangeTask(Operation[Task], Looking, name="task_change"):
    """Adds or changes a task. `key` is a random string that makes the call safe to repeat."""

    key: Word
    action: Literal["add", "edit", "claim", "release", "review", "accept", "cancel"]
    task: Word = ""
    revision: Count | None = None
    note: Annotated[str, {"max_length": TEXT_CHARS}] = ""
    title: str | None = None
    description: Annotated[str, {"max_length": TEXT_CHARS}] | None = None
    criteria: Annotated[list[str], {"max_length": ITEMS}] | None = None
    depends_on: Annotated[list[Word], {"max_length": ITEMS}] | None = None
