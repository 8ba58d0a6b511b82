"""A stored task, and the states that it goes through.

    open        nobody has it
    claimed     its assignee has it
    review      its assignee says that it is done, or an attempt completed
    accepted    done; only `accept` and `merge` lead here
    cancelled

Two more are shown and never stored: a task is `blocked` while something that it depends on is not
accepted, and `running` while a worker is at work on it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from comms.protocol.errors import CommsError

from ..store.database import Store, pack_words, unpack_words

UNFINISHED = ("open", "claimed", "review")
HELD = ("claimed", "review")

# action: the states that it can happen in, and the state that it leads to
MOVES: dict[str, tuple[tuple[str, ...], str | None]] = {
    "edit": (UNFINISHED, None),
    "comment": ((*UNFINISHED, "accepted", "cancelled"), None),
    "claim": (("open", "claimed"), "claimed"),
    "assign": (UNFINISHED, "claimed"),
    "release": (HELD, "open"),
    "run": (UNFINISHED, "claimed"),
    "review": (UNFINISHED, "review"),
    "verdict": (("review",), None),
    "accept": (UNFINISHED, "accepted"),
    "merge": ((*UNFINISHED, "accepted"), "accepted"),
    "cancel": (UNFINISHED, "cancelled"),
}


@dataclass(slots=True)
class Row:
    number: int
    scope: str
    creator: str | None
    project: str | None
    authors: list[str] = field(default_factory=list)  # those that wrote its text with no person
    state: Any = "open"
    assignee: str | None = None
    revision: int = 0
    updated_at: float = 0.0
    depends_on: list[str] = field(default_factory=list)
    title: str = ""
    criteria: list[str] = field(default_factory=list)
    description: str = ""
    verdict: Any = None

    @property
    def id(self) -> str:
        return f"t-{self.number}"


_NAMES = [each.name for each in fields(Row)]
_COLUMNS = ", ".join(["id", *_NAMES[1:]])
_LISTS = ("authors", "depends_on", "criteria")


def number_of(task_id: str) -> int:
    if not re.fullmatch(r"t-[1-9][0-9]{0,14}", task_id):
        cause = f"{task_id!r} is not a task's ID, which looks like t-12."
        raise CommsError("MALFORMED_ID", cause, "Copy one from comms task list.")
    return int(task_id[2:])


def select(store: Store, condition: str, **values: object) -> Iterator[Row]:
    for columns in store.read(f"SELECT {_COLUMNS} FROM tasks WHERE {condition}", **values):
        row = Row(*columns)
        for name in _LISTS:
            setattr(row, name, unpack_words(getattr(row, name)))
        yield row


def find(store: Store, task_id: str, scope: str | None = None) -> Row:
    """In that scope, or with None in any."""
    row = next(select(store, "id = :id", id=number_of(task_id)), None)
    if not row or scope not in (None, row.scope):
        cause = f"There is no task {task_id} in this scope."
        raise CommsError("NOT_FOUND", cause, "Run comms task list --all.")
    return row


def save(store: Store, row: Row) -> None:
    values = {name: getattr(row, name) for name in _NAMES}
    for name in _LISTS:
        values[name] = pack_words(values[name])
    store.write(f"REPLACE INTO tasks ({_COLUMNS}) VALUES (:{', :'.join(_NAMES)})", **values)


def unmet(store: Store, row: Row) -> dict[str, str]:
    """The state of each task that it depends on and that is not accepted."""
    states = {}
    for other in row.depends_on:
        (state,) = store.one("SELECT state FROM tasks WHERE id = :id", id=int(other[2:]))
        if state != "accepted":
            states[other] = state
    return states


def dependents(store: Store, row: Row) -> list[Row]:
    """The unfinished tasks that depend on it."""
    condition = f"state IN {UNFINISHED} AND instr(depends_on, :quoted)"
    return list(select(store, condition, quoted=f'"{row.id}"'))


def cycle_through(store: Store, row: Row) -> list[str] | None:
    """The shortest way from the task back to itself, if its dependencies make one."""
    needed_by = dict.fromkeys(row.depends_on, row.id)
    reached = list(row.depends_on)
    for task_id in reached:
        if task_id == row.id:
            way = [row.id, needed_by[row.id]]
            while way[-1] != row.id:
                way.append(needed_by[way[-1]])
            return way[::-1]
        (column,) = store.one("SELECT depends_on FROM tasks WHERE id = :id", id=int(task_id[2:]))
        for other in unpack_words(column):
            if other not in needed_by:
                needed_by[other] = task_id
                reached.append(other)
    return None
