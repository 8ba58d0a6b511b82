"""The blocking client, for one-shot commands and hooks: it imports next to nothing."""

from __future__ import annotations

import select
import time

from comms.client import launch
from comms.client.calls import QUIET_SECONDS, Call, Calls
from comms.protocol.errors import CommsError
from comms.system.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any, TypeVar

    from comms.protocol.operations import Operation
    from comms.protocol.operations.sessions import Hello
    from comms.protocol.records import Record

    R = TypeVar("R", bound=Record)


class Client:
    """It connects with its first call, and again whenever it must.

    With `start=False` it never starts a broker, and fails at once where there is none.
    """

    def __init__(
        self, hello: Hello | dict[str, Any], home: Home | None = None, start: bool = True
    ) -> None:
        self.calls = Calls(home or Home(), hello)
        self.sock: socket | None = None
        self._start = start
        self._heard = 0.0

    def request(self, operation: Operation[R]) -> R:
        return operation.read(self.wait(self.calls.start(operation)))

    def call(self, op: str, **args: Any) -> dict[str, Any]:
        """As `request`, for an operation given by its name on the wire."""
        return self.wait(self.calls.begin(op, args))

    def wait(self, call: Call) -> dict[str, Any]:
        while not call.done:
            self.pump()
        return call.result()

    def pump(self, seconds: float = QUIET_SECONDS) -> None:
        """Send and receive until something has moved, for at most `seconds` once connected."""
        self.calls.finished.clear()
        try:
            self._exchange(self.sock or self._connect(), seconds)
        except (OSError, CommsError) as error:
            self.close()
            delay = self.calls.lost(error if isinstance(error, CommsError) else None)
            if self.calls.open:
                time.sleep(delay)

    def close(self) -> None:
        if self.sock:
            self.sock.close()
            self.sock = None

    def _connect(self) -> socket:
        home = self.calls.home
        self.sock = launch.reach(home) if self._start else launch.dial(home)
        if not self.sock:
            self.calls.close(CommsError("BROKER_UNREACHABLE", "No broker is running."))
            raise ConnectionError
        self.calls.connected()
        self._heard = time.monotonic()
        return self.sock

    def _launch(self) -> None:
        while self.calls.to_launch:
            from comms.client import supervisors

            supervisors.launch(self.calls.home, *self.calls.to_launch.pop(0))

    def _exchange(self, sock: socket, seconds: float) -> None:
        outgoing = self.calls.outgoing
        readable, writable, _ = select.select([sock], [sock] if outgoing else [], [], seconds)
        if readable:
            if not (data := sock.recv(1 << 18)):
                raise ConnectionError
            self._heard = time.monotonic()
            self.calls.feed(data)
            self._launch()
        elif writable:
            try:
                del outgoing[: sock.send(outgoing)]
            except BrokenPipeError:
                outgoing.clear()  # the broker may have said why; the next read tells
        elif time.monotonic() - self._heard >= QUIET_SECONDS:
            self._heard = time.monotonic()
            self.calls.quiet()
