"""Print the table. Arguments choose measures by name."""

import asyncio
import os
import sys

from . import measures


async def main(chosen):
    os.environ.clear()  # no scope or agent mark of the caller's may reach the sessions made here
    print("| Measure | comms | hcom | Floor |\n|---|---|---|---|")
    for measure in measures.ALL:
        if not chosen or measure.__name__ in chosen:
            async for row in measure():
                print(f"| {' | '.join(row)} |", flush=True)


asyncio.run(main(sys.argv[1:]))
