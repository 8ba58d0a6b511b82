"""The set of connections: who is let in, and who is dropped for saying nothing."""

import os
import socket
import sys
from typing import Any

from comms.protocol import limits
from comms.protocol.errors import CommsError

from ..store.undo import UndoableDict
from .connection import Connection
from .cycle import Cycle
from .events import Event
from .router import Router

HELLO_SECONDS = 30.0


class Listener:
    def __init__(self, cycle: Cycle, router: Router) -> None:
        self._cycle, self._router = cycle, router
        self.connections: UndoableDict[Connection, float] = UndoableDict()  # and when each opened
        self.ended: Event[Connection] = Event(cycle)
        self.last_ended_at = cycle.loop.time()

    def connection(self) -> Connection:
        return Connection(self._cycle, self)

    def opened(self, connection: Connection) -> None:
        if not _same_user(connection.transport.get_extra_info("socket")):
            return connection.refuse(CommsError("SANDBOXED", "This broker is another user's."))
        if len(self.connections) >= limits.CONNECTIONS:
            full = f"The broker has reached its limit of {limits.CONNECTIONS:,} connections."
            oldest_silent = next((other for other in self.connections if not other.client), None)
            (oldest_silent or connection).refuse(CommsError("BROKER_BUSY", full))
        if not connection.closing:
            self.connections[connection] = self._cycle.loop.time()

    def received(self, connection: Connection, frame: dict[str, Any]) -> None:
        self._router.dispatch(connection, frame)

    def closed(self, connection: Connection) -> None:
        self.connections.pop(connection, None)
        self.last_ended_at = self._cycle.loop.time()
        self.ended.emit(connection)

    def drop_silent(self) -> None:
        now = self._cycle.loop.time()
        for connection, since in list(self.connections.items()):
            if not connection.client and now - since > HELLO_SECONDS:
                connection.refuse(CommsError("PROTOCOL", "No hello came in time."))


def _same_user(sock: socket.socket) -> bool:
    if sys.platform != "linux":
        return True  # the folder's mode is the only guard
    credentials = sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.getuid()
