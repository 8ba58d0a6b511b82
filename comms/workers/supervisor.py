"""`python -m comms.workers.supervisor HOME ID:GENERATION...`: one detached process for each.

A supervisor has its spawner's environment, which the broker must not keep. It is its worker's
receiver: it waits for its turn, runs the work, ends every process of it, and only then reports.
The spawner reads stdout to its end, which comes once every supervisor has reported for duty.
"""

import asyncio
import contextlib
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from comms.client.session import Session, attach
from comms.hosts.headless import Failure
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.operations import Operation
from comms.protocol.operations.mail import Admit
from comms.protocol.operations.turns import StartTurn
from comms.protocol.operations.workers import EndWorker, Halted, ReportProgress, Supervise
from comms.protocol.worker_records import Ending, Job, folder_of, transcript_of
from comms.system import durable, identity
from comms.system.home import Home
from comms.system.processes.family import Family
from comms.workers import results, transcript
from comms.workers.host_work import HostWork
from comms.workers.work import CommandWork, R, Work
from comms.workers.worktree import OwnWorktree

_PROGRESS_SECONDS = 0.2  # screens hear of a growing transcript no more often than this
_DRAIN_SECONDS = 2.0
_OUTAGES = ("BROKER_", "STORE_", "START_", "INTERNAL")
_RECEIVER_TRIES = 100  # the last generation's supervisor may still be leaving
_SPARED_NAMED = 20
Doing = Callable[[], Awaitable[None]]


