"""The life of workers: the queue, their supervisors, stopping, and the one place where a run ends.

The broker runs nothing itself. Some process always answers for a live run: first the client that
spawned it, then its supervisor. If that process dies, the broker ends whatever it left behind.
"""

import time
from collections.abc import Sequence

from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Ending, Job, file_of
from comms.system.config import ConfigFile
from comms.system.home import Home

from ..server.connection import Call
from ..server.cycle import Cycle, Trigger
from ..server.events import Event
from ..server.processes import identify, pid_of
from ..server.watches import Watches
from ..sessions.directory import Directory
from ..store.undo import UndoableDict
from . import queue
from .mail import WorkerMail
from .runs import Run, Runs
from .waits import Waits

LAUNCH_SECONDS = 90.0  # for a supervisor to report
STOP_SECONDS = 15.0  # for a supervisor to obey; its own waits add up to less


class Workers:
    def __init__(
        self,
        home: Home,
        config: ConfigFile,
        cycle: Cycle,
        watches: Watches,
        directory: Directory,
        runs: Runs,
        mail: WorkerMail,
        waits: Waits,
    ) -> None:
        self._home, self._config, self._cycle, self._watches = home, config, cycle, watches
        self._directory, self.runs, self._mail, self.waits = directory, runs, mail, waits
        self.queued: Event[Run] = Event(cycle)
        self.ended: Event[Run] = Event(cycle)  # its outcome and result are recorded by then
        self._guards: UndoableDict[str, tuple[Trigger, ...]] = UndoableDict()  # of each run
        self._sweeping: UndoableDict[str, None] = UndoableDict()

    def recover(self) -> None:
        """Take up the last broker's runs. Called once everything that hears of ends is there."""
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

    def enqueue(self, run: Run, text: str, launcher: str | None) -> None:
        self._directory.update(self._directory.sessions[run.id], batches=0)
        self.runs.save(run)
        self.queued.emit(run)
        self._mail.assign(run, text)
        self._await_launch(run, launcher)

    def schedule(self) -> None:
        if self.runs.unparked:
            slots = self._config.lenient().max_workers
            verdicts = queue.turns(self.runs.queue(), slots)
            for run, reason in verdicts:
                if reason is None and self._mail.withdrawn(run):
                    detail = "Its assignment was withdrawn before it started."
                    return self.end(run, Ending(outcome="stopped", detail=detail))
                if reason is None:
                    self.runs.save(run, state="running", started_at=time.time(), detail="")
                elif reason != run.detail:
                    self.runs.save(run, detail=reason)
        self.waits.review()

    def supervise(self, call: Call, run: Run, seen: str | None) -> None:
        """Answer the run's supervisor once the state is no longer the one that it has seen."""
        process = call.connection.process
        if not process or run.supervisor not in (None, process):
            raise CommsError("WORKER_STATE", f"This process cannot supervise {run.id}.")
        if run.live and not run.supervisor:
            self._unguard(run)
            self.runs.save(run, supervisor=process)
            self._watch(run, witnessed=True)

        def job() -> Job | None:
            fields = {name: getattr(run, name) for name in Job._fields}
            return None if run.state == seen else Job(**fields)

        self.waits.until(call, job)

    def unlaunched(self, run: Run) -> None:
        if run.live and not run.supervisor:
            detail = "Its supervisor did not start; broker.log in the comms home may say why."
            self.end(run, Ending(outcome="lost", detail=detail))

    def stop(self, run: Run, detail: str) -> None:
        """Stop the run and all below it."""
        family = self.runs.subtree(run)
        # All are marked first, so that the end of one cannot give another its turn.
        idle = [r for r in family if r.state == "queued" or (r.live and not r.supervisor)]
        for member in family:
            if member.state in ("queued", "running"):
                said = detail if member is run else f"It was stopped along with {run.id}."
                self.runs.save(member, state="stopping", detail=said)
                self._insist(member)
        for member in idle:
            self.end(member, Ending(outcome="stopped"))
        self.waits.review()

    def end(self, run: Run, ending: Ending) -> None:
        """Record the outcome and store the result, in one transaction."""
        if not run.live or run.id in self._sweeping:  # a sweep must not meet the next generation
            return
        self._unguard(run)
        if run.state == "stopping":  # then even a clean exit may be only the effect of the stop
            ending.outcome, ending.detail, ending.text = "stopped", run.detail, ""
        self.runs.save(
            run,
            state="unconfirmed" if ending.leftover else "parked",
            ended_at=time.time(),
            outcome=ending.outcome,
            detail=ending.detail,
            exit_status=ending.exit_status,
            result_bytes=ending.size,
            leftover=ending.leftover,
        )
        if unread := self._mail.drop_unread(run):
            detail = f"{run.detail} It never read {unread} of its directions."
            self.runs.save(run, detail=detail.lstrip())
        result = self._mail.answer(run, *self._report(run, ending))
        self.runs.save(run, result=result.id)
        self.waits.reserve(run)
        self._mind_leftover(run)
        self.ended.emit(run)
        if ending.outcome != "completed":
            self.stop(run, "")
        self.schedule()

    def _report(self, run: Run, ending: Ending) -> tuple[str, list[str]]:
        """The result's text and refs. A completed run's text is the worker's own, exactly."""
        path = file_of(self._home, run.id, run.generation, "result")
        refs = [path] if ending.cut else []
        if run.outcome == "completed":
            return ending.text if ending.text.strip() else "It completed with no output.", refs
        text = f"No result: {run.detail}"
        if run.leftover:
            text += " Some of its processes may still run."
        return f"{text}\n{ending.text}".rstrip(), refs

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
        if watch := self._watches.on_exit(run.supervisor, self.sweep, run, True):
            self._guard(run, watch)
        else:
            self.sweep(run, witnessed)

    def _insist(self, run: Run) -> None:
        self._guard(run, self._cycle.later(STOP_SECONDS, self.sweep, run, True))

    def _mind_leftover(self, run: Run) -> None:
        """Look again when any of them exits."""
        for pid in run.leftover:
            watch = self._watches.on_exit(identify(pid), self.sweep, run, False)
            self._guard(run, watch or self._cycle.later(1, self.sweep, run, False))

    def sweep(self, run: Run, witnessed: bool) -> None:
        """End the run's processes in a thread. `witnessed`: its supervisor lived just now."""
        from comms.workers.processes import Family

        if run.id in self._sweeping or not run.supervisor:
            return
        self._sweeping[run.id] = None
        leader = pid_of(run.supervisor)
        now = identify(leader)
        family = Family(
            run.id,
            leader if now in (None, run.supervisor) else None,  # or else the pid has been reused
            certain=witnessed or now == run.supervisor,
            since=run.queued_at,
        )
        self._watches.in_thread(family.end, lambda leftover: self._swept(run, leftover))

    def _swept(self, run: Run, leftover: Sequence[int]) -> None:
        del self._sweeping[run.id]
        if run.live:
            detail = "Its supervisor died, so what it had done is unknown."
            self.end(run, Ending(outcome="lost", detail=detail, leftover=leftover))
        elif run.state == "unconfirmed":
            self._unguard(run)
            self.runs.save(run, state="unconfirmed" if leftover else "parked", leftover=leftover)
            self._mind_leftover(run)
            self.schedule()
