"""Print the figures as Markdown. Arguments choose measures by name; `--against REVISION` compares.

Each module here may list measures in `ALL`, and in `ON_REQUEST` those too slow for every run. A
measure is an async generator of rows, under the module's `HEADER` if it has one.
"""

import asyncio
import importlib
import os
import pkgutil
import sys
import time

from . import compare

_HEADER = "Measure", "comms", "Compared with"


def tables():
    """Each module's header, its usual measures, and those that run only when they are named."""
    for found in pkgutil.iter_modules([os.path.dirname(__file__)]):
        if found.name != "__main__":
            names = vars(importlib.import_module(f"{__package__}.{found.name}"))
            yield names.get("HEADER", _HEADER), names.get("ALL", []), names.get("ON_REQUEST", [])


async def main(chosen):
    known = [measure.__name__ for _, usual, slow in tables() for measure in usual + slow]
    if unknown := set(chosen) - set(known):
        sys.exit(f"There is no measure {min(unknown)}. Choose from: {' '.join(known)}")
    for header, usual, slow in tables():
        measures = [each for each in usual + slow if each.__name__ in chosen] if chosen else usual
        if measures:
            print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
        for measure in measures:
            async for row in measure():
                print(f"| {' | '.join(row)} |", flush=True)


path = os.environ["PATH"]
os.environ.clear()  # no scope or agent mark of the caller's may reach the sessions made here
os.environ["PATH"] = path
if sys.argv[1:2] == ["--against"]:
    compare.compare(*sys.argv[2:])
else:
    start = time.monotonic()
    asyncio.run(main(sys.argv[1:]))
    print(f"\nThat took {time.monotonic() - start:.0f} s.", file=sys.stderr)
