"""Each measure yields rows of the table, taking its floor in turns with its own samples."""

import asyncio
import contextlib
import functools
import signal
import statistics
import sys
import time
from pathlib import Path

import psutil

import comms
from support.sandbox import COMMS, Sandbox
from support.terminal import Terminal

from . import floors, hcom, jetstream
from .timing import PACE, TEXT, process_time, quantiles

_PEER = str(Path(__file__).with_name("peer.py"))
_TURNS = 5


async def _yes(card):
    return True


@contextlib.asynccontextmanager
async def home():
    """A fresh home, and a connected session whose folder is under a grant."""
    with contextlib.closing(Sandbox()) as box, contextlib.chdir(box.cwd):
        async with comms.connect(session_id="me", approve=_yes, home=box.home) as me:
            await me.grant(3600, folder=".")
            yield box, me


async def stage(process):
    assert await asyncio.to_thread(process.stdout.readline), process.stderr.read()


async def peer(box, *args, program=_PEER):
    await stage(process := box.spawn(sys.executable, "-P", program, *map(str, args)))
    return process


async def stream_rate(send, sink, count):
    """Messages a second, with 64 in flight, until the sink has acknowledged the last."""

    async def lane(share):
        for _ in share:
            await send()

    start, share = time.perf_counter(), iter(range(count))
    await asyncio.gather(*(lane(share) for _ in range(64)))
    await stage(sink)
    return count / (time.perf_counter() - start)


async def paced(action, rounds):
    samples = []
    for _ in range(rounds):
        await asyncio.sleep(PACE)
        start = time.perf_counter()
        await action()
        samples.append(time.perf_counter() - start)
    return samples


async def ask_once(me):
    assert (await me.ask("echo", TEXT)).reply.text == TEXT


def _against(samples, floor, unit):
    median, p99 = quantiles(samples)
    return f"{median / floor:,.1f} {unit}: {median * 1e3:.2f} ms, p99 {p99 * 1e3:.2f} ms"


def _rate(rates, floor, unit="F"):
    rate = statistics.median(rates)
    return f"{rate / floor:.3g} {unit}: {rate:,.0f} a second"


async def ask():
    async with home() as (box, me), jetstream.connected(box) as (url, engine):
        await peer(box, "echo")
        await peer(box, "echo", url, program=jetstream.__file__)
        ask_engine = await jetstream.asker(engine, TEXT)
        await paced(lambda: ask_once(me), 20), await paced(ask_engine, 20)
        ours, engines, floor = [], [], []
        for _ in range(_TURNS):
            floor += floors.echo_times(box, 100)
            ours += await paced(lambda: ask_once(me), 100)
            engines += await paced(ask_engine, 100)
        e, theirs = statistics.median(floor), hcom.ask_times(box, 100)
        yield "Ask and reply", _against(ours, e, "E"), _against(theirs, e, "E"), _ms("E", e)
        j = statistics.median(engines)
        yield "The same, against JetStream's", _against(ours, j, "J"), "", _ms("J", j)


async def stream(count=20_000):
    async with home() as (box, me), jetstream.connected(box) as (url, engine):
        sink = await peer(box, "sink", count)
        engine_sink = await peer(box, "sink", url, count, program=jetstream.__file__)
        ours, engines, floor, payload = [], [], [], TEXT.encode()
        for _ in range(_TURNS):
            floor.append(floors.echo_rate(box))
            ours.append(await stream_rate(lambda: me.send("sink", TEXT), sink, count))
            await me.inspect()  # the indexer must not slow the others down
            publish = functools.partial(engine.publish, "to.sink", payload)
            engines.append(await stream_rate(publish, engine_sink, count))
        f, j = statistics.median(floor), statistics.median(engines)
        theirs = _rate([hcom.stream_rate(box, 300)], f)
        yield "Stream, stored and admitted", _rate(ours, f), theirs, f"F = {f:,.0f} a second"
        yield "The same, against JetStream's", _rate(ours, j, "J"), "", f"J = {j:,.0f} a second"


async def commands():
    session = {"COMMS_SESSION": "shell"}
    lines = {"peers": ["peers"], "send": ["send", "me", TEXT]}
    async with home() as (box, me):
        rivals = hcom.commands(box)
        for name, args in lines.items():
            samples = [
                (
                    floors.python_start(box),
                    process_time(box, COMMS, *args, env=session),
                    process_time(box, *rivals[name]),
                )
                for _ in range(200)
            ]
            floor, ours, theirs = zip(*samples, strict=True)
            p = statistics.median(floor)
            row = _against(ours, p, "P"), _against(theirs, p, "P"), _ms("P", p)
            yield f"`comms {name}`, warm", *row
        await me.link.close()
        for name, args in lines.items():
            floor, ours = [], []
            for _ in range(30):
                box.run(None, "broker", "stop")
                floor.append(floors.python_start(box))
                ours.append(process_time(box, COMMS, *args, env=session))
            p = statistics.median(floor)
            yield f"`comms {name}`, no broker running", _against(ours, p, "P"), "", _ms("P", p)


async def memory():
    def resident(box):
        return f"{box.brokers()[0].memory_info().rss / 2**20:.0f} MiB"

    async with home() as (box, me):
        echo = await peer(box, "echo")
        await ask_once(me)
        yield "Broker memory, idle", resident(box), "", ""
        echo.send_signal(signal.SIGSTOP)
        for _ in range(1_500):
            await me.send("echo", TEXT * 500)
        await me.inspect()
        yield "Broker memory, 150 MB waiting for a frozen receiver", resident(box), "", ""


async def scale(sessions=1_000, each=1_000):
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
                    samples += await paced(lambda action=action, me=me: action(me), 40)
            base = statistics.median(empty)
            title = f"{name}, {sessions:,} sessions and {sessions * each:,} messages"
            yield title, _against(full, base, "times"), "", _ms("new home", base)


async def idle(seconds=60):
    async with home() as (box, _):
        console, hub = Terminal(box, "join", "reviewer"), Terminal(box, "hub")
        console.wait("Joined"), hub.wait("reviewer")
        await asyncio.sleep(2)
        watched = [box.brokers()[0], *(psutil.Process(t.process.pid) for t in (console, hub))]
        before = [sum(process.cpu_times()[:2]) for process in watched]
        await asyncio.sleep(seconds)
        used = [sum(p.cpu_times()[:2]) - start for p, start in zip(watched, before, strict=True)]
        shares = ", ".join(f"{cpu / seconds:.2%}" for cpu in used)
        yield "Idle CPU of broker, console and hub", shares, "", ""


def _ms(name, seconds):
    return f"{name} = {seconds * 1e3:.2f} ms"


ALL = [ask, stream, commands, memory, scale, idle]
