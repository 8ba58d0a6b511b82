"""The one rule for removing a worktree.

It goes if nothing uses it or needs it, and the target has, or once had, all of its work. A person's
card waives only the second half. Clients report what Git holds, and decide nothing.
"""

import os

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.errands import DiscardWorktree, Next, RemoveWorktree
from comms.protocol.operations.workers import NamedWorker
from comms.protocol.records import Card
from comms.protocol.task_records import FINISHED
from comms.protocol.work_records import NAMED, Facts, Holdings
from comms.protocol.worker_records import Removal

from ..server.connection import Call
from ..server.router import handles
from ..store.database import Store
from ..workers import numbers
from ..workers.errands import OpenErrand
from ..workers.finding import Finder
from ..workers.life import Workers
from ..workers.permits import REMOVAL, Permits
from ..workers.runs import Run
from . import rows
from .attempts import Attempts, Tried
from .board import Board, Move
from .rows import HELD, Row

_IN_USE = "A process works in its folder, or its branch is checked out."
_CHANGED = "It has changed since its card was drawn, so it was not removed."


class Removals:
    def __init__(
        self,
        store: Store,
        permits: Permits,
        workers: Workers,
        finder: Finder,
        attempts: Attempts,
        board: Board,
    ) -> None:
        self._store = store
        self._permits = permits
        self._workers = workers
        self._runs = workers.runs
        self._errands = workers.errands
        self._finder = finder
        self._attempts = attempts
        self._board = board

    # The rule

    def _need_of(self, run: Run, discard: bool = False) -> str | None:
        """What keeps it, as far as the broker knows."""
        assert run.worktree
        path = run.worktree.path
        for other in self._runs.unparked.values():
            if other.id == run.id or other.plan.tree == path:
                return f"{other.id} is {other.state} in it."
        for child in self._runs.subtree(run)[1:]:
            made_here = child.worktree and child.worktree.origin == path
            if made_here and child.worktree and (child.live or os.path.isdir(child.worktree.path)):
                return f"The worktree of {child.id} was made from it."
        for row, _ in self._tasks_of(run):
            if row.state not in FINISHED and not (discard and row.state == "open"):
                return f"Its task {row.id} is not finished."
        return None

    def _worth_of(self, run: Run, holdings: Holdings) -> str | None:
        """What keeps it, by what it holds."""
        if holdings.in_use:
            return _IN_USE
        if holdings.uncommitted:
            return "It has changes that are not committed."
        if run.merged != holdings.commit:
            return "Its work is not merged."
        return None

    def _tasks_of(self, run: Run) -> list[tuple[Row, Tried]]:
        """Those for which an attempt of this worker stands."""
        found = []
        for number in self._attempts.tasks_of(run.id):
            row = rows.find(self._store, f"t-{number}")
            if (work := self._attempts.work(row)) and work.run.id == run.id:
                found.append((row, work))
        return found

    # Asking

    @handles(RemoveWorktree)
    def remove(self, call: Call, request: RemoveWorktree) -> Next:
        run = self._find(call, request)
        if errand := self._errands.get(request.id):
            return Next(errand=errand.public())
        if not request.look:
            return self.begin(request.id, run.id, call.connection.process)
        self._check_discardable(run)
        errand = self._errands.begin(request.id, "look", run, call.connection.process)
        self._errands.hand_out(errand, run, "inspect")
        return Next(errand=errand.public())

    def begin(self, errand_id: str, worker_id: str, process: str | None) -> Next:
        run = self._latest(worker_id)
        if run.removed:
            return Next()
        if reason := self._busy(run) or self._need_of(run):
            return Next(removal=_removal(run, reason))
        errand = self._errands.begin(errand_id, "remove", run, process)
        self._errands.hand_out(errand, run, "inspect")
        return Next(errand=errand.public())

    def after_landing(self, errand: OpenErrand, work: Tried) -> None:
        run = self._latest(work.run.id)
        if run.seq == work.run.seq:
            self._runs.save(run, merged=work.commit)
        if reason := self._need_of(run):
            self._end(errand, _removal(run, reason))
        else:
            self._errands.hand_out(errand, run, "inspect")

    @handles(DiscardWorktree)
    def discard(self, call: Call, request: DiscardWorktree) -> Next | None:
        run = self._find(call, request)
        if errand := self._errands.get(request.id):
            return Next(errand=errand.public())
        self._check_discardable(run)
        holdings = run.holdings
        if not holdings or not (holdings.remains or holdings.kept):
            raise CommsError("NO_CHANGE", f"Nothing is left of {run.id}'s worktree.", "It is gone.")
        if holdings.in_use:
            raise CommsError("WORKER_STATE", _IN_USE, "Leave it, and try again.")
        key = REMOVAL.key(run.id, holdings)
        if not self._permits.use(call, key):
            card = _card(run, holdings)
            self._permits.seek(
                call, key, card, request.approval, lambda: self.discard(call, request)
            )
            return None
        errand = self._errands.begin(request.id, "discard", run, call.connection.process)
        self._errands.hand_out(errand, run, "inspect")  # its card may have been up for long
        return Next(errand=errand.public())

    def _find(self, call: Call, named: NamedWorker) -> Run:
        run = self._latest(self._finder.find(call, named).id)
        self._finder.check_control(call, run)
        if not run.worktree:
            raise CommsError(
                "NO_CHANGE", f"{run.id} has no worktree.", "There is nothing to remove."
            )
        if not call.human and self._workers.is_fenced(call.session.id):
            cause = "A worker in a worktree cannot remove another."
            raise CommsError("HUMAN_REQUIRED", cause, "Say in your report that it can go.")
        return run

    def _check_discardable(self, run: Run) -> None:
        if reason := self._busy(run) or self._need_of(run, discard=True):
            fix = Hint("End that first. To see where it stands: {}", Do("workers", run.id))
            for row, _ in self._tasks_of(run):
                if row.state in HELD:
                    fix = Hint("If nothing of it is wanted: {}", Do("task cancel", row.id))
            raise CommsError("WORKER_STATE", f"The worktree of {run.id} stays. {reason}", fix)

    def _busy(self, run: Run) -> str | None:
        return "A step is under way in it." if run.id in self._errands.open else None

    def _latest(self, worker_id: str) -> Run:
        run = self._runs.get(worker_id)
        assert run
        return run

    # Facts

    def reported(self, errand: OpenErrand, facts: Facts) -> Removal | None:
        assert errand.step
        run = self._latest(errand.worker)
        if facts.outcome != "done":
            return self._end(errand, _removal(run, facts.detail))
        if not facts.holdings:
            return self._end(errand, self._removed(run, facts))
        if errand.purpose == "discard":
            if facts.holdings != run.holdings:
                return self._end(errand, _removal(run, _CHANGED))
            self._errands.hand_out(
                errand, run, "remove", commit=facts.holdings.commit, discard=True
            )
            return None
        self._inspected(run, facts.holdings)
        if errand.purpose == "look":
            return self._end(errand, None)
        if not facts.holdings.remains:
            self._removed(run, facts)
            return self._end(errand, None)
        if reason := self._need_of(run) or self._worth_of(run, facts.holdings):
            return self._end(errand, _removal(run, reason))
        self._errands.hand_out(errand, run, "remove", commit=facts.holdings.commit)
        return None

    def _inspected(self, run: Run, holdings: Holdings) -> None:
        self._runs.save(run, holdings=holdings)
        if holdings.merged:
            self._runs.save(run, merged=holdings.commit)
        if holdings.merged or not holdings.remains:
            self._await_no_merge(run)

    def _removed(self, run: Run, facts: Facts) -> Removal:
        assert run.worktree
        if run.state == "parked":  # or else a follow-up waits to make it again
            self._runs.save(run, removed=True)
            numbers.release(self._store, run.id)
        self._await_no_merge(run)
        return Removal(
            worker=run.id, worktree=run.worktree, removed=True, files=facts.files, kept=facts.kept
        )

    def _await_no_merge(self, run: Run) -> None:
        """Its work is merged or gone, so what depends on its tasks has nothing to wait for."""
        for row, _ in self._tasks_of(run):
            if row.unmerged:
                row.unmerged = False
                self._board.record(Move(row, "found merged or removed", run.parent, by_comms=True))

    def _end(self, errand: OpenErrand, removal: Removal | None) -> Removal | None:
        """A landing keeps what became of the worktree, since nobody may be there to read it."""
        self._errands.end(errand)
        work = self._attempts.get(errand.attempt)
        if errand.purpose == "remove" and work and work.merged:
            work.merged.removal = removal
            self._attempts.save(work)
        return removal


def _removal(run: Run, reason: str) -> Removal:
    assert run.worktree
    return Removal(worker=run.id, worktree=run.worktree, removed=False, reason=reason)


def _card(run: Run, holdings: Holdings) -> Card:
    assert run.worktree
    facts = []
    if holdings.remains:
        facts.append(("Removes", f"{run.worktree.path}, and the branch {run.worktree.branch}"))
    if holdings.remains and run.merged != holdings.commit:
        facts.append(("Unmerged", f"its commits up to {holdings.commit[:12]}"))
    named = {
        "Edits": holdings.uncommitted,
        "Ignored": holdings.ignored,
        "Kept": [*holdings.kept, *holdings.kept_files],
    }
    for label, files in named.items():
        if len(files) >= NAMED:  # a list of facts goes no further
            facts.append((label, f"{', '.join(files)}, and any others of this kind"))
        elif files:
            facts.append((label, ", ".join(files)))
    return Card(
        id="",
        title=f"discard the work of {run.id}",
        subject=run.subject,
        yes="All that is named here is deleted, and nothing of it is kept.",
        no="Nothing changes.",
        facts=facts,
        preview=run.snapshot.stat if run.snapshot and holdings.remains else "",
    )
