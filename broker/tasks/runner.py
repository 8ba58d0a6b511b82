"""Doing what is due under a charter, through its runner.

A runner asks for work and is answered when there is some, so nothing polls. It decides nothing: it
is told which supervisors to launch and which steps to perform, and it reports facts.
"""

import os
from collections.abc import Callable

from comms.protocol import message_ids
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.errands import NextWork, RunnerWork
from comms.protocol.operations.workers import Order
from comms.protocol.task_records import Problem
from comms.system.config import ConfigFile

from ..server.connection import Call
from ..server.cycle import Cycle
from ..server.router import handles
from ..sessions.directory import Directory
from ..store.database import Store
from ..workers.charters import StoredCharter
from ..workers.followups import FollowUps
from ..workers.life import Workers
from ..workers.mail import WorkerMail
from ..workers.runs import Run
from ..workers.starting import StartingHandlers
from . import rows
from .assignments import Assignments
from .attempts import Attempts, Tried
from .board import Move
from .flow import Flow
from .landing import Landings, objection
from .rows import Row
from .rules import Rules
from .schedule import Schedule
from .stages import DUE, MOVING
from .waits import BoardWaits

_NOT_PAUSED = tuple(stage for stage in MOVING if stage != "paused")


class _Refusals:
    """Hears how a part of a piece of work went. If that failed, it has been rolled back."""

    if_unsaved: Callable[..., object] | None = None

    def __init__(self, fail: Callable[[CommsError], None]) -> None:
        self._fail = fail

    def reply(self, result: object) -> None:
        pass

    def fail(self, error: CommsError) -> None:
        self._fail(error)


