"""`python -m comms.net HOME LINK`: a link, as the broker starts it. LINK: `relay`, or a machine.

The modules that need the `net` extra are imported late, so that its absence can be reported.
"""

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
from comms.net.twins import Holder
from comms.protocol.errors import CommsError
from comms.protocol.operations.net import RELAY
from comms.system.home import Home

_REVIVE_SECONDS = 1.0


def carry_over_pipe(home: Home, machine: str) -> None:
    from comms.net import keys, link, pipe

    try:
        carried = link.MachineLink(home, keys.load(home), machine, Holder.new(home))
        asyncio.run(carried.run(pipe.carry))
    except link.BrokerGone:
        revive(home)


def carry_over_relay(home: Home) -> None:
    from comms.net import jetstream, keys, link, relay
    from comms.net.server import Server

    own = keys.load(home)
    settings = relay.load(home)
    if not settings:
        return
    server = Server(home, own.id) if settings.listen else None
    carrier = functools.partial(jetstream.carry, settings=settings, server=server)
    gc.freeze()
    try:
        uvloop.run(link.MachineLink(home, own, RELAY, Holder.new(home)).run(carrier))
    except link.BrokerGone:
        if revive(home):
            return  # the new broker's link takes the server over
    if server:
        server.stop()


def revive(home: Home) -> bool:
    """Other machines count on this broker, and no client here may be left to start it.

    False if the home has been deleted.
    """
    time.sleep(_REVIVE_SECONDS)
    if not os.path.exists(home / files.KEY):
        return False
    with contextlib.suppress(CommsError):
        launch.reach(home).close()
    return True


def main() -> int:
    home, name = Home(sys.argv[1]), sys.argv[2]
    try:
        program.require_libraries()
        if files.own_id(home) is None:
            fix = "Restore it from a backup, or pair the machines again."
            raise CommsError("NET_FAILED", f"This machine's key, {home / files.KEY}, is gone.", fix)
        if name == RELAY:
            carry_over_relay(home)
        else:
            carry_over_pipe(home, name)
    except CommsError as error:
        print(error)  # for the broker, which shows it as the link's problem
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
