"""Print the table. Arguments choose measures by name; `--against REVISION` compares instead."""

import asyncio
import os
import sys

from . import compare, measures, remote


async def main(chosen):
    print("| Measure | comms | hcom | Floor |\n|---|---|---|---|")
    for measure in measures.ALL + remote.ALL:
        if not chosen or measure.__name__ in chosen:
            async for row in measure():
                print(f"| {' | '.join(row)} |", flush=True)


os.environ.clear()  # no scope or agent mark of the caller's may reach the sessions made here
if sys.argv[1:2] == ["--against"]:
    compare.compare(*sys.argv[2:])
else:
    asyncio.run(main(sys.argv[1:]))
