"""The broker's life: assemble it, accept connections, and leave when it is no longer needed."""

import contextlib
import gc
import os
import signal
import socket
import sqlite3
from collections.abc import Callable

import uvloop

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.system.home import SOCKET, STORE, Home

from .assembly import Broker
from .sessions import pulse
from .store import undo
from .store.database import Store

HOME_CHECK_SECONDS = 5.0


def run(home: Home, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    uvloop.new_event_loop().run_until_complete(_serve(home, listener, on_ready))


async def _serve(home: Home, sock: socket.socket, on_ready: Callable[[], None]) -> None:
    home.check_restored()
    with contextlib.closing(Store(home / STORE)) as store:
        broker = _assemble(home, store)
        cycle = broker.cycle
        _check(broker, os.stat(home / SOCKET))
        cycle.loop.add_signal_handler(signal.SIGTERM, cycle.run, cycle.stop)
        async with pulse.listening(cycle, broker.directory):
            accepting = await cycle.loop.create_unix_server(
                broker.listener.connection, sock=sock, backlog=limits.CONNECTIONS
            )
            gc.freeze()
            # A cycle keeps what it makes until its commit, so early collections find nothing.
            gc.set_threshold(20_000)
            gc.enable()
            on_ready()
            await cycle.stopped.wait()
            accepting.close()


def _assemble(home: Home, store: Store) -> Broker:
    try:
        broker = Broker(home, store)
        store.commit()
    except sqlite3.Error as error:
        raise store.explain(error) from None
    except KeyError:
        cause = f"{store.path} is damaged: it names a session that it does not hold."
        raise CommsError("STORE_DAMAGED", cause) from None
    undo.commit()
    return broker


def _check(broker: Broker, bound: os.stat_result) -> None:
    """Leave if the socket or the store is gone, or if this broker is long idle."""
    cycle, listener = broker.cycle, broker.listener
    try:
        reachable = os.path.samestat(bound, os.stat(broker.home / SOCKET))
    except OSError:
        reachable = False
    patience = broker.config.lenient().idle_seconds
    idle = not listener.connections and cycle.loop.time() - listener.last_ended_at >= patience
    if idle or not reachable or not broker.store.is_in_place():
        cycle.run(cycle.stop)
    cycle.run(listener.drop_silent)
    cycle.loop.call_later(min(HOME_CHECK_SECONDS, patience), _check, broker, bound)
