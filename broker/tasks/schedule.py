"""What a person has approved with `task run --ready`, and is yet to start.

A pin holds one task's text as the card showed it, and is good for one worker under that card's
charter. It is used up when anyone takes its task. It is dropped, and then only says why, when the
task is edited or its worker cannot be started.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from ..server.changes import Changes
from ..server.cycle import Cycle
from ..server.events import Event
from ..store.database import Store, Table
from ..workers.charters import Charters, StoredCharter
from .board import Move
from .stages import DUE, MOVING

_PINS = Table("pins", ("task", "charter", "text", "failure", "reporter"))
# What it depends on is accepted, and the target has that work, so its worktree will too.
_READY = """
    SELECT task FROM pins WHERE charter = :id AND NOT EXISTS (
        SELECT 1 FROM dependencies JOIN tasks ON tasks.id = needed
        WHERE dependencies.task = pins.task AND (state != 'accepted' OR unmerged)
    ) ORDER BY task LIMIT :most"""
_LEFT_UNDONE = f"""halt IS NOT NULL AND id IN (
    SELECT charter FROM pins UNION SELECT charter FROM tasks WHERE stage IN {DUE}
    UNION SELECT id FROM charters WHERE halt IN ('tokens', 'cost') AND NOT EXISTS (
        SELECT 1 FROM tasks WHERE charter = charters.id))"""
UNSCHEDULED = "It was unscheduled."
GOING = "SELECT task FROM pins JOIN charters ON charters.id = charter WHERE halt IS NULL"


@dataclass(slots=True)
class Pin:
    task: int
    charter: str | None
    text: str
    failure: str | None = None
    reporter: str | None = None  # the session that `failure` may quote


class Schedule:
    def __init__(self, store: Store, cycle: Cycle, changes: Changes) -> None:
        self._store = store
        self._changes = changes
        self.changed: Event[()] = Event(cycle)

    def pin(self, number: int) -> Pin | None:
        found = self._store.one(f"SELECT {_PINS.columns} FROM pins WHERE task = :task", task=number)
        return Pin(*found) if found else None

    def has(self, number: int) -> bool:
        """Whether it will start by itself."""
        return self._store.one(f"{GOING} AND task = :task", task=number) is not None

    def tasks_of(self, charter_id: str) -> list[str]:
        return self._ids("SELECT task FROM pins WHERE charter = :id ORDER BY task", id=charter_id)

    def pending(self, charter_id: str) -> list[str]:
        """The tasks that only its runner can start or take further."""
        due = f"SELECT id FROM tasks WHERE charter = :id AND stage IN {DUE}"
        return [*self._ids(due, id=charter_id), *self.tasks_of(charter_id)]

    def is_busy(self, charter_id: str | None) -> bool:
        """Whether more will happen under it with nobody there."""
        moving = f"SELECT 1 FROM tasks WHERE charter = :id AND stage IN {MOVING}"
        return bool(self._store.one(moving, id=charter_id) or self.ready(charter_id or "", 1))

    def halted(self, charters: Charters) -> list[StoredCharter]:
        """Those that have stopped with something left to do, or with a plain worker cut short."""
        return charters.select(_LEFT_UNDONE)

    def ready(self, charter_id: str, most: int) -> list[str]:
        return self._ids(_READY, id=charter_id, most=max(most, 0))

    def add(self, charter_id: str, texts: Mapping[int, str]) -> None:
        for number, text in texts.items():
            self._store.replace(_PINS, Pin(number, charter_id, text))
        self._announce()

    def drop(self, number: int, failure: str, reporter: str | None = None) -> None:
        if (pin := self.pin(number)) and pin.charter:
            self._store.replace(_PINS, Pin(number, None, "", failure, reporter))
            self._announce()

    def remove(self, number: int) -> None:
        self._store.write("DELETE FROM pins WHERE task = :task", task=number)

    def task_moved(self, move: Move) -> None:
        if move.row.state != "open":
            self.remove(move.row.number)
        elif move.action == "edit":
            self.drop(move.row.number, "It was edited after its card.")

    def _ids(self, query: str, **values: object) -> list[str]:
        return [f"t-{number}" for (number,) in self._store.read(query, **values)]

    def _announce(self) -> None:
        self._changes.touch()
        self.changed.emit()
