"""A stored task, and the states that it goes through.

    open        nobody has it
    claimed     its assignee has it
    review      its assignee says that it is done, or an attempt completed
    accepted    done; only `accept` and `merge` lead here
    cancelled

Two more are shown and never stored: a task is `blocked` while something that it depends on is not
accepted, and `running` while comms or a worker is at work on it. `stages.py` says more of that.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint

from ..store.database import Store, pack_words, unpack_words

if TYPE_CHECKING:
    from comms.protocol.task_records import Stage, State, Verdict

UNFINISHED = ("open", "claimed", "review")
HELD = ("claimed", "review")

# action: the states that it can happen in, and the state that it leads to
MOVES: dict[str, tuple[tuple[str, ...], State | None]] = {
    "edit": (UNFINISHED, None),
    "comment": ((*UNFINISHED, "accepted", "cancelled"), None),
    "claim": (("open", "claimed"), "claimed"),
    "assign": (UNFINISHED, "claimed"),
    "release": (HELD, "open"),
    "run": (UNFINISHED, "claimed"),
    "fix": (UNFINISHED, "claimed"),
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
    state: State = "open"
    assignee: str | None = None
    revision: int = 0
    updated_at: float = 0.0
    depends_on: list[str] = field(default_factory=list)
    title: str = ""
    criteria: list[str] = field(default_factory=list)
    description: str = ""
    verdict: Verdict | None = None
    stage: Stage | None = None
    round: int = 0
    charter: str | None = None  # of its latest attempt
    unmerged: bool = False
    moved_at: float = 0.0  # as `updated_at`, but not for a comment

    @property
    def id(self) -> str:
        return f"t-{self.number}"


_NAMES = [each.name for each in fields(Row)]
_COLUMNS = ", ".join(["id", *_NAMES[1:]])
_LISTS = ("authors", "depends_on", "criteria")


def number_of(task_id: str) -> int:
    if not re.fullmatch(r"t-[1-9][0-9]{0,14}", task_id):
        cause = f"{task_id!r} is not a task's ID, which looks like t-12."
        raise CommsError("MALFORMED_ID", cause, Hint("Copy one from {}.", Do("task list")))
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
        raise CommsError("NOT_FOUND", cause, Hint("Run {}.", Do("task list", all=True)))
    return row


def save(store: Store, row: Row) -> None:
    values = {name: getattr(row, name) for name in _NAMES}
    for name in _LISTS:
        values[name] = pack_words(values[name])
    store.write(f"REPLACE INTO tasks ({_COLUMNS}) VALUES (:{', :'.join(_NAMES)})", **values)


def save_dependencies(store: Store, row: Row) -> None:
    store.write("DELETE FROM dependencies WHERE task = :task", task=row.number)
    pairs = [{"task": row.number, "needed": number_of(other)} for other in row.depends_on]
    store.write_many("INSERT INTO dependencies VALUES (:task, :needed)", pairs)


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
    later = "id IN (SELECT task FROM dependencies WHERE needed = :task)"
    return list(select(store, f"{later} AND +state IN {UNFINISHED}", task=row.number))


def dependent_ids(store: Store, row: Row) -> list[str]:
    query = "SELECT task FROM dependencies WHERE needed = :task ORDER BY task"
    return [f"t-{number}" for (number,) in store.read(query, task=row.number)]


def unmerged(store: Store, row: Row) -> str | None:
    """A task that it depends on, and that was accepted without its change."""
    query = "SELECT id FROM dependencies JOIN tasks ON id = needed WHERE task = :task AND unmerged"
    found = store.one(query, task=row.number)
    return f"t-{found[0]}" if found else None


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
