"""A home with much in it, and many machines."""

import asyncio
import statistics
import time

from support.machines import fleet, until

from .measures import ask_once, home, median, paced, peer
from .timing import TEXT

_TURNS = 4


async def scale(sessions=1_000, each=50):
    actions = {
        "Ask": ask_once,
        "Send": lambda me: me.send("me-too", TEXT),
        "First inspector page": lambda me: me.inspect(human=True),
    }
    async with home() as small, home() as large:
        for box, me in (small, large):
            box.run("me-too", "status")
            await peer(box, "echo")
            for _ in range(20):  # a page of exchanges, and a page of waiting mail
                await ask_once(me), await me.send("me-too", TEXT)
        await peer(large[0], "crowd", sessions, each)
        for name, action in actions.items():
            empty, full = [], []
            for _ in range(_TURNS):
                for samples, (_, me) in ((empty, small), (full, large)):
                    samples += await paced(lambda action=action, me=me: action(me), 15)
            title = f"{name}, {sessions:,} sessions and {sessions * each:,} messages"
            yield title, median(full), f"A new home: {median(empty)}"


async def prune(messages=25_000):
    """The broker answers nothing else while it rewrites the store."""
    async with home() as (box, me):
        await peer(box, "crowd", 50, messages // 50)
        start = time.perf_counter()
        await me.link.call("prune", older_than=3600)
        took = median([time.perf_counter() - start])
        size = (box.home / "comms.db").stat().st_size / 1e6
        yield f"The pause in a prune that keeps {messages:,} messages, {size:.0f} MB", took, ""


async def machines(count=50, seconds=30):
    """Every machine is paired with every other, which is the most that 50 can cost."""
    async with fleet() as machine:
        team = [machine(f"m{number}") for number in range(count)]
        host = team[0]
        host.run_relay()
        for each in team[1:]:
            each.use_relay(host)
            await until(lambda each=each: each.network().relay.connected)
        for number, each in enumerate(team):
            for other in team[:number]:
                each.pair(other, trusted=True)
        sessions = [await each.join("me") for each in team]
        for each in team:
            await until(lambda each=each: all(m.sessions for m in each.network().machines))

        (server,), members = host.servers(), team[1:]
        brokers = [process for each in members for process in each.brokers()]
        links = [process for each in members for process in each.links()]

        async def cost(work):
            groups = [server], brokers, links
            before, start = [_cpu(group) for group in groups], time.perf_counter()
            await work
            elapsed = time.perf_counter() - start
            shares = [
                f"{name} {(_cpu(group) - used) / elapsed / len(group):.2%}, {_memory(group)}"
                for name, group, used in zip(
                    ("relay", "broker", "link"), groups, before, strict=True
                )
            ]
            return "; ".join(shares)

        title = f"{count} machines, all paired"
        yield f"{title}, idle: CPU and memory of each", await cost(asyncio.sleep(seconds)), ""

        samples = []

        async def answer(me):
            async for request in me.messages():
                await me.reply(request.respond_to, request.text)

        async def ask_around(number, me):
            """Twice a second, a different machine each time."""
            loop = asyncio.get_running_loop()
            first = loop.time() + number / count / 2
            for turn in range(2 * seconds):
                await asyncio.sleep(first + turn / 2 - loop.time())
                other = team[(number + 1 + turn % (count - 1)) % count]
                start = time.perf_counter()
                assert (await me.ask(f"me@{other.label}", TEXT)).outcome == "replied"
                samples.append(time.perf_counter() - start)

        answering = [asyncio.create_task(answer(me)) for me in sessions]
        busy = await cost(asyncio.gather(*map(ask_around, range(count), sessions)))
        for task in answering:
            task.cancel()
        yield f"{title}, {2 * count} asks a second: CPU and memory of each", busy, ""
        yield f"{title}, {2 * count} asks a second: an ask", median(samples), ""


def _cpu(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _memory(processes):
    return f"{statistics.mean(process.memory_info().rss for process in processes) / 2**20:.0f} MiB"


ALL = [scale, prune]
ON_REQUEST = [machines]
