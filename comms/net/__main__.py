"""`python -m comms.net HOME LINK`: a link, as the broker starts it. LINK: `relay`, or a machine."""

import asyncio
import contextlib
import functools
import gc
import os
import sys
import time

import uvloop

from comms.client import launch
from comms.net import files, program
from comms.protocol.errors import CommsError
from comms.protocol.operations.net import RELAY
from comms.system.home import Home

_REVIVE_SECONDS = 1.0


def carry(home: Home, name: str) -> bool:
    """Carry until the broker says stop, or dies. True if it died."""
    program.require_libraries()
    from comms.net import keys, link

    own = keys.load(home)
    try:
        if name == RELAY:
            from comms.net import jetstream, relay, server

            if settings := relay.load(home):
                gc.freeze()
                carrier = functools.partial(jetstream.carry, settings=settings)
                uvloop.run(link.Link(home, own, name).run(carrier))
            if settings and settings.listen:
                server.Server(home, own.id).stop()
        else:
            from comms.net import pipe

            asyncio.run(link.Link(home, own, name).run(pipe.carry))
    except link.BrokerGone:
        return True
    return False


def revive(home: Home, name: str) -> None:
    """Other machines count on this broker, and no client here may be left to start it."""
    time.sleep(_REVIVE_SECONDS)
    if os.path.exists(home / files.KEY):
        launch.reach(home).close()


def main() -> int:
    home, name = Home(sys.argv[1]), sys.argv[2]
    try:
        if carry(home, name):
            with contextlib.suppress(CommsError):
                revive(home, name)
    except CommsError as error:
        print(error)  # for the broker, which shows it as the link's problem
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
