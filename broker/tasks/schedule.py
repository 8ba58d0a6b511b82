"""What a person has approved with `task run --ready`, and is yet to start.

A pin holds one task's text as the card showed it. It is good for one spawn, by one process: the
runner, which has the caller's environment and makes the spawns. A pin is used up when anyone takes
its task. It is dropped, and then only says why, when the task is edited or the runner goes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from ..server.changes import Changes
from ..server.cycle import Cycle, Trigger
from ..server.events import Event
from ..server.watches import Watches
from ..store.database import Store, Table
from ..store.undo import Undoable, UndoableDict
from .board import Move

_RUNNERS = Table("runners", ("id", "session", "human", "terms", "process", "attached"))
_PINS = Table("pins", ("task", "runner", "text", "unmerged", "failure", "reporter"))


@dataclass(eq=False, slots=True)
class Runner(Undoable):
    id: str
    session: str
    human: bool  # a person asked for it
    terms: str
    process: str  # its launcher's, until it is attached
    attached: bool = False


@dataclass(slots=True)
class Pin:
    task: int
    runner: str | None
    text: str
    unmerged: str | None = None
    failure: str | None = None
    reporter: str | None = None  # the session that wrote `failure`, unless the broker did


class Schedule:
    def __init__(self, store: Store, cycle: Cycle, changes: Changes, watches: Watches) -> None:
        self._store, self._changes, self._watches = store, changes, watches
        self.changed: Event[()] = Event(cycle)
        self.runners: UndoableDict[str, Runner] = UndoableDict()
        self._exits: UndoableDict[str, Trigger] = UndoableDict()
        for columns in store.read(f"SELECT {_RUNNERS.columns} FROM runners").fetchall():
            runner = self.runners[columns[0]] = Runner(*columns)
            if exit := watches.on_exit(runner.process, self._lose, runner):
                self._exits[runner.id] = exit
            else:
                cycle.later(0, self._lose, runner)

    # Looking

    def pin(self, number: int) -> Pin | None:
        found = self._store.one(f"SELECT {_PINS.columns} FROM pins WHERE task = :task", task=number)
        return Pin(*found) if found else None

    def has(self, number: int) -> bool:
        query = "SELECT 1 FROM pins WHERE task = :task AND runner IS NOT NULL"
        return self._store.one(query, task=number) is not None

    def tasks_of(self, runner: Runner) -> list[int]:
        query = "SELECT task FROM pins WHERE runner = :id ORDER BY task"
        return [number for (number,) in self._store.read(query, id=runner.id)]

    def runner_at(self, process: str | None) -> Runner | None:
        for runner in self.runners.values():
            if runner.attached and runner.process == process:
                return runner
        return None

    # Changing

    def add(self, runner: Runner, texts: Mapping[int, str]) -> None:
        self.runners[runner.id] = runner
        for number, text in texts.items():
            self._store.replace(_PINS, Pin(number, runner.id, text))
        self._follow(runner)

    def attach(self, runner: Runner, process: str) -> None:
        runner.process, runner.attached = process, True
        self._follow(runner)

    def hold(self, pin: Pin, unmerged: str | None) -> None:
        if pin.unmerged != unmerged:
            pin.unmerged = unmerged
            self._store.replace(_PINS, pin)
            self._announce()

    def drop(self, number: int, failure: str, reporter: str | None = None) -> None:
        if self.has(number):
            self._store.replace(_PINS, Pin(number, None, "", failure=failure, reporter=reporter))
            self._announce()

    def end(self, runner: Runner, failure: str) -> None:
        for number in self.tasks_of(runner):
            self.drop(number, failure)
        if exit := self._exits.pop(runner.id, None):
            exit.cancel()
        self.runners.pop(runner.id, None)
        self._store.write("DELETE FROM runners WHERE id = :id", id=runner.id)

    def task_moved(self, move: Move) -> None:
        row = move.row
        if row.state != "open":
            self._store.write("DELETE FROM pins WHERE task = :task", task=row.number)
        elif move.action == "edit":
            self.drop(row.number, "It was edited after its card.")
        if move.action == "merge":
            self._store.write("UPDATE pins SET unmerged = NULL WHERE unmerged = :id", id=row.id)

    def _follow(self, runner: Runner) -> None:
        """Save the runner, and notice when its present process exits."""
        self._store.replace(_RUNNERS, runner)
        if earlier := self._exits.pop(runner.id, None):
            earlier.cancel()
        if exit := self._watches.on_exit(runner.process, self._lose, runner):
            self._exits[runner.id] = exit
        else:
            self._lose(runner)
        self._announce()

    def _lose(self, runner: Runner) -> None:
        self.end(runner, "The process that was to start it has ended.")

    def _announce(self) -> None:
        self._changes.touch()
        self.changed.emit()
