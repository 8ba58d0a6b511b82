"""Where the facts of every step arrive; and the errands that only look, or hold for a person."""

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations import Done
from comms.protocol.operations.errands import (
    AbandonErrand,
    Attached,
    AttachWorker,
    Busy,
    ListBusy,
    LookAtWork,
    Next,
    ReportStep,
)
from comms.protocol.task_records import FINISHED, Problem
from comms.protocol.work_records import Facts

from ..server.connection import Call
from ..server.router import handles
from ..store.database import Store
from ..workers.errands import OpenErrand
from ..workers.finding import Finder
from ..workers.life import Workers
from . import rows
from .attempts import Attempts, Tried
from .board import Move, actor
from .flow import Flow, problem_of
from .landing import Landings
from .removal import Removals
from .rows import Row
from .rules import Rules
from .runner import Runners
from .waits import BoardWaits

_RECORDED = "Work that was left in the worktree"


class StepHandlers:
    def __init__(
        self,
        store: Store,
        workers: Workers,
        finder: Finder,
        attempts: Attempts,
        rules: Rules,
        flow: Flow,
        landings: Landings,
        removals: Removals,
        runners: Runners,
        waits: BoardWaits,
    ) -> None:
        self._store = store
        self._workers = workers
        self._runs = workers.runs
        self._errands = workers.errands
        self._finder = finder
        self._attempts = attempts
        self._rules = rules
        self._flow = flow
        self._landings = landings
        self._removals = removals
        self._runners = runners
        self._waits = waits

    @handles(LookAtWork)
    def look(self, call: Call, request: LookAtWork) -> None:
        def answer() -> Next | None:
            if errand := self._errands.get(request.id):
                return Next(errand=errand.public())
            scope = None if call.human else call.connection.scope
            row = rows.find(self._store, request.task, scope)
            work = self._attempts.work(row)
            if not (work and self._may_look(call, row, work)):
                return Next()
            if other := self._errands.open.get(work.run.id):
                waits = request.to_land and other.purpose in ("look", "check")
                return None if waits else Next()
            if row.stage not in (None, "ready", "stuck") and not request.to_land:
                return Next()  # comms is taking it further
            process = call.connection.process
            errand = self._errands.begin(
                request.id, "look", work.run, process, task=row.id, attempt=work.seq
            )
            self._errands.hand_out(errand, work.run, "record", message=_RECORDED)
            return Next(errand=errand.public())

        self._waits.until(call, answer)

    def _may_look(self, call: Call, row: Row, work: Tried) -> bool:
        run = work.run
        me = call.connection.session
        if not self._rules.may_read(call, row) or (me and self._workers.is_fenced(me.id)):
            return False
        if not run.worktree or run.removed or work.merged or row.state == "cancelled":
            return False
        in_use = any(other.plan.tree == run.plan.tree for other in self._runs.unparked.values())
        return bool(call.connection.process) and not (in_use or self._attempts.moved_on(work))

    @handles(AttachWorker)
    def attach(self, call: Call, request: AttachWorker) -> Attached:
        call.require_human("take a worker over")
        run = self._finder.find(call, request)
        attached = Attached(plan=run.plan, context=run.context)
        if request.look:
            return attached
        if not (errand := self._errands.get(request.id)):
            busy = self._errands.open.get(run.id) or self._runs.unparked.get(run.id)
            if busy:
                fix = Hint("Try again once that is over. To see it: {}", Do("workers", run.id))
                raise CommsError("WORKER_STATE", f"Something is at work for {run.id}.", fix)
            errand = self._errands.begin(request.id, "attach", run, call.connection.process)
            if run.worktree:
                self._runs.save(run, removed=False)
                self._errands.hand_out(errand, run, "prepare")
            self._hold_task(call, errand)
        attached.errand = errand.public()
        return attached

    def _hold_task(self, call: Call, errand: OpenErrand) -> None:
        last = self._attempts.last_by(errand.worker)
        row = last and self._flow.row_of(last)
        work = row and self._attempts.work(row)
        if not (row and work and last and work.seq == last.seq and row.stage):
            return
        for reviewer in self._attempts.live(row):
            self._workers.stop(reviewer.run, f"A person took {row.id} over.")
        self._errands.save(errand, task=row.id, attempt=work.seq)
        self._flow.advance(Move(row, "attach", actor(call), True), work, "attached")

    @handles(ReportStep)
    def report(self, call: Call, report: ReportStep) -> Next:
        result = Next()
        errand = self._own(call, report.errand)
        if not errand:
            return result
        if errand.number == report.number:
            result = self._take(errand, report.facts)
        if self._errands.get(errand.id):
            result.errand = errand.public()
        if run := self._runs.get(errand.worker):
            self._runners.summon(call, run)
        return result

    @handles(AbandonErrand)
    def abandon(self, call: Call, request: AbandonErrand) -> Done:
        if errand := self._own(call, request.errand):
            self._errands.abandon(errand)
        return Done()

    def abandoned(self, errand: OpenErrand) -> None:
        if not (work := self._attempts.get(errand.attempt)):
            return
        row = self._flow.row_of(work)
        if errand.purpose == "land":
            self._landings.abandoned(errand, row, work)
        elif errand.purpose == "attach":
            problem = Problem(kind="refused", detail="Its worker's screen was closed abruptly.")
            self._flow.advance(Move(row, "attach ended", None, True), work, "objected", problem)
        self._runners.mind(work.run.charter)

    @handles(ListBusy)
    def busy(self, call: Call, request: ListBusy) -> Busy:
        errands = (errand.task or errand.worker for errand in self._errands.open.values())
        return Busy(
            names=list(dict.fromkeys([*self._runs.unparked, *errands, *self._runners.under_way()]))
        )

    def _own(self, call: Call, errand_id: str) -> OpenErrand | None:
        errand = self._errands.get(errand_id)
        return errand if errand and errand.process == call.connection.process else None

    def _take(self, errand: OpenErrand, facts: Facts) -> Next:
        kind = errand.step.kind if errand.step else None
        if kind in ("inspect", "remove"):
            return Next(removal=self._removals.reported(errand, facts))
        run = self._runs.get(errand.worker)
        assert run
        if kind == "prepare" and facts.outcome == "done":
            self._errands.hand_out(errand, run, "record", message=_RECORDED)
            return Next()
        work = self._attempts.get(errand.attempt)
        row = work and self._flow.row_of(work)
        standing = row and self._attempts.work(row)
        if not (row and work and standing and standing.seq == work.seq) or errand.dropped:
            if facts.snapshot and run.worktree and errand.purpose == "attach":
                self._runs.save(run, worktree=run.worktree.but(head=facts.snapshot.commit))
            self._errands.end(errand)
        elif errand.purpose == "land":
            self._landings.reported(errand, row, work, facts)
        elif errand.purpose == "attach":
            self._left(errand, row, work, facts)
        elif errand.purpose == "look":
            self._looked(errand, row, work, facts)
        else:
            self._checked(errand, row, work, facts)
        return Next()

    def _checked(self, errand: OpenErrand, row: Row, work: Tried, facts: Facts) -> None:
        if facts.outcome == "moved" and errand.number == 1:
            return self._errands.hand_out(errand, work.run, "record", message=_RECORDED)
        new = facts.snapshot and self._flow.recorded(row, work, facts.snapshot, "person")
        if facts.snapshot and not new:
            return self._errands.hand_out(errand, work.run, "check", commit=work.commit)
        self._errands.end(errand)
        if new:  # somebody is editing there, so it goes no further by itself
            self._flow.advance(self._flow.by_comms(row, new, "new commit"), new, "edited")
        else:
            self._flow.checked(row, work, facts)

    def _looked(self, errand: OpenErrand, row: Row, work: Tried, facts: Facts) -> None:
        if new := facts.snapshot and self._flow.recorded(row, work, facts.snapshot, "person"):
            row.unmerged = row.state in FINISHED and new.has_change
            self._flow.advance(Move(row, "new commit", None, True), new, "edited")
        if row.unmerged:
            self._errands.hand_out(errand, work.run, "inspect")
        else:
            self._errands.end(errand)

    def _left(self, errand: OpenErrand, row: Row, work: Tried, facts: Facts) -> None:
        """What a person leaves is the next attempt."""
        self._errands.end(errand)
        move = Move(row, "attach ended", None, True)
        if facts.outcome != "done":
            return self._flow.advance(move, work, "objected", problem_of("refused", facts))
        new = facts.snapshot and self._flow.recorded(row, work, facts.snapshot, "person")
        if new or not facts.snapshot or work.run.outcome == "completed":
            self._flow.committed(move, new or work)
        else:
            problem = Problem(kind="failed", detail=work.run.detail)
            self._flow.advance(move, work, "objected", problem)
