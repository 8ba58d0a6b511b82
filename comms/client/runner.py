"""`python -m comms.client.runner HOME CHARTER`: the detached process that takes a run further.

Workers, checks and commits need the person's environment, which the broker never holds. So a
process that has it stays behind. It decides nothing: it launches the supervisors and performs the
steps that the broker hands it, and ends when the broker has no more for it.
"""

import asyncio
import contextlib
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

from comms.client import errands, supervisors
from comms.client.link import Link
from comms.protocol.errors import CommsError
from comms.protocol.operations.errands import NextWork, RunnerWork
from comms.protocol.worker_records import Errand
from comms.system import identity
from comms.system.home import Home
from comms.work import survey

_THREADS = 300  # one for each step under way, of which the broker sets the number


class Runner:
    def __init__(self, link: Link, charter: str) -> None:
        self._link = link
        self._charter = charter
        self._doing: dict[str, asyncio.Task[object]] = {}

    async def run(self) -> None:
        work = await self._link.request(NextWork(charter=self._charter, wait=False))
        os.dup2(2, 1)  # closing the pipe lets the launcher go on
        async with asyncio.TaskGroup() as group:
            while not work.finished:
                for errand in work.errands:
                    self._doing[errand.id] = group.create_task(self._perform(errand))
                await self._drop(work)
                work = await errands.insist(self._link, await self._start(work))

    async def _perform(self, errand: Errand) -> None:
        try:
            await errands.perform(self._link, errand, patient=True)
        finally:
            del self._doing[errand.id]

    async def _drop(self, work: RunnerWork) -> None:
        dropped = [self._doing[each] for each in work.drop if each in self._doing]
        for task in dropped:
            task.cancel()
        if dropped:
            await asyncio.wait(dropped)

    async def _start(self, work: RunnerWork) -> NextWork:
        """Gives the request that reports it."""
        report = NextWork(charter=self._charter, launched=work.launch, start=work.ready)
        if work.launch:
            home = self._link.calls.home
            await asyncio.to_thread(supervisors.launch, home, work.scope, work.launch)
        if work.folder:
            try:
                report.base = await asyncio.to_thread(survey.start, work.folder, work.target)
            except CommsError as error:
                report.failure = error.message[:2000]
        report.doing = list(self._doing)
        return report


async def _serve(home: Home, charter: str) -> None:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    link = Link({**identity.surroundings(), "cwd": "", "via": "runner"}, home)
    running = asyncio.create_task(Runner(link, charter).run())
    loop.add_signal_handler(signal.SIGTERM, running.cancel)  # which ends the steps' processes
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await running
    finally:
        await link.close()


def main() -> None:
    if os.fork():  # so that a launcher that lives on has no child to reap
        os._exit(0)
    try:
        asyncio.run(_serve(Home(sys.argv[1]), sys.argv[2]))
    except* CommsError as errors:
        print(f"Runner of {sys.argv[2]}: {errors.exceptions[0]}", file=sys.stderr)


if __name__ == "__main__":
    main()