class Supervisor:
    def __init__(self, session: Session, generation: int) -> None:
        self._session, self._generation = session, generation
        self._home = session.link.calls.home
        self._grown, self._signalled = asyncio.Event(), asyncio.Event()
        self._folder = folder_of(self._home, session.id)
        self._preparing = False
        self._room = transcript.GENERATION_BYTES
        self._halted = False  # no process of the worker runs, and only the report is left

    async def run(self) -> None:
        job = await self._job(None)
        os.dup2(2, 1)
        while job.state == "queued":
            job = await self._job("queued")
        if job.state == "running":
            ending = await self._work(job)
        else:
            self._halted = True
            ending = Ending(outcome="stopped")  # which the broker ignores if it has ended already
        await self._ask(EndWorker(generation=self._generation, **ending.dump()))

    async def _job(self, seen: str | None) -> Job:
        return await self._ask(Supervise(generation=self._generation, seen=seen))

    async def _ask(self, request: Operation[R]) -> R:
        """Work goes on through an outage of any length, and reports after it."""
        link = self._session.link
        while True:
            try:
                return await link.request(request)
            except CommsError as error:
                if link.calls.fatal or not error.code.startswith(_OUTAGES):
                    raise
            if self._halted:  # on a full disk, this much can still be said
                link.tell(Halted(generation=self._generation))
            await asyncio.sleep(0.5)

    async def _work(self, job: Job) -> Ending:
        kind = HostWork if job.plan.host else CommandWork
        work = kind(self._session, self._ask, job, self._generation, self._note)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._signalled.set)
        self._session.link.tell(StartTurn())  # to peers, the whole generation is one turn
        reporting = asyncio.create_task(self._keep_reporting(work))
        family = Family(work.home, self._session.id, os.getpid(), certain=True, since=0)
        worktree = job.worktree and OwnWorktree(job, job.worktree, self._folder, self._note)
        try:
            # Set-up has a limit of its own, and takes nothing from the worker's time.
            cut_short = worktree and await self._race(work, partial(self._prepare, worktree), None)
            if not cut_short:
                cut_short = await self._race(work, partial(self._begin, work), job.plan.timeout)
            status = work.child.status
        finally:
            leftover = await asyncio.to_thread(family.end)
            reporting.cancel()
        self._halted = not leftover
        if work.child.started:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(work.child.drained.wait(), _DRAIN_SECONDS)
        ending = await self._judge(work, cut_short)
        if worktree and work.child.started:
            signature = (
                f"Worker {self._session.id}, generation {self._generation}: {ending.outcome}."
            )
            await worktree.record(ending, work.title, signature)
        elif job.worktree:
            ending.head = job.worktree.head or job.worktree.base
        ending.exit_status, ending.leftover = status, leftover
        ending.spared = [name[:100] for name in family.spared[:_SPARED_NAMED]]
        ending.text = ending.text.encode(errors="replace").decode()
        with contextlib.suppress(OSError):
            ending.size = os.path.getsize(work.result_path)
            durable.sync(work.result_path)  # so that it outlasts a power cut, as its record will
            durable.sync(self._folder)
        self._note("comms", f"Generation {self._generation}: {ending.outcome}. {ending.detail}")
        await self._report(work)
        await self._ask(Admit(ids=work.admitted))  # again: an outage may have lost the first
        return ending

    async def _race(self, work: Work, doing: Doing, seconds: float | None) -> Ending | None:
        """The ending, if it failed, or if something other than its own end came first."""
        running = asyncio.create_task(self._failure_of(doing))
        ordered = asyncio.create_task(self._job("running"))
        tasks = [running, ordered, asyncio.create_task(self._signalled.wait())]
        rivals: list[asyncio.Future[Any]] = [*tasks, work.child.failure]
        done, _ = await asyncio.wait(rivals, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if work.child.failure.done():
            return _failed(work.child.failure.result())
        if running in done:
            return running.result()
        if seconds and not done:
            detail = f"It ran out of its {durations.as_limit(seconds)}."
            return Ending(outcome="timeout", detail=detail)
        if ordered in done:
            return Ending(outcome="stopped")  # the broker knows who stopped it
        return Ending(outcome="stopped", detail="Its supervisor was told to exit.")

    async def _prepare(self, worktree: OwnWorktree) -> None:
        self._make_folder()
        self._preparing = True
        self._note("comms", "Its worktree is being prepared.")
        try:
            await worktree.prepare()
        finally:
            self._preparing = False

    async def _begin(self, work: Work) -> None:
        plan = work.job.plan
        self._make_folder()
        if work.job.worktree:
            os.makedirs(plan.cwd, exist_ok=True)  # Git keeps no empty or ignored folder
        self._note("comms", f"Generation {self._generation} started in {plan.cwd}.")
        work.deadline = time.time() + plan.timeout
        await work.run()

    def _make_folder(self) -> None:
        for folder in (self._home / "workers", self._folder):
            os.makedirs(folder, 0o700, exist_ok=True)

    async def _failure_of(self, doing: Doing) -> Ending | None:
        try:
            await doing()
        except Failure as failure:
            return _failed(failure)
        except OSError as error:
            return _failed(Failure(f"Its files could not be written: {error.strerror}."))
        except CommsError as error:
            if self._session.link.calls.fatal:
                raise
            return _failed(Failure("It could not go on.", str(error)))
        return None

    async def _judge(self, work: Work, cut_short: Ending | None) -> Ending:
        ending = cut_short or _fault_of(work)
        if not ending:
            return await results.judge(work.result_path, work.job.schema)
        with contextlib.suppress(Failure):
            work.keep_partial()
        return results.with_partial(ending, work.result_path)

    def _note(self, kind: str, text: str) -> None:
        path = transcript_of(self._home, self._session.id)
        if kind == "comms":
            transcript.append(path, kind, text.strip())
        elif self._room > 0 and text:
            self._room -= transcript.append(path, kind, text)
            if self._room <= 0:
                self._note("comms", "The transcript of this generation is full.")
        self._grown.set()

    async def _keep_reporting(self, work: Work) -> None:
        with contextlib.suppress(CommsError):
            while await self._grown.wait():
                self._grown.clear()
                self._session.pulse(busy=True, tool=work.tool)
                await self._report(work)
                await asyncio.sleep(_PROGRESS_SECONDS)

    async def _report(self, work: Work) -> None:
        context = work.context or work.job.context
        usage: Any = work.usage and work.usage.dump()
        report = ReportProgress(
            generation=self._generation,
            context=context,
            usage=usage,
            trouble=work.trouble,
            preparing=self._preparing,
        )
        await self._ask(report)


def _fault_of(work: Work) -> Ending | None:
    """How work that came to its own end has failed, if it has."""
    if work.child.failure.done():  # in output that came after its exit
        return _failed(work.child.failure.result())
    try:
        work.check()
    except Failure as failure:
        return _failed(failure)
    return None


def _failed(failure: Failure) -> Ending:
    said = str(failure.said)[-2000:]
    return Ending(
        outcome="failed", detail=failure.detail[:1000], text=said, trouble=failure.trouble
    )


async def supervise(home: Home, worker_id: str, generation: int) -> None:
    hello = {
        **identity.surroundings(),
        "cwd": "",
        "session": worker_id,
        "resume": True,
        "receiver": True,
        "host": os.getpid(),  # so that its descendants have no human, even with the mark unset
        "via": "supervisor",
    }
    for tries_left in reversed(range(_RECEIVER_TRIES)):
        try:
            async with attach(hello, home) as session:
                return await Supervisor(session, generation).run()
        except CommsError as error:
            if error.code != "SESSION_IN_USE" or not tries_left:
                return print(f"Supervisor of {worker_id}: {error.message}", file=sys.stderr)
        await asyncio.sleep(0.1)


def main() -> None:
    # Forking after the imports starts a whole batch for the price of one.
    for name in sys.argv[2:]:
        if os.fork() == 0:
            os.setsid()
            worker_id, _, generation = name.partition(":")
            return asyncio.run(supervise(Home(sys.argv[1]), worker_id, int(generation)))
    os._exit(0)


if __name__ == "__main__":
    main()
