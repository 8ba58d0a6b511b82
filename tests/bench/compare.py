"""Today's code beside an earlier revision's, in turns: `make bench ARGS="--against REVISION"`.

Each sample runs in a Python of its own, which has that revision as comms.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from support.python import python_with
from support.released import copy_of, copy_of_today

from . import measures
from .timing import TEXT, process_time

_TURNS = 7
_MEASURES = {
    "ask": "Ask and reply, ms",
    "stream": "Stream, ms for 1,000 messages",
    "warm": "`comms send`, warm, ms",
    "cold": "`comms send`, no broker running, ms",
}


def compare(revision):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sources = copy_of(revision, folder / "then"), copy_of_today(folder / "now")
        assert sources[0], f"there is no revision {revision}"
        pythons = [python_with(source / "python", source=source) for source in sources]
        samples = {python: [] for python in pythons}
        for _ in range(_TURNS):
            for python in pythons:
                printed = subprocess.check_output([python, "-m", "bench.compare"])
                samples[python].append(json.loads(printed))
    print(f"| Measure | {revision} | Today | Ratio |\n|---|---|---|---|")
    for key, title in _MEASURES.items():
        then, now = (statistics.median(s[key] for s in samples[python]) for python in pythons)
        print(f"| {title} | {then * 1e3:.2f} | {now * 1e3:.2f} | {now / then:.2f} |")


async def _sample(count=10_000):
    command = Path(sys.executable).with_name("comms"), "send", "me", TEXT
    session = {"COMMS_SESSION": "shell"}
    async with measures.home() as (box, me):
        await measures.peer(box, "echo")
        asks = await measures.paced(lambda: measures.ask_once(me), 120)
        sink = await measures.peer(box, "sink", count)
        rate = await measures.stream_rate(lambda: me.send("sink", TEXT), sink, count)
        await me.inspect()  # the indexer must not slow the commands down
        warm = [process_time(box, *command, env=session) for _ in range(40)]
    async with measures.home() as (box, me):
        await me.link.close()
        cold = []
        for _ in range(8):
            box.run(None, "broker", "stop")
            cold.append(process_time(box, *command, env=session))
    medians = {"ask": asks, "warm": warm, "cold": cold}
    return {"stream": 1_000 / rate} | {key: statistics.median(v) for key, v in medians.items()}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(_sample())))
