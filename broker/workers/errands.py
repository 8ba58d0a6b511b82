"""Errands: the steps that processes are performing in workers' worktrees.

A step is stored before it is handed out. While an errand is open, its worktree has no other errand,
and no generation starts there. If its process dies, the errand ends, and the stage that it served
is still there to be taken up again.
"""

from __future__ import annotations

from typing import Any, Literal

import msgpack

from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.protocol.records import Record
from comms.protocol.work_records import Checkout, Step
from comms.protocol.worker_records import Errand, folder_of
from comms.system.home import Home

from ..server.changes import Changes
from ..server.cycle import Cycle, Trigger
from ..server.events import Event
from ..server.watches import Watches
from ..store import undo
from ..store.database import Store
from ..store.undo import UndoableDict
from . import numbers
from .runs import Run

Purpose = Literal["look", "check", "land", "remove", "discard", "attach"]
StepKind = Literal["prepare", "record", "check", "build", "advance", "inspect", "remove"]
_PREPARING = ("prepare", "check")


class Wish(Record):
    """What was asked of a landing, and by whom."""

    by: str | None = None
    human: bool = False
    note: str = ""
    message: str | None = None
    keep_commits: bool = False
    anyway: bool = False
    attended: bool = False


class OpenErrand(Errand):
    purpose: Purpose
    worker: str
    tree: str
    process: str
    task: str | None = None
    attempt: int | None = None  # by its `seq`
    charter: str | None = None  # whose runner has it, unless a client has
    wish: Wish | None = None
    dropped: bool = False  # what it does is no longer wanted, and its runner is to stop it

    def public(self) -> Errand:
        return Errand(id=self.id, number=self.number, step=self.step)


class Errands:
    def __init__(
        self, home: Home, store: Store, cycle: Cycle, changes: Changes, watches: Watches
    ) -> None:
        self._home = home
        self._store = store
        self._cycle = cycle
        self._changes = changes
        self._watches = watches
        self.ended: Event[()] = Event(cycle)
        self.abandoned: Event[OpenErrand] = Event(cycle)
        self.open: UndoableDict[str, OpenErrand] = UndoableDict()  # by worker
        self._exits: UndoableDict[str, Trigger] = UndoableDict()
        for (packed,) in store.read("SELECT errand FROM errands").fetchall():
            errand = OpenErrand.load(msgpack.unpackb(packed))
            self.open[errand.worker] = errand
            self._watch(errand)

    def get(self, errand_id: str) -> OpenErrand | None:
        return next((errand for errand in self.open.values() if errand.id == errand_id), None)

    def of_task(self, task_id: str) -> OpenErrand | None:
        return next((errand for errand in self.open.values() if errand.task == task_id), None)

    def in_the_way(self, run: Run) -> OpenErrand | None:
        """The errand that keeps this run from starting."""
        for errand in self.open.values():
            if errand.worker == run.id or (run.plan.origin and errand.tree == run.plan.tree):
                return errand
        return None

    def begin(
        self, errand_id: str, purpose: Purpose, run: Run, process: str | None, **more: Any
    ) -> OpenErrand:
        """It has no step yet."""
        if not process:
            cause = "The broker cannot see this process, so could not follow what it does."
            raise CommsError("SANDBOXED", cause)
        assert run.id not in self.open
        errand = OpenErrand(
            id=errand_id,
            number=0,
            step=None,
            purpose=purpose,
            worker=run.id,
            tree=run.plan.tree,
            process=process,
            **more,
        )
        self.open[run.id] = errand
        self.save(errand)
        self._watch(errand)
        return errand

    def hand_out(self, errand: OpenErrand, run: Run, kind: StepKind, **more: Any) -> None:
        """Give it its next step, in that run's worktree."""
        assert run.worktree
        step = Step(
            kind=kind,
            worktree=run.worktree,
            checkout=run.terms.checkout or Checkout(origin=run.worktree.origin),
            folder=folder_of(self._home, run.id),
            confine=run.plan.confine,
        )
        if kind in _PREPARING:
            step.number = numbers.of(self._store, run.id)
        elif kind == "build":
            step.number = numbers.of(self._store, errand.id)
        vars(step).update(more)
        self.save(errand, number=errand.number + 1, step=step)

    def save(self, errand: OpenErrand, **changes: Any) -> None:
        undo.assign(errand, "__dict__", vars(errand) | changes)
        statement = "REPLACE INTO errands VALUES (:worker, :errand)"
        self._store.write(statement, worker=errand.worker, errand=wire.pack(errand.dump()))
        self._changes.touch()

    def end(self, errand: OpenErrand) -> None:
        if self.open.get(errand.worker) is not errand:
            return
        del self.open[errand.worker]
        if watch := self._exits.pop(errand.id, None):
            watch.cancel()
        self._store.write("DELETE FROM errands WHERE worker = :worker", worker=errand.worker)
        numbers.release(self._store, errand.id)
        self._changes.touch()
        self.ended.emit()

    def abandon(self, errand: OpenErrand) -> None:
        """Its process has gone, or has given up, in the middle of a step."""
        self.end(errand)
        self.abandoned.emit(errand)

    def _watch(self, errand: OpenErrand) -> None:
        watch = self._watches.on_exit(errand.process, self.abandon, errand)
        self._exits[errand.id] = watch or self._cycle.later(0, self.abandon, errand)
