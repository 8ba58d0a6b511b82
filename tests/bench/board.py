"""What a whole board costs the processes that take it further."""

import asyncio
import contextlib
import time

import comms
from support.clients import yes
from support.hosts import processes
from support.plays import Plays
from support.sandbox import Sandbox

IDLE_SECONDS = 10


def cpu(process):
    times = process.cpu_times()
    return times.user + times.system


@contextlib.asynccontextmanager
async def board(count, **terms):
    """That many tasks under one card, and one more that waits for a person to accept the first."""
    with contextlib.closing(Sandbox()) as box, contextlib.chdir(box.cwd):
        plays = Plays(box)
        titles = [plays.write(f"p{number}", f"touch f{number}") for number in range(count)]
        try:
            async with comms.connect("bench", home=box.home, approve=yes) as session:
                gate = await session.tasks.add("Never accepted")
                await session.tasks.claim(gate)
                batch = [{"title": title} for title in titles]
                batch[-1]["depends_on"] = [gate.id]
                added = await session.tasks.add_many(batch)
                await session.tasks.run_ready("writer", check="true", **terms)
                yield session, added[:-1], [*box.brokers(), *plays.runners()]
        finally:
            processes.kill_working_in(box.root)


async def many_tasks():
    for count in (50, 200):
        start = time.monotonic()
        async with board(count, land=True) as (session, tasks, (broker, runner)):
            for task in tasks:
                (need,) = await session.tasks.wait(task.id)
                assert need.reason == "accepted", need
            each = [cpu(process) / count * 1e3 for process in (broker, runner)]
            yield (
                f"{count} command tasks, each checked and landed",
                f"{(time.monotonic() - start) / count:.2f} s each",
                f"{each[0]:.0f} ms of the broker's CPU each, and {each[1]:.0f} ms of the runner's",
            )
            await asyncio.sleep(2)  # the last worktree is being removed
            before = cpu(broker) + cpu(runner)
            await asyncio.sleep(IDLE_SECONDS)
            used = cpu(broker) + cpu(runner) - before
            yield "That board, waiting", f"{used * 1e3:.0f} ms of CPU in {IDLE_SECONDS} s", ""


ON_REQUEST = [many_tasks]
