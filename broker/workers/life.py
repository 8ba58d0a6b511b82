"""The life of workers: the queue, their supervisors, stopping, and the one place where a run ends.

The broker runs nothing itself. Some process always answers for a live run: first the client that
spawned it, then its supervisor. If that process dies, the broker ends whatever it left behind.
"""

import os
import shutil
import time
from collections.abc import Sequence

from comms.protocol.errors import CommsError
from comms.protocol.work_records import Checkout
from comms.protocol.worker_records import Ending, Job, Usage, secrets_of
from comms.system import processes
from comms.system.config import ConfigFile
from comms.system.home import Home

from ..server.connection import Call
from ..server.cycle import Cycle, Trigger
from ..server.events import Event
from ..server.processes import identify, pid_of
from ..server.watches import Watches
from ..sessions.directory import Directory
from ..store.database import Store
from ..store.undo import UndoableDict
from . import numbers, queue, reports
from .charters import Charters, StoredCharter
from .errands import Errands
from .halts import Halts
from .mail import WorkerMail
from .runs import Run, Runs
from .waits import Waits

LAUNCH_SECONDS = 90.0  # for a supervisor to report
STOP_SECONDS = 15.0  # for a supervisor to obey; its own waits add up to less


class Workers:
    def __init__(
        self,
        home: Home,
        store: Store,
        config: ConfigFile,
        cycle: Cycle,
        watches: Watches,
        directory: Directory,
        runs: Runs,
        charters: Charters,
        errands: Errands,
        mail: WorkerMail,
        waits: Waits,
    ) -> None:
        self._home = home
        self._store = store
        self._config = config
        self._cycle = cycle
        self._watches = watches
        self._directory = directory
        self._mail = mail
        self.runs = runs
        self.charters = charters
        self.errands = errands
        self.waits = waits
        self.halts = Halts()
        self.queued: Event[Run] = Event(cycle)
        self.ended: Event[Run] = Event(cycle)  # its outcome and result are recorded by then
        self.confirmed: Event[Run] = Event(cycle)  # the processes that outlived it have gone
        self._guards: UndoableDict[str, tuple[Trigger, ...]] = UndoableDict()  # of each run
        self._supervising: UndoableDict[str, Call] = UndoableDict()
        self._sweeping: UndoableDict[str, None] = UndoableDict()

    def recover(self) -> None:
        """Take up the last broker's runs. Called once everything that hears of ends is there."""
        self.charters.recover()
        for run in list(self.runs.unparked.values()):
            if run.state == "unconfirmed":
                self.sweep(run, witnessed=False)
            elif not run.supervisor:
                self._await_launch(run, None)
            else:
                self._watch(run, witnessed=False)
            if run.state == "stopping":
                self._insist(run)
        self.schedule()

    def enqueue(self, run: Run, text: str | None, call: Call) -> None:
        """With no `text`, its assignment is a message that has been stored already."""
        launcher = call.connection.process
        caller = call.connection.session
        if caller and self.launches_for(caller.id):
            run.launcher = caller.id
            launcher = self.runs.unparked[caller.id].supervisor
        if run.worktree:
            numbers.of(self._store, run.id)
        self._directory.update(self._directory.sessions[run.id], batches=0)
        self.runs.save(run)
        self.queued.emit(run)
        if text is not None:
            self._mail.assign(run, text)
        self._await_launch(run, launcher)
        self._launch_from_outside([run])

    def is_fenced(self, session_id: str) -> bool:
        run = self.runs.unparked.get(session_id)
        return bool(run and run.plan.origin)

    def launches_for(self, session_id: str) -> bool:
        """Whether this worker's own supervisor has to start its children.

        A fence is inherited, and a host keeps from its tools the keys that a child would need.
        """
        run = self.runs.unparked.get(session_id)
        return bool(run and (run.plan.origin or run.plan.host))

    def unlaunched_by(self, launcher: str) -> list[Run]:
        waiting = (run for run in self.runs.queue() if run.live and not run.supervisor)
        return [run for run in waiting if run.launcher == launcher]

    def _launch_from_outside(self, children: Sequence[Run]) -> None:
        for child in children:
            call = self._supervising.get(child.launcher or "")
            if call and call.is_parked:
                call.progress(launch=[child.name], scope=call.session.scope)

    def schedule(self) -> None:
        if self.runs.unparked:
            slots = self._config.lenient().max_workers
            verdicts = queue.turns(self.runs.queue(), slots, self._is_held)
            for run, reason in verdicts:
                if reason is None and self._mail.withdrawn(run):
                    detail = "Its assignment was withdrawn before it started."
                    return self.end(run, Ending(outcome="stopped", detail=detail))
                if reason is None:
                    self.runs.save(run, state="running", started_at=time.time(), detail="")
                elif reason != run.detail:
                    self.runs.save(run, detail=reason)
        self.waits.review()

    def _is_held(self, run: Run) -> bool:
        return self.errands.in_the_way(run) is not None

    def supervise(self, call: Call, run: Run, seen: str | None) -> None:
        """Answer the run's supervisor once the state is no longer the one that it has seen."""
        process = call.connection.process
        if not process or run.supervisor not in (None, process):
            raise CommsError("WORKER_STATE", f"This process cannot supervise {run.id}.")
        if run.live and not run.supervisor:
            self._unguard(run)
            self.runs.save(run, supervisor=process)
            self._release_launcher(run)
            self._watch(run, witnessed=True)
        self.waits.until(call, lambda: self._job(run, seen))
        if call.is_parked:
            self._supervising[run.id] = call
            self._launch_from_outside(self.unlaunched_by(run.id))

    def _job(self, run: Run, seen: str | None) -> Job | None:
        state = "stopping" if run.seq in self.halts.orders else run.state
        if state == seen:
            return None
        sessions = self._directory.sessions
        job = Job(
            state=state,
            plan=run.plan,
            assignment=run.assignment,
            schema=run.schema,
            context=run.context,
            parent=run.parent,
            worktree=run.worktree,
            siblings=[sessions[other.id].who for other in self.runs.siblings(run)],
            duty=run.duty,
            merge=run.merge,
        )
        if run.plan.origin:
            job.checkout = run.terms.checkout or Checkout(origin=run.plan.origin)
        if run.worktree and state == "running":
            job.number = numbers.of(self._store, run.id)
        return job

    def unlaunched(self, run: Run, failure: str | None = None) -> None:
        """`failure` is the spawner's own reason for starting no supervisor."""
        if not run.live or run.supervisor:
            return
        if failure:
            self.end(run, Ending(outcome="failed", detail="It was never started.", text=failure))
        else:
            detail = "Its supervisor did not start; broker.log in the comms home may say why."
            self.end(run, Ending(outcome="lost", detail=detail))

    def stop(self, run: Run, detail: str) -> None:
        """Stop the run and all below it."""
        family = self.runs.subtree(run)
        # All are marked first, so that the end of one cannot give another its turn.
        idle = [r for r in family if r.state == "queued" or (r.live and not r.supervisor)]
        for member in family:
            if member.state in ("queued", "running"):
                self.runs.save(member, state="stopping", detail=_why(member, run, detail))
                self._insist(member)
        for member in idle:
            self.end(member, Ending(outcome="stopped"))
        self.waits.review()

    def interrupt(self, charter: StoredCharter) -> None:
        """It has reached a limit, so its workers park where they are."""
        at_work = self.runs.live_under(charter.id)
        for run in at_work:
            self.runs.save(run, interrupted=run.state != "stopping")
        for run in reversed(at_work):  # the queued ones first, so that none is given a turn
            self.stop(run, f"{charter.stopped} {charter.resuming}")

    def spend(self, run: Run, before: Usage | None, now: Usage) -> None:
        """A reviewer's or a child's profile may allow less than the card does."""
        self.charters.spend(run.charter, before, now)
        if run.state != "running":
            return
        if run.plan.max_tokens and now.tokens >= run.plan.max_tokens:
            self.stop(run, "It has used the tokens that its profile allows.")
        elif run.plan.max_cost and (now.cost_usd or 0) >= run.plan.max_cost:
            self.stop(run, "It has reached the cost that its profile allows.")

    def stop_unsaved(self, run: Run, detail: str) -> None:
        """As `stop`, with no write now. The cycle goes on trying the rest until there is room."""
        for member in self.runs.subtree(run):
            if member.live:
                self.halts.orders[member.seq] = _why(member, run, detail)
                self._insist(member)
        self._cycle.later(0, self._stop_if_live, run, detail)
        self.waits.review()

    def _stop_if_live(self, run: Run, detail: str) -> None:
        if run.live:  # or else its end has stopped those below, and it may have been revived since
            self.stop(run, detail)

    def halted(self, run: Run) -> None:
        if run.live and not self.halts.is_over(run):
            self.halts.confirm(run)
            self.waits.review()

    def end(self, run: Run, ending: Ending) -> None:
        """Record the outcome and store the result, in one transaction."""
        if not run.live or run.id in self._sweeping:  # a sweep must not meet the next generation
            return
        self._unguard(run)
        self._release_launcher(run)
        ending = ending.but()  # this may be rolled back, and run again
        why = self.halts.forget(run)
        # Even a clean exit may be the effect of a stop. But a host's last report of usage comes
        # with its answer, and a limit that this crosses must not throw the answer away.
        stopped = run.state == "stopping" and not (
            run.interrupted and ending.outcome == "completed"
        )
        self._supervising.pop(run.id, None)
        if why or stopped:
            if ending.outcome == "completed":
                ending.partial = ending.text
            ending.outcome = "stopped"
            ending.detail = why or run.detail
            ending.text = ""
            ending.trouble = None
        # A set-up that fails takes the worktree away again.
        prepared = bool(run.worktree and not run.preparing and os.path.isdir(run.worktree.path))
        self.runs.save(
            run,
            state="unconfirmed" if ending.leftover else "parked",
            ended_at=time.time(),
            outcome=ending.outcome,
            detail=reports.detail(ending, self._mail.drop_unread(run)),
            exit_status=ending.exit_status,
            result_bytes=ending.size,
            leftover=ending.leftover,
            preparing=False,
            trouble=ending.trouble,
            snapshot=ending.snapshot,
        )
        if run.worktree and ending.head:
            self.runs.save(run, worktree=run.worktree.but(head=ending.head))
        if run.outcome == "completed":
            self.charters.check_priced(run.charter, run.usage)
        text = reports.text(run, ending)
        refs = reports.refs(self._home, run, ending, prepared)
        self.runs.save(run, result=self._mail.answer(run, text, refs, self._is_quiet(run)).id)
        self.waits.reserve(run)
        self._mind_leftover(run)
        self.ended.emit(run)
        if ending.outcome != "completed":
            self.stop(run, "")
        self.schedule()

    def _is_quiet(self, run: Run) -> bool:
        if run.quiet or (run.task and run.trouble and run.trouble.kind == "usage_limit"):
            return True
        others = self.runs.live_under(run.charter)
        return run.terms.together and any(other.parent == run.parent for other in others)

    def _release_launcher(self, run: Run) -> None:
        """Mail that revives a worker makes its sender the worker's shell, for a moment."""
        session = self._directory.sessions[run.id]
        if session.shell:
            self._directory.update(session, shell=None)

    # When the process that answers for a run is gone

    def _guard(self, run: Run, trigger: Trigger | None) -> None:
        if trigger:
            self._guards[run.id] = (*self._guards.get(run.id, ()), trigger)

    def _unguard(self, run: Run) -> None:
        for trigger in self._guards.pop(run.id, ()):
            trigger.cancel()

    def _await_launch(self, run: Run, launcher: str | None) -> None:
        self._guard(run, self._watches.on_exit(launcher, self.unlaunched, run))
        self._guard(run, self._cycle.later(LAUNCH_SECONDS, self.unlaunched, run))

    def _watch(self, run: Run, witnessed: bool) -> None:
        if watch := self._watches.on_exit(self._own_supervisor(run), self.sweep, run, True):
            self._guard(run, watch)
        else:
            self.sweep(run, witnessed)

    def _own_supervisor(self, run: Run) -> str | None:
        """None if it works for the home that this one was copied or restored from."""
        if not run.supervisor:
            return None
        variables = processes.current().environment(pid_of(run.supervisor))
        return None if self._home.is_foreign(variables) else run.supervisor

    def _insist(self, run: Run) -> None:
        self._guard(run, self._cycle.later(STOP_SECONDS, self.sweep, run, True))

    def _mind_leftover(self, run: Run) -> None:
        """Look again when any of them exits."""
        for pid in run.leftover:
            watch = self._watches.on_exit(identify(pid), self.sweep, run, False)
            self._guard(run, watch or self._cycle.later(1, self.sweep, run, False))

    def sweep(self, run: Run, witnessed: bool) -> None:
        """End the run's processes in a thread. `witnessed`: its supervisor lived just now."""
        from comms.system.processes.family import Family

        if run.id in self._sweeping or not run.supervisor:
            return
        self._sweeping[run.id] = None
        leader = pid_of(run.supervisor)
        now = identify(leader)
        is_ours = now in (None, self._own_supervisor(run))  # its pid may have been reused, too
        family = Family(
            self._home,
            run.id,
            leader if is_ours else None,
            certain=witnessed or now == run.supervisor,
            since=run.queued_at,
        )
        self._watches.in_thread(
            family.end, lambda leftover: self._swept(run, leftover, family.spared)
        )

    def _swept(self, run: Run, leftover: Sequence[int], spared: Sequence[str]) -> None:
        del self._sweeping[run.id]
        if run.live:
            shutil.rmtree(secrets_of(self._home, run.id), ignore_errors=True)
            detail = "Its supervisor died, so what it had done is unknown."
            self.end(run, Ending(outcome="lost", detail=detail, leftover=leftover, spared=spared))
        elif run.state == "unconfirmed":
            self._unguard(run)
            self.runs.save(run, state="unconfirmed" if leftover else "parked", leftover=leftover)
            self._mind_leftover(run)
            if not leftover:
                self.confirmed.emit(run)
            self.schedule()


def _why(member: Run, stopped: Run, detail: str) -> str:
    return detail if member is stopped else f"It was stopped along with {stopped.id}."