class Runners:
    def __init__(
        self,
        store: Store,
        config: ConfigFile,
        cycle: Cycle,
        directory: Directory,
        workers: Workers,
        mail: WorkerMail,
        starting: StartingHandlers,
        follow_ups: FollowUps,
        attempts: Attempts,
        rules: Rules,
        assignments: Assignments,
        schedule: Schedule,
        flow: Flow,
        landings: Landings,
        waits: BoardWaits,
    ) -> None:
        self._store = store
        self._config = config
        self._cycle = cycle
        self._sessions = directory.sessions
        self._workers = workers
        self._runs = workers.runs
        self._charters = workers.charters
        self._errands = workers.errands
        self._mail = mail
        self._starting = starting
        self._follow_ups = follow_ups
        self._attempts = attempts
        self._rules = rules
        self._assignments = assignments
        self._schedule = schedule
        self._flow = flow
        self._landings = landings
        self._waits = waits

    # Having a runner

    def summon(self, call: Call, run: Run) -> None:
        """The caller has the person's environment and is outside any fence, so it can start one."""
        charter = self._charters.get(run.charter)
        if charter and self._has_work(charter):
            self._charters.summon(call, charter)

    def mind(self, charter_id: str | None) -> None:
        """Halt a charter that has work, but no runner and no supervisor that will summon one."""
        charter = self._charters.get(charter_id)
        if not charter or charter.runner or self._runs.live_under(charter.id):
            return
        if self._is_awaited(charter):
            self._charters.halt(charter, "runner")

    def run_ended(self, run: Run) -> None:
        self._cycle.later(0, self.mind, run.charter)  # after its supervisor has had its answer

    def under_way(self) -> list[str]:
        """The tasks that a runner is about to take further."""
        attended = "charter IN (SELECT id FROM charters WHERE runner IS NOT NULL AND halt IS NULL)"
        return [row.id for row in rows.select(self._store, f"stage IN {DUE} AND {attended}")]

    def _has_work(self, charter: StoredCharter) -> bool:
        """A check spends nothing, so it is run even when the charter has halted."""
        if not charter.halt:
            return self._is_awaited(charter)
        return bool(self._count(charter, "check"))

    def _is_awaited(self, charter: StoredCharter) -> bool:
        """Whether some task waits for its runner. One that a person is landing does not."""
        landing = {errand.task for errand in self._errands.open.values() if errand.wish}
        return any(task_id not in landing for task_id in self._schedule.pending(charter.id))

    def _count(self, charter: StoredCharter, *stages: str) -> int:
        listed = ", ".join(map(repr, stages))
        query = f"SELECT count(*) FROM tasks WHERE charter = :id AND stage IN ({listed})"
        return int(self._store.one(query, id=charter.id)[0])

    # Serving it

    @handles(NextWork)
    def next(self, call: Call, request: NextWork) -> RunnerWork | None:
        charter = self._charters.get(request.charter)
        process = call.connection.process
        if not charter or not process or (charter.attached and charter.runner != process):
            return RunnerWork(finished=True)
        if not charter.attached:
            self._charters.attach(charter, process)
        for run in self._workers.unlaunched_by(charter.id):
            if run.name in request.launched:
                self._workers.unlaunched(run)
        for errand in list(self._errands.open.values()):
            if errand.process == process and errand.dropped and errand.id not in request.doing:
                self._errands.end(errand)
        for task_id in request.start:
            self._start_pinned(call, request, task_id)
        if not request.wait:
            return RunnerWork()
        self._waits.until(call, lambda: self._work(call, request))
        return None

    def _work(self, call: Call, request: NextWork) -> RunnerWork | None:
        due = f"charter = :id AND stage IN {DUE} ORDER BY moved_at"
        for row in list(rows.select(self._store, due, id=request.charter)):
            self._take_further(call, row)
        charter = self._charters.get(request.charter)
        assert charter
        work = RunnerWork(scope=self._sessions[charter.session].scope)
        its_own = [each for each in self._errands.open.values() if each.charter == charter.id]
        work.errands = [each.public() for each in its_own if each.id not in request.doing]
        work.drop = [each.id for each in its_own if each.dropped and each.id in request.doing]
        work.launch = [run.name for run in self._workers.unlaunched_by(charter.id)]
        work.ready = self._ready(charter)
        if work.ready and charter.order and charter.order.base and charter.terms.checkout:
            work.folder = charter.terms.checkout.origin
            work.target = charter.terms.checkout.target
        if work.errands or work.drop or work.launch or work.ready:
            return work
        if its_own or self._has_work(charter) or self._count(charter, "work"):
            return None
        self._charters.dismiss(charter)
        return RunnerWork(finished=True)

    # Tasks that have yet to start

    def _ready(self, charter: StoredCharter) -> list[str]:
        """No more than can be at work, so that each starts from all that has landed by then."""
        from ..workers.spawning import LIVE_LIMIT

        if not charter.order or not charter.may_start(charter.host):
            return []
        slots = self._config.lenient().max_workers - self._count(charter, *_NOT_PAUSED)
        return self._schedule.ready(charter.id, min(slots, LIVE_LIMIT - len(self._runs.unparked)))

    def _start_pinned(self, call: Call, request: NextWork, task_id: str) -> None:
        charter = self._charters.get(request.charter)
        assert charter
        if task_id not in self._ready(charter):
            return
        row = rows.find(self._store, task_id)

        def refused(error: CommsError) -> None:
            self._schedule.drop(row.number, error.message, charter.session)

        if request.failure:
            return refused(CommsError("GIT_FAILED", request.failure))
        self._cycle.perform(_Refusals(refused), self._start, (call, charter, row, request.base))

    def _start(self, call: Call, charter: StoredCharter, row: Row, base: str | None) -> None:
        from ..workers import planning, spawning

        pin = self._schedule.pin(row.number)
        assert pin and charter.order
        me = self._sessions[charter.session]
        order = charter.order.but(base=base, **_new_ids())
        settings = self._config.strict()
        run = planning.first_run(settings, self._runs, me, order, for_task=True)
        if spawning.key(settings, [run], []) != charter.key:
            raise CommsError("NOT_ALLOWED", "Its profile has changed since the card.")
        text = self._assignments.pinned(me, charter.human, row, pin.text)
        planning.entitle(run, text)
        run.charter = run.launcher = charter.id
        self._starting.enroll(run, order)
        self._flow.start(Move(row, "run", me.id), run)
        self._workers.enqueue(run, text, call)
        self._workers.schedule()

    # Tasks in a stage that is due

    def _take_further(self, call: Call, row: Row) -> None:
        charter = self._charters.get(row.charter)
        work = self._attempts.work(row)
        if not (charter and work) or work.run.id in self._errands.open or self._attempts.live(row):
            return
        if work.run.state != "parked" or (charter.halt and row.stage != "check"):
            return

        def refused(error: CommsError) -> None:
            if error.code == "BROKER_BUSY":
                return  # it stays due
            now = rows.find(self._store, row.id)
            standing = self._attempts.work(now)
            assert standing
            problem = Problem(
                kind="refused", detail=error.message, code=error.code, hint=error.hint
            )
            self._flow.advance(
                self._flow.by_comms(now, standing, "refused"), standing, "objected", problem
            )

        doers = {"check": self._check, "review": self._review, "land": self._land}
        doer = doers.get(row.stage or "", self._send_back)
        self._cycle.perform(_Refusals(refused), doer, (call, charter, row, work))

    def _check(self, call: Call, charter: StoredCharter, row: Row, work: Tried) -> None:
        errand = self._errands.begin(
            _errand_id(),
            "check",
            work.run,
            charter.runner,
            task=row.id,
            attempt=work.seq,
            charter=charter.id,
        )
        self._errands.hand_out(errand, work.run, "check", commit=work.commit)

    def _land(self, call: Call, charter: StoredCharter, row: Row, work: Tried) -> None:
        if not work.run.terms.land or objection(work):  # as after a restore in a person's landing
            again = Hint("To finish it: {}", Do("task accept", row.id, merge=True))
            raise CommsError("INTERRUPTED", "Its landing was cut short.", again)
        if self._landings.has_turn(work) and not self._rules.leaseholder(work):
            self._landings.begin(_errand_id(), row, work, charter.runner, None)

    def _review(self, call: Call, charter: StoredCharter, row: Row, work: Tried) -> None:
        from ..workers import planning, spawning

        assert work.run.reviewer
        if not charter.may_start(work.run.reviewer.host):
            return
        move = self._flow.by_comms(row, work, "run review")
        last = self._attempts.last_review(work)
        if last and last.by_card and last.run.outcome != "completed":
            run = self._follow_ups.next(last.run, last.run.parent, message_ids.new())
            run.subject = last.run.subject
            run.launcher = charter.id
            self._flow.review(move, run, by_card=True)
            return self._follow_ups.enqueue(call, run, self._assignments.again(last.run))
        spawning.check_room(self._runs, 1)
        order = Order(profile=work.run.reviewer.profile).but(**_new_ids())
        run = planning.review_run(self._config.strict(), work.run, order)
        text = self._assignments.for_card_reviewer(work)
        planning.entitle(run, text)
        run.launcher = charter.id
        self._starting.enroll(run, order)
        self._flow.review(move, run, by_card=True)
        self._workers.enqueue(run, text, call)
        self._workers.schedule()

    def _send_back(self, call: Call, charter: StoredCharter, row: Row, work: Tried) -> None:
        """For a round, or to go on after a pause, which costs no round."""
        last = work.run
        if not charter.may_start(last.plan.host):
            return
        run = self._follow_ups.next(last, last.recipient, message_ids.new())
        run.launcher = charter.id
        run.subject = self._attempts.first(work).subject
        run.schema = last.schema
        if row.stage == "fix":
            row.round += 1
            move = self._flow.by_comms(row, work, "round")
            text = self._assignments.evidence(row, work)
            run.merge = work.failed_on_the_target
        else:
            move = self._flow.by_comms(row, work, "resume")
            text = self._assignments.again(last)
            run.merge = last.merge
        self._mail.withdraw_result(last)
        self._flow.attempt(move, run)
        self._follow_ups.enqueue(call, run, text)


def _new_ids() -> dict[str, str]:
    return {"id": f"w-{os.urandom(4).hex()}", "assignment": message_ids.new()}


def _errand_id() -> str:
    return os.urandom(8).hex()
