"""The broker's life: accept connections, route their calls, and leave when no longer needed."""

import contextlib
import gc
import os
import signal
import socket
import sqlite3
import sys
from collections.abc import Callable
from typing import Any

import uvloop

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.system.home import SOCKET, STORE, Home

from ..core import Core
from ..ops import dispatch
from ..sessions import pulse
from ..store.database import Store
from .connection import Connection

HELLO_SECONDS = 30.0
HOME_CHECK_SECONDS = 5.0


class Server:
    def __init__(self, core: Core) -> None:
        self._core, self._turn = core, core.turn
        self._strangers: dict[Connection, float] = {}  # no hello yet; oldest first
        self._files = {path: os.stat(path) for path in (core.home / SOCKET, core.home / STORE)}
        self._idle_since = self._turn.loop.time()
        self._turn.run(self._check)

    def opened(self, connection: Connection) -> None:
        if not _same_user(connection.transport.get_extra_info("socket")):
            return connection.refuse(CommsError("SANDBOXED", "This broker is another user's."))
        if len(self._core.connections) >= limits.CONNECTIONS:
            full = f"The broker has reached its limit of {limits.CONNECTIONS:,} connections."
            next(iter(self._strangers), connection).refuse(CommsError("BROKER_BUSY", full))
        if not connection.closing:
            self._core.connections.add(connection)
            self._strangers[connection] = self._turn.loop.time()

    def received(self, connection: Connection, frame: dict[str, Any]) -> None:
        dispatch(self._core, connection, frame)
        if self._strangers and connection.client:
            self._strangers.pop(connection, None)

    def closed(self, connection: Connection) -> None:
        self._strangers.pop(connection, None)
        self._idle_since = self._turn.loop.time()
        self._core.disconnect(connection)

    def _check(self) -> None:
        now = self._turn.loop.time()
        for connection, since in list(self._strangers.items()):
            if now - since > HELLO_SECONDS:
                connection.refuse(CommsError("PROTOCOL", "No hello came in time."))
        try:
            reachable = all(os.path.samestat(was, os.stat(p)) for p, was in self._files.items())
        except OSError:
            reachable = False
        patience = self._core.config.lenient().idle_seconds
        if not reachable or (not self._core.connections and now - self._idle_since >= patience):
            self._turn.stop()
        self._turn.later(min(HOME_CHECK_SECONDS, patience), self._check)


def _same_user(sock: socket.socket) -> bool:
    if sys.platform != "linux":
        return True  # the folder's mode is the only guard
    credentials = sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.getuid()


async def serve(home: Home, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    with contextlib.closing(Store(home / STORE)) as store:
        try:
            core = Core(home, store)
            store.commit()
        except sqlite3.Error as error:
            raise store.explain(error) from None
        except KeyError:
            cause = f"{store.path} is damaged: it names a session that it does not hold."
            raise CommsError("STORE_DAMAGED", cause) from None
        turn, server = core.turn, Server(core)
        turn.loop.add_signal_handler(signal.SIGTERM, turn.run, turn.stop)
        async with pulse.listening(core):
            accepting = await turn.loop.create_unix_server(
                lambda: Connection(turn, server), sock=listener, backlog=limits.CONNECTIONS
            )
            gc.freeze()
            gc.enable()
            on_ready()
            await turn.stopped.wait()
            accepting.close()


def run(home: Home, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    uvloop.new_event_loop().run_until_complete(serve(home, listener, on_ready))
