"""Across machines: separate homes on this host, with a real relay between them on loopback."""

import asyncio
import contextlib
import functools
import statistics
import time

from support.machines import fleet, until

from . import jetstream
from .measures import paced, peer, stream_rate
from .timing import TEXT, quantiles

_TURNS = 5


@contextlib.asynccontextmanager
async def _two_machines():
    """A connected session on one, and the other, which trusts it."""
    async with fleet() as machine:
        here, there = machine("here"), machine("there")
        here.run_relay()
        there.use_relay(here)
        here.pair(there, trusted=True)
        yield here, await here.join("me"), there


def _ms(samples):
    median, p99 = quantiles(samples)
    return f"{median * 1e3:.2f} ms, p99 {p99 * 1e3:.2f} ms"


async def remote_ask():
    async with _two_machines() as (here, me, there), jetstream.connected(here) as (url, engine):

        async def ask():
            assert (await me.ask("echo@there", TEXT)).reply.text == TEXT

        await peer(there, "echo")
        await peer(here, "echo", url, program=jetstream.__file__)
        await here.sees("echo@there")
        ask_engine = await jetstream.asker(engine, TEXT)
        await paced(ask, 20), await paced(ask_engine, 20)
        ours, engines = [], []
        for _ in range(_TURNS):
            ours += await paced(ask, 100)
            engines += await paced(ask_engine, 100)
        j = statistics.median(engines)
        against = f"{statistics.median(ours) / j:.1f} J: {_ms(ours)}"
        yield "Remote ask, against JetStream's", against, "", f"J = {j * 1e3:.2f} ms"


async def remote_stream(count=9_000):
    """The count is below a mailbox's limit, which a sender that outruns the link would reach."""
    async with _two_machines() as (here, me, there), jetstream.connected(here) as (url, engine):
        sink = await peer(there, "sink", count)
        engine_sink = await peer(here, "sink", url, count, program=jetstream.__file__)
        await here.sees("sink@there")
        await me.pair("sink@there")
        ours, engines = [], []
        publish = functools.partial(engine.publish, "to.sink", TEXT.encode())
        for _ in range(_TURNS):
            ours.append(await stream_rate(lambda: me.send("sink@there", TEXT), sink, count))
            await until(lambda: _all_admitted(me))
            for each in (here, there):  # the indexers must not slow JetStream down
                each.run(None, "inspect")
            engines.append(await stream_rate(publish, engine_sink, count))
        rate, j = statistics.median(ours), statistics.median(engines)
        against = f"{rate / j:.2f} J: {rate:,.0f} a second"
        yield "Remote stream, against JetStream's", against, "", f"J = {j:,.0f} a second"


async def _all_admitted(me):
    return not any(each.waiting for each in await me.peers())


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
        yield f"{title}, idle: CPU and memory of each", await cost(asyncio.sleep(seconds)), "", ""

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
        yield f"{title}, {2 * count} asks a second: CPU and memory of each", busy, "", ""
        yield f"{title}, {2 * count} asks a second: an ask", _ms(samples), "", ""


def _cpu(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _memory(processes):
    return f"{statistics.mean(process.memory_info().rss for process in processes) / 2**20:.0f} MiB"


ALL = [remote_ask, remote_stream, machines]
