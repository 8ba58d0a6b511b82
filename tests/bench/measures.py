"""What commands cost, and a broker at rest; and the home and peers that all measures use."""

import asyncio
import contextlib
import signal
import statistics
import sys
import time
from pathlib import Path

import psutil

import comms
from support.sandbox import COMMS, Sandbox
from support.terminal import Terminal

from . import hcom
from .timing import PACE, TEXT, milliseconds, process_time

_PEER = str(Path(__file__).with_name("peer.py"))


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


async def ask_once(me, to="echo"):
    assert (await me.ask(to, TEXT)).reply.text == TEXT


async def commands():
    session = {"COMMS_SESSION": "shell"}
    lines = {"peers": ["peers"], "send": ["send", "me", TEXT]}
    async with home() as (box, me):
        rivals = hcom.commands(box)
        for name, args in lines.items():
            samples = [
                (
                    process_time(box, COMMS, *args, env=session),
                    process_time(box, *rivals[name]),
                    process_time(box, sys.executable, "-c", "pass"),
                )
                for _ in range(50)
            ]
            ours, theirs, python = (median(each) for each in zip(*samples, strict=True))
            yield f"`comms {name}`", ours, f"hcom: {theirs}; `python -c pass`: {python}"
        await me.link.close()
        cold = []
        for _ in range(15):
            box.run(None, "broker", "stop")
            cold.append(process_time(box, COMMS, *lines["send"], env=session))
        yield "`comms send`, with no broker running", median(cold), ""


def median(samples):
    return milliseconds(statistics.median(samples))


async def memory():
    def resident(box):
        return f"{box.brokers()[0].memory_info().rss / 2**20:.0f} MiB"

    async with home() as (box, me):
        echo = await peer(box, "echo")
        await ask_once(me)
        yield "Broker memory, idle", resident(box), ""
        echo.send_signal(signal.SIGSTOP)
        for _ in range(1_500):
            await me.send("echo", TEXT * 500)
        await me.inspect()
        yield "Broker memory, 150 MB waiting for a frozen receiver", resident(box), ""


async def idle(seconds=15):
    async with home() as (box, _):
        console, hub = Terminal(box, "join", "reviewer"), Terminal(box, "hub")
        console.wait("Joined"), hub.wait("reviewer")
        await asyncio.sleep(2)
        watched = [box.brokers()[0], *(psutil.Process(t.process.pid) for t in (console, hub))]
        before = [sum(process.cpu_times()[:2]) for process in watched]
        await asyncio.sleep(seconds)
        used = [sum(p.cpu_times()[:2]) - start for p, start in zip(watched, before, strict=True)]
        shares = ", ".join(f"{cpu / seconds:.1%}" for cpu in used)
        yield "Idle CPU of broker, console and hub", shares, ""


ALL = [commands, memory, idle]
