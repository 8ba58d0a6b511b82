"""A run is one generation of a worker. Those that are not parked stay in memory.

queued        waits for a slot or the write lease
running       has its turn
stopping      was told to stop; its processes may still live
unconfirmed   has an outcome, but some process would not end, so it keeps its lease
parked        has an outcome and no process; a follow-up revives it as a new generation
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgpack

from comms.protocol import wire
from comms.protocol.records import Record
from comms.protocol.work_records import Holdings, Snapshot
from comms.protocol.worker_records import LIVE, Duty, Plan, Terms, Trouble, Usage, Worktree

from ..server.changes import Changes
from ..store import undo
from ..store.database import Store
from ..store.undo import UndoableDict

if TYPE_CHECKING:
    from comms.protocol.worker_records import Outcome, WorkerState


class Run(Record):
    seq: int
    id: str
    generation: int
    parent: str
    depth: int
    assignment: str
    subject: str
    schema: str | None
    context: str | None = None
    queued_at: float
    state: WorkerState = "queued"
    supervisor: str | None = None
    waiter: str | None = None  # the recipient's process that waits for the result
    started_at: float | None = None
    ended_at: float | None = None
    outcome: Outcome | None = None
    detail: str = ""
    exit_status: int | None = None
    result: str | None = None
    result_bytes: int = 0
    charter: str | None = None  # None if its card was shown by a comms before 0.2
    # The column `more`:
    plan: Plan
    terms: Terms = Terms()
    reviewer: Plan | None = None  # as its card showed it
    shown: list[Plan]  # the profiles that its card allowed below it
    deepest: int  # and how far down
    usage: Usage | None = None
    leftover: Sequence[int] = ()
    worktree: Worktree | None = None
    siblings: bool = False  # its card let it message its parent's other workers that have this too
    asker: str | None = None  # who gave this generation its assignment, if not the parent
    launcher: str | None = None  # the charter or worker that starts it, if not the caller
    preparing: bool = False
    trouble: Trouble | None = None
    interrupted: bool = False  # it was stopped at its charter's limit, and can go on later
    snapshot: Snapshot | None = None  # what its worktree held when it ended
    # For the board:
    task: str | None = None
    duty: Duty | None = None
    merge: bool = False  # it begins with a merge of the target, whose conflicts it is to resolve
    quiet: bool = False  # its result wakes nobody, since comms takes the task further
    # Of its worktree, and true only of the latest generation:
    holdings: Holdings | None = None  # when it was last inspected
    merged: str | None = None  # the last commit that the target was known to have the change of
    removed: bool = False

    @property
    def name(self) -> str:
        """As a launcher is given it."""
        return f"{self.id}:{self.generation}"

    @property
    def plans(self) -> list[Plan]:
        """All that can come to run because of it."""
        return [plan for plan in (self.plan, self.reviewer, *self.shown) if plan]

    @property
    def has_change(self) -> bool:
        if self.snapshot:
            return self.snapshot.files > 0
        return bool(self.worktree and self.worktree.head not in (None, self.worktree.base))

    @property
    def recipient(self) -> str:
        """Whom the result goes to."""
        return self.asker or self.parent

    @property
    def live(self) -> bool:
        return self.state in LIVE


_NAMES = list(Run.__annotations__)
_COLUMNS = _NAMES[: _NAMES.index("plan")]
_MORE = _NAMES[_NAMES.index("plan") :]
_ROW = f"{', '.join(_COLUMNS)}, more"
_SAVE = f"REPLACE INTO workers ({_ROW}) VALUES (:{', :'.join(_COLUMNS)}, :more)"
_LATEST = "generation = (SELECT max(generation) FROM workers AS w WHERE w.id = workers.id)"


class Runs:
    """Change a run only through `save`, which can be rolled back."""

    def __init__(self, store: Store, changes: Changes) -> None:
        self._store = store
        self._changes = changes
        self.unparked: UndoableDict[str, Run] = UndoableDict()  # by worker
        for run in self._select("state != 'parked' ORDER BY seq"):
            self.unparked[run.id] = run
        # False spares every message a look. It need not roll back, nor turn False on a prune.
        self.any = bool(store.one("SELECT 1 FROM workers"))

    def get(self, worker_id: str, generation: int | None = None) -> Run | None:
        """That generation, or else the latest."""
        which = "id = :id AND generation = coalesce(:generation, generation)"
        found = self._select(
            f"{which} ORDER BY generation DESC LIMIT 1", id=worker_id, generation=generation
        )
        return next(found, None)

    def by_seq(self, seq: int) -> Run | None:
        return next(self._select("seq = :seq", seq=seq), None)

    def is_at_work(self, worker_id: str) -> bool:
        return worker_id in self.unparked and self.unparked[worker_id].live

    def live_under(self, charter_id: str | None) -> list[Run]:
        return [run for run in self.queue() if run.live and run.charter == charter_id]

    def assigned(self, message_id: str) -> Run | None:
        return next(self._select("assignment = :id", id=message_id), None)

    def queue(self) -> list[Run]:
        """The unparked ones, in the order in which they were queued."""
        return sorted(self.unparked.values(), key=lambda run: run.seq)

    def latest(self, newest: int | None = None) -> list[Run]:
        """Of each worker, oldest first. With `newest`, only the unparked and that many more."""
        since = self.next_seq() - newest if newest else 0
        which = f"(seq >= :since OR state != 'parked') AND {_LATEST} ORDER BY seq"
        return list(self._select(which, since=since))

    def subtree(self, run: Run) -> list[Run]:
        """The run, and the latest of every worker below it."""
        found = [run]
        for above in found:
            found += self._select(f"parent = :id AND {_LATEST}", id=above.id)
        return found

    def siblings(self, run: Run) -> list[Run]:
        """The other workers that it may message, of those that are at work."""
        if not run.siblings:
            return []
        others = (other for other in self.queue() if other.siblings and other.id != run.id)
        return [other for other in others if other.parent == run.parent]

    def next_seq(self) -> int:
        return int(self._store.one("SELECT coalesce(max(seq), 0) + 1 FROM workers")[0])

    def save(self, run: Run, **changes: Any) -> None:
        self.any = True
        undo.assign(run, "__dict__", vars(run) | changes)
        columns = {name: getattr(run, name) for name in _COLUMNS}
        more = wire.pack({name: getattr(run, name) for name in _MORE})
        self._store.write(_SAVE, more=more, **columns)
        if run.state != "parked":
            self.unparked[run.id] = run
        elif self.unparked.get(run.id) is run:
            del self.unparked[run.id]
        self._changes.touch()

    def _select(self, condition: str, **values: object) -> Iterator[Run]:
        query = f"SELECT {_ROW} FROM workers WHERE {condition}"
        for *columns, more in self._store.read(query, **values).fetchall():
            fields = dict(zip(_COLUMNS, columns, strict=True))
            kept = self.unparked.get(fields["id"])
            if kept and kept.seq == fields["seq"]:
                yield kept
            else:
                yield Run.load(fields | msgpack.unpackb(more))
