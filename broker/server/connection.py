"""One client's socket and its calls. A client that floods or never reads only slows itself."""

from __future__ import annotations

import asyncio
import select
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Protocol, cast

from comms.protocol import limits, wire
from comms.protocol.errors import CommsError

from .turn import Turn

if TYPE_CHECKING:
    from ..sessions.directory import Session

# A connection's share of one turn.
_FRAMES, _BYTES = 256, 1 << 20


class Call:
    """A request. Its handler returns the result, or parks the call and answers it later."""

    __slots__ = ("connection", "human", "n", "on_drop")

    def __init__(self, connection: Connection, n: int) -> None:
        self.connection, self.n = connection, n
        self.human = False
        self.on_drop: Callable[[], None] | None = None

    @property
    def session(self) -> Session:
        if session := self.connection.session:
            return session
        raise CommsError("NO_SESSION", "There is no session to act as: this is not a terminal.")

    def require_human(self, to_do: str) -> None:
        if not self.human:
            raise CommsError("HUMAN_REQUIRED", f"Only a person can {to_do}.")

    def run(self, handler: Callable[..., object], *args: Any) -> None:
        self.connection.turn.calls.append(self)
        try:
            if (result := handler(*args)) is not None:
                self.reply(result)
        except CommsError as error:
            self.fail(error)

    def park(self, on_drop: Callable[[], None]) -> None:
        """`on_drop` runs if the client abandons the call or goes away."""
        self.on_drop = on_drop
        self.connection.parked[self.n] = self

    def drop(self) -> None:
        """Take a parked call out of whatever it waits for."""
        if self.connection.parked.pop(self.n, None) and self.on_drop:
            self.on_drop()

    def progress(self, **fields: object) -> None:
        self.connection.say({"n": self.n, "progress": fields})

    def reply(self, result: object) -> None:
        self.connection.parked.pop(self.n, None)
        self.connection.say({"n": self.n, "ok": result})

    def fail(self, error: CommsError) -> None:
        self.connection.parked.pop(self.n, None)
        self.connection.say({"n": self.n, "error": error})
        if self.n == 0:  # a refused hello, or a fault of the whole connection
            self.connection.closing = True


class Owner(Protocol):
    def opened(self, connection: Connection) -> None: ...
    def received(self, connection: Connection, frame: dict[str, Any]) -> None: ...
    def closed(self, connection: Connection) -> None: ...


class Connection(asyncio.Protocol):
    def __init__(self, turn: Turn, owner: Owner) -> None:
        self.turn, self._owner = turn, owner
        self.parked: dict[int, Call] = {}
        self.closing = False
        # From its hello:
        self.client: str | None = None
        self.session: Session | None = None
        self.process: str | None = None
        self.marked = False
        self.via = self.scope = ""
        self.overtaken: dict[str, frozenset[str]] = {}
        self.cleanups: list[Callable[[], None]] = []
        self._decoder = wire.Decoder(limits.FRAME_BYTES)
        self._backlog: Iterator[dict[str, Any]] | None = None
        self._unsaid: list[bytes] = []
        self._unsaid_bytes = 0
        self._congested = self._ended = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.turn.run(self._owner.opened, self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.turn.run(self.end)

    def data_received(self, data: bytes) -> None:
        self._backlog = self._decoder.feed(data)
        self.turn.run(self._work)
        if self._backlog:
            self.transport.pause_reading()

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._continue_soon()

    def say(self, frame: dict[str, Any]) -> None:
        self._unsaid.append(packed := wire.pack(frame))
        self._unsaid_bytes += len(packed)
        self.turn.speakers[self] = None

    def unsay(self) -> None:
        self._unsaid, self._unsaid_bytes = [], 0

    def speak(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(b"".join(self._unsaid))
            if self.closing:
                self.transport.close()
        self.unsay()

    def has_hung_up(self) -> bool:
        """Whether the client has gone, though what it wrote may not all be read yet."""
        if self.transport.is_closing():
            return True
        poller = select.poll()
        poller.register(self.transport.get_extra_info("socket"), select.POLLIN)
        return any(events & select.POLLHUP for _, events in poller.poll(0))

    def refuse(self, error: CommsError) -> None:
        """Say why, and hang up."""
        Call(self, 0).fail(error)
        self.end()

    def end(self) -> None:
        """Give up everything that this connection holds."""
        if not self._ended:
            self._ended = self.closing = True
            self.turn.speakers[self] = None
            self._owner.closed(self)

    def _work(self) -> None:
        try:
            for _ in range(_FRAMES):
                if self._congested or self._unsaid_bytes > _BYTES:
                    break
                if (
                    self.closing
                    or not self._backlog
                    or (frame := next(self._backlog, None)) is None
                ):
                    self._backlog = None
                    return
                self._owner.received(self, frame)
        except CommsError as error:
            self._backlog = None
            return self.refuse(error)
        self._continue_soon()

    def _continue_soon(self) -> None:
        if self._backlog and not self._congested:
            self.turn.later(0, self._continue)

    def _continue(self) -> None:
        if self._backlog:
            self._work()
            if not self._backlog and not self.transport.is_closing():
                self.transport.resume_reading()
