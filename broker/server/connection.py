"""One client's socket and its calls.

A connection gets a bounded share of each cycle, and is not read while it has answers that it does
not take. So a client that floods or never reads only slows itself.
"""

from __future__ import annotations

import asyncio
import select
from collections.abc import Callable, Iterator
from typing import Any, Protocol, cast

from comms.protocol import limits, wire
from comms.protocol.errors import CommsError

from ..store import undo
from ..store.undo import UndoableDict
from .cycle import Action, Cycle
from .session import Session

# A connection's share of one cycle.
_FRAMES, _BYTES = 256, 1 << 20


class Call:
    """A request. Its handler returns the result, or parks the call and answers it later.

    A handler that raises has changed nothing. To refuse and keep its changes, it calls `fail`.
    """

    __slots__ = ("connection", "human", "if_unsaved", "n")

    def __init__(self, connection: Connection, n: int, human: bool = False) -> None:
        self.connection, self.n, self.human = connection, n, human
        # A handler that can be of use on a full disk leaves here what to do in its place.
        self.if_unsaved: Action | None = None

    @property
    def session(self) -> Session:
        if session := self.connection.session:
            return session
        if self.connection.unsaved:
            cause = "This session is new, and the store cannot be written."
            raise CommsError("STORE_FAILED", cause)
        raise CommsError("NO_SESSION", "There is no session to act as: this is not a terminal.")

    def require_human(self, to_do: str) -> None:
        if not self.human:
            raise CommsError("HUMAN_REQUIRED", f"Only a person can {to_do}.")

    def run(self, handler: Action, *args: Any) -> None:
        """Let a handler answer this call. If it raises, only this call fails."""
        self.connection.cycle.perform(self, handler, args)

    def park(self, on_drop: Callable[[], object] | None = None) -> None:
        """Keep the call open. `on_drop` runs if the client abandons it or goes away."""
        parked = self.connection.parked
        if len(parked) >= limits.OPEN_CALLS and self.n not in parked:
            cause = f"This connection has reached the limit of {limits.OPEN_CALLS:,} open calls."
            raise CommsError("BROKER_BUSY", cause)
        parked[self.n] = self, on_drop

    @property
    def is_parked(self) -> bool:
        parked = self.connection.parked.get(self.n)
        return parked is not None and parked[0] is self

    def progress(self, **fields: object) -> None:
        self.connection.say({"n": self.n, "progress": fields})

    def reply(self, result: object) -> None:
        self._end({"n": self.n, "ok": result})

    def fail(self, error: CommsError) -> None:
        self._end({"n": self.n, "error": error})
        if self.n == 0:  # a refused hello, or a fault of the whole connection
            undo.assign(self.connection, "closing", True)

    def _end(self, frame: dict[str, Any]) -> None:
        if self.n in self.connection.parked:
            del self.connection.parked[self.n]
        self.connection.say(frame)


class Owner(Protocol):
    def opened(self, connection: Connection) -> None: ...
    def received(self, connection: Connection, frame: dict[str, Any]) -> None: ...
    def closed(self, connection: Connection) -> None: ...


class Connection(asyncio.Protocol):
    def __init__(self, cycle: Cycle, owner: Owner) -> None:
        self.cycle, self._owner = cycle, owner
        self.parked: UndoableDict[int, tuple[Call, Callable[[], object] | None]] = UndoableDict()
        self.closing = False
        # From its hello:
        self.client: str | None = None
        self.session: Session | None = None
        self.unsaved = False  # it has no session because the store could not take a new one
        self.process: str | None = None
        self.marked = False
        self.via = self.scope = ""
        self._at_end: UndoableDict[Callable[[], object], None] = UndoableDict()
        self._decoder = wire.Decoder(limits.FRAME_BYTES)
        self._backlog: Iterator[dict[str, Any]] | None = None
        self._unsaid: list[bytes] = []
        self._unsaid_bytes = 0
        self._congested = self._ended = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.cycle.run(self._owner.opened, self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._backlog = None
        self.cycle.run(self.end)

    def data_received(self, data: bytes) -> None:
        self._backlog = self._decoder.feed(data)
        self._work()
        if self._backlog:
            self.transport.pause_reading()

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._continue_soon()

    def say(self, frame: dict[str, Any]) -> None:
        """The frame is written once this cycle has committed."""
        packed = wire.pack(frame)
        self._unsaid.append(packed)
        undo.log.append((self._unsaid.pop,))
        self._unsaid_bytes += len(packed)
        self.cycle.outlets[self] = None

    def flush(self) -> None:
        if not self.transport.is_closing():
            if self._unsaid:
                self.transport.write(b"".join(self._unsaid))
            if self.closing:
                self.transport.close()
        self._unsaid, self._unsaid_bytes = [], 0

    def drop(self, n: int) -> None:
        """Take a parked call out of whatever it waits for, with no answer."""
        if n in self.parked:
            _, on_drop = self.parked.pop(n)
            if on_drop:
                on_drop()

    def at_end(self, cleanup: Callable[[], object]) -> None:
        self._at_end[cleanup] = None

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
        if self._ended:
            return
        undo.assign(self, "_ended", True)
        undo.assign(self, "closing", True)
        self.cycle.outlets[self] = None
        for n in list(self.parked):
            self.drop(n)
        for cleanup in self._at_end:
            cleanup()
        self._owner.closed(self)

    def _work(self) -> None:
        """Hand on this cycle's share of the frames that have come."""
        try:
            for _ in range(_FRAMES):
                if self._congested or self._unsaid_bytes > _BYTES:
                    break
                frame = next(self._backlog, None) if self._backlog else None
                if frame is None or self.closing:
                    self._backlog = None
                    return
                self._owner.received(self, frame)
        except CommsError as error:
            self._backlog = None
            return self.cycle.run(self.refuse, error)
        self._continue_soon()

    def _continue_soon(self) -> None:
        if self._backlog and not self._congested:
            self.cycle.loop.call_soon(self._continue)

    def _continue(self) -> None:
        if self._backlog:
            self._work()
            if not self._backlog and not self.transport.is_closing():
                self.transport.resume_reading()
