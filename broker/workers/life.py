"""The life of workers: the queue, their supervisors, stopping, and the one place where a run ends.

The broker runs nothing itself. Some process always answers for a live run: first the client that
spawned it, then its supervisor. If that process dies, the broker ends whatever it left behind.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Ending, Job, file_of

from ..server.connection import Call
from ..server.processes import identify, pid_of
from . import mail as worker_mail
from . import queue as worker_queue
from .runs import Run, Runs
from .waits import Waits

if TYPE_CHECKING:
    from ..core import Core

LAUNCH_SECONDS = 90.0  # for a supervisor to report
STOP_SECONDS = 15.0  # for a supervisor to obey; its own waits add up to less
OnEnd = Callable[[str, int, str, str | None], object]  # worker, generation, outcome, result's ID


class Workers:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.runs = Runs(core.store, core.changes)
        self.get = self.runs.get
        self.waits = Waits(core, self.runs)
        self.on_end: list[OnEnd] = []
        self._guards: dict[str, list[Callable[[], object]]] = {}  # each run's watches and timers
        self._sweeping: set[str] = set()

    def recover(self) -> None:
        """Take up the last broker's runs. Called once everything that hears of ends is there."""
        for run in list(self.runs.unparked.values()):
            if run.state == "unconfirmed":
                self._sweep(run, witnessed=False)
            elif not run.supervisor:
                self._await_launch(run, None)
            else:
                self._watch(run, witnessed=False)
            if run.state == "stopping":
                self._insist(run)
        self.schedule()

    def enqueue(self, run: Run, text: str, launcher: str | None) -> None:
        self._core.directory.update(self._core.directory.sessions[run.id], batches=0)
        self.runs.save(run)
        self._core.tasks.queued(run)
        worker_mail.assign(self._core, run, text)
        self._await_launch(run, launcher)

    def schedule(self) -> None:
        if self.runs.unparked:
            slots = self._core.config.lenient().max_workers
            verdicts = worker_queue.turns(self.runs.unparked.values(), slots)
            for run, reason in verdicts:
                if reason is None and worker_mail.withdrawn(self._core, run):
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
        core = self._core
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
        if unread := worker_mail.drop_unread(core, run):
            run.detail = f"{run.detail} It never read {unread} of its directions.".lstrip()
        result = worker_mail.answer(core, run, *self._report(run, ending))
        self.runs.save(run, result=result.id)
        self.waits.reserve(run)
        self._mind_leftover(run)
        for callback in self.on_end:
            callback(run.id, run.generation, ending.outcome, result.id)
        if ending.outcome != "completed":
            self.stop(run, "")
        self.schedule()

    def _report(self, run: Run, ending: Ending) -> tuple[str, list[str]]:
        """The result's text and refs. A completed run's text is the worker's own, exactly."""
        path = file_of(self._core.home, run.id, run.generation, "result")
        refs = [path] if ending.cut else []
        if run.outcome == "completed":
            return ending.text if ending.text.strip() else "It completed with no output.", refs
        text = f"No result: {run.detail}"
        if run.leftover:
            text += " Some of its processes may still run."
        return f"{text}\n{ending.text}".rstrip(), refs

    # When the process that answers for a run is gone

    def _guard(self, run: Run, cancel: Callable[[], object] | None) -> None:
        if cancel:
            self._guards.setdefault(run.id, []).append(cancel)

    def _unguard(self, run: Run) -> None:
        for cancel in self._guards.pop(run.id, ()):
            cancel()

    def _await_launch(self, run: Run, launcher: str | None) -> None:
        self._guard(run, self._core.exits.watch(launcher, lambda: self.unlaunched(run)))
        self._guard(run, self._core.turn.later(LAUNCH_SECONDS, self.unlaunched, run).cancel)

    def _watch(self, run: Run, witnessed: bool) -> None:
        if unwatch := self._core.exits.watch(run.supervisor, lambda: self._sweep(run, True)):
            self._guard(run, unwatch)
        else:
            self._sweep(run, witnessed)

    def _insist(self, run: Run) -> None:
        self._guard(run, self._core.turn.later(STOP_SECONDS, self._sweep, run, True).cancel)

    def _mind_leftover(self, run: Run) -> None:
        """Look again when any of them exits."""
        for pid in run.leftover:
            unwatch = self._core.exits.watch(identify(pid), lambda: self._sweep(run, False))
            self._guard(run, unwatch or self._core.turn.later(1, self._sweep, run, False).cancel)

    def _sweep(self, run: Run, witnessed: bool) -> None:
        """End the run's processes in a thread. `witnessed`: its supervisor lived just now."""
        from comms.workers.processes import Family

        if run.id in self._sweeping or not run.supervisor:
            return
        self._sweeping.add(run.id)
        leader, turn = pid_of(run.supervisor), self._core.turn
        now = identify(leader)
        family = Family(
            run.id,
            leader if now in (None, run.supervisor) else None,  # or else the pid has been reused
            certain=witnessed or now == run.supervisor,
            since=run.queued_at,
        )

        def done(future: asyncio.Future[Any]) -> None:
            turn.run(lambda: self._swept(run, future.result()))

        turn.loop.run_in_executor(None, family.end).add_done_callback(done)

    def _swept(self, run: Run, leftover: Sequence[int]) -> None:
        self._sweeping.discard(run.id)
        if run.live:
            detail = "Its supervisor died, so what it had done is unknown."
            self.end(run, Ending(outcome="lost", detail=detail, leftover=leftover))
        elif run.state == "unconfirmed":
            self._unguard(run)
            self.runs.save(run, state="unconfirmed" if leftover else "parked", leftover=leftover)
            self._mind_leftover(run)
            self.schedule()
