"""What needs a person, in the whole home."""

from __future__ import annotations

from comms.protocol.operations import Done, Operation
from comms.protocol.records import Receipt, Record, Who
from comms.protocol.todo_records import Item

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Annotated, Literal

    from comms.protocol.fields import MessageId, Path, Word


class TodoList(Record):
    items: list[Item]
    closed: Who | None = None  # a closed terminal that the caller's could continue


class ListTodo(Operation[TodoList], name="todo"):
    """What needs a person. With `wait`, not before there is an item that nobody has seen."""

    wait: bool = False


class Greet(Operation[TodoList], name="greet"):
    """What to tell the person at a terminal, which gets an empty list after the first time."""

    terminal: Word
    folder: Path


class MarkTodo(Operation[Done], name="mark_todo"):
    """A person has seen the items with these keys, or wants them off the list."""

    keys: Sequence[Annotated[str, {"max_length": 1000}]]
    mark: Literal["seen", "dismissed"]


class AnswerWorker(Operation[Receipt], name="answer"):
    """A person replies to a worker's question, in the name of the session that was asked."""

    id: MessageId
    question: Word
    text: str
