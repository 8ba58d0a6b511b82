"""Asks and streams, on one machine and between two, in turns with the same in other brokers.

Two machines are two homes on this host, with a real relay between them on loopback. The other
brokers have no counterpart to that, so they do the same as for one machine.
"""

import contextlib
import statistics

from support.machines import fleet, until

from . import hcom, jetstream, redis_streams
from .measures import ask_once, home, paced, peer, stream_rate
from .timing import TEXT, milliseconds, quantiles

HEADER = "Measure", "comms", "Redis Streams, syncing", "JetStream, not syncing", "hcom"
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


async def _ask_figures(box, ours):
    async with (
        redis_streams.connected(box) as (address, client),
        jetstream.connected(box) as (url, engine),
    ):
        await peer(box, "echo", address, program=redis_streams.__file__)
        await peer(box, "echo", url, program=jetstream.__file__)
        askers = ours, redis_streams.asker(client, TEXT), await jetstream.asker(engine, TEXT)
        samples = {asker: [] for asker in askers}
        for asker in askers:
            await paced(asker, 10)
        for _ in range(2 * _TURNS):
            for asker in askers:
                samples[asker] += await paced(asker, 25)
    return [_time(times) for times in samples.values()]


def _time(samples):
    median, p99 = quantiles(samples)
    return f"{milliseconds(median)} (p99 {milliseconds(p99)})"


async def _stream_figures(box, send, sink, count, settle):
    """`settle` waits until comms has nothing left to do, which would slow the others down."""
    async with (
        redis_streams.connected(box) as (address, client),
        jetstream.connected(box) as (url, engine),
    ):
        redis_sink = await peer(box, "sink", address, count, program=redis_streams.__file__)
        engine_sink = await peer(box, "sink", url, count, program=jetstream.__file__)
        streams = (
            (send, sink),
            (lambda: client.xadd("sink", {"text": TEXT}), redis_sink),
            (lambda: engine.publish("to.sink", TEXT.encode()), engine_sink),
        )
        rates = {stream: [] for stream in streams}
        for _ in range(_TURNS):
            for stream in streams:
                rates[stream].append(await stream_rate(*stream, count))
                await settle()
    return [_rate(statistics.median(each)) for each in rates.values()]


def _rate(rate):
    return f"{float(f'{rate:.3g}'):,.0f} a second"


async def ask():
    async with home() as (box, me):
        await peer(box, "echo")
        figures = await _ask_figures(box, lambda: ask_once(me))
        yield "Ask and reply", *figures, _time(hcom.ask_times(box, 40))


async def stream(count=8_000):
    async with home() as (box, me):
        sink = await peer(box, "sink", count)
        figures = await _stream_figures(box, lambda: me.send("sink", TEXT), sink, count, me.inspect)
        yield "Stream", *figures, _rate(hcom.stream_rate(box, 100))


async def remote_ask():
    async with _two_machines() as (here, me, there):
        await peer(there, "echo")
        await here.sees("echo@there")
        figures = await _ask_figures(here, lambda: ask_once(me, "echo@there"))
        yield "Ask and reply, through a relay", *figures, ""


async def remote_stream(count=3_000):
    async with _two_machines() as (here, me, there):

        async def all_admitted():
            return not any(each.waiting for each in await me.peers())

        async def settle():
            await until(all_admitted)
            for each in (here, there):
                with each.client() as client:
                    client.call("inspect")

        sink = await peer(there, "sink", count)
        await here.sees("sink@there")
        await me.pair("sink@there")
        figures = await _stream_figures(
            here, lambda: me.send("sink@there", TEXT), sink, count, settle
        )
        yield "Stream, through a relay", *figures, ""


ALL = [ask, stream, remote_ask, remote_stream]
