"""The asyncio connection to the broker: calls as awaitables, over a socket that mends itself.

One task, the keeper, connects and reconnects. Whoever awaits a call is woken when it ends. No
failure may leave them asleep: a callback's error is raised in the task that gave the callback,
and if the keeper ends for any reason, every call fails.
"""

import asyncio
import contextlib
import mmap
import os
import socket
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from comms.client import launch
from comms.client.calls import QUIET_SECONDS, Call, Calls
from comms.protocol.errors import CommsError
from comms.protocol.operations import Operation
from comms.protocol.operations.sessions import Hello
from comms.protocol.records import Record
from comms.system.home import Home

OnProgress = Callable[[Call], None]
R = TypeVar("R", bound=Record)

# Calls that go out in one write. The broker works on these while the next are being made.
_BURST = 32


@dataclass(slots=True)
class _Waiter:
    woken: asyncio.Future[None]
    on_progress: OnProgress | None
    or_card: bool
    failure: BaseException | None = None

    def wake(self) -> None:
        if not self.woken.done():
            self.woken.set_result(None)


class Link(asyncio.BufferedProtocol):
    def __init__(self, hello: Hello | dict[str, Any], home: Home) -> None:
        self.calls = Calls(home, hello)
        self._loop = asyncio.get_running_loop()
        self._waiters: dict[Call, _Waiter] = {}
        # A plain Protocol would map and unmap a fresh buffer for every read.
        self._buffer = memoryview(mmap.mmap(-1, 1 << 18, mmap.MAP_PRIVATE))
        self._unsent = 0
        self._sock: socket.socket | None = None
        self._transport: asyncio.Transport | None = None
        self._ended: asyncio.Future[CommsError | None] = self._loop.create_future()
        self._heard = self._flush_due = False
        self._launching: set[asyncio.Future[None]] = set()
        self._keeper = self._loop.create_task(self._keep_connected())
        self._keeper.add_done_callback(self._keeper_ended)
        _LINKS.add(self)

    async def request(self, operation: Operation[R]) -> R:
        return operation.read((await self.wait(self.start(operation))).result())

    def start(self, operation: Operation[Any]) -> Call:
        """Start a request, to `wait` for later."""
        return self.begin(operation.op, operation.dump())

    def tell(self, operation: Operation[Any]) -> None:
        """Start a request whose answer is of no use. It goes out before any later one."""
        if not self.calls.fatal:
            self.start(operation)

    async def call(self, op: str, **args: Any) -> dict[str, Any]:
        """As `request`, for an operation given by its name on the wire."""
        return (await self.wait(self.begin(op, args))).result()

    def begin(self, op: str, args: dict[str, Any]) -> Call:
        """Start a call. A lone message goes out at once; the rest of a loop pass go together."""
        call = self.calls.begin(op, args)
        self._unsent += 1
        if self._unsent >= _BURST or (op in ("send", "ask") and len(self._waiters) < 2):
            self._flush()
        else:
            self._flush_soon()
        return call

    async def wait(
        self, call: Call, on_progress: OnProgress | None = None, or_card: bool = False
    ) -> Call:
        """Wait for a call to end, or with `or_card` to need one. Any failure here abandons it."""
        if call.done or (or_card and call.card):
            return call
        waiter = self._waiters[call] = _Waiter(self._loop.create_future(), on_progress, or_card)
        try:
            await waiter.woken
            if waiter.failure:
                raise waiter.failure
        except BaseException:
            self.abandon(call)
            raise
        finally:
            del self._waiters[call]
        return call

    def fail_wait(self, call: Call, failure: BaseException) -> None:
        """Raise this in the task that waits for the call."""
        if waiter := self._waiters.get(call):
            waiter.failure = waiter.failure or failure
            waiter.wake()

    def abandon(self, call: Call) -> None:
        if not self.calls.fatal:
            self.calls.abandon(call)
            self._flush_soon()

    async def launched(self) -> None:
        """Until all that the broker has had this client launch has reported for duty."""
        if self._launching:
            await asyncio.wait(self._launching)

    async def close(self) -> None:
        self._give_up(CommsError("INTERRUPTED", "The session is closed.", "Connect again."))
        self._keeper.cancel()
        # The broker ends a revived worker whose launcher exits before its supervisor is up.
        await asyncio.wait([self._keeper, *self._launching])

    # Keeping the connection

    async def _keep_connected(self) -> None:
        while not self.calls.fatal:
            try:
                cause = await self._converse()
            except CommsError as error:
                cause = error
            except ConnectionError:
                cause = None
            if self.calls.fatal:
                return
            delay = self.calls.lost(cause)
            self._wake()
            await asyncio.sleep(delay)

    def _keeper_ended(self, keeper: asyncio.Task[None]) -> None:
        if keeper.cancelled():
            cause = "The task that kept the connection was cancelled."
            self._give_up(CommsError("INTERRUPTED", cause, "Connect again."))
        elif error := keeper.exception():
            self._give_up(_broken(error))

    def _give_up(self, cause: CommsError) -> None:
        if not self.calls.fatal:
            self.calls.close(cause)
        self._wake()

    async def _converse(self) -> CommsError | None:
        """Connect, and return once that connection has ended, with the reason if one was given."""
        home = self.calls.home
        bare = launch.dial(home) or await asyncio.to_thread(launch.reach, home)
        sock = self._sock = socket.socket(fileno=bare.detach())
        self._ended = self._loop.create_future()
        transport, _ = await self._loop.create_unix_connection(lambda: self, sock=sock)
        try:
            self.calls.connected()
            self._flush()
            while not (await asyncio.wait([self._ended], timeout=QUIET_SECONDS))[0]:
                if not self._heard:
                    self.calls.quiet()
                    self._flush()
                self._heard = False
            return self._ended.result()
        finally:
            self._sock = self._transport = None
            transport.abort()
            await asyncio.sleep(0)  # lets the transport close its socket

    def _disown(self) -> None:
        """In a forked child, whose copy of the socket would keep the session online."""
        cause = "This session belongs to the parent of this forked process."
        self.calls.fatal = CommsError("INTERRUPTED", cause, "Connect again in the child.")
        self._transport = None
        if self._sock and self._sock.fileno() >= 0:
            # Not a close: the child's objects still hold this number, and would close it again.
            with contextlib.suppress(OSError), open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), self._sock.fileno(), inheritable=False)

    # What the transport reports

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._end(None)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._heard = True
        try:
            self.calls.feed(bytes(self._buffer[:nbytes]))
        except CommsError as error:
            self._end(error)
        except Exception as error:  # a new connection would only get the same answer again
            self._give_up(_broken(error))
            self._end(None)
        self._wake()
        if self.calls.outgoing:  # answers have made room for queued calls
            self._flush_soon()
        while self.calls.to_launch:
            self._launch(*self.calls.to_launch.pop(0))

    def _launch(self, scope: str, runs: list[str]) -> None:
        from comms.client import supervisors

        done = self._loop.run_in_executor(None, supervisors.launch, self.calls.home, scope, runs)
        self._launching.add(done)
        done.add_done_callback(self._launching.discard)

    def _end(self, cause: CommsError | None) -> None:
        if not self._ended.done():
            self._ended.set_result(cause)

    def _wake(self) -> None:
        finished, self.calls.finished = self.calls.finished, []
        for call in finished:
            if not (waiter := self._waiters.get(call)):
                continue
            if waiter.on_progress and not waiter.failure:
                try:
                    waiter.on_progress(call)
                except (Exception, asyncio.CancelledError) as failure:
                    self.fail_wait(call, failure)
            if call.done or (waiter.or_card and call.card):
                waiter.wake()

    def _flush_soon(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_due, self._unsent = False, 0
        if self._transport and self.calls.outgoing and not self._ended.done():
            self._transport.write(bytes(self.calls.outgoing))
            self.calls.outgoing.clear()


def _broken(error: BaseException) -> CommsError:
    cause = f"The connection to the broker failed: {type(error).__name__}: {error}."
    failure = CommsError("INTERNAL", cause, "Connect again, and report this if it recurs.")
    failure.__cause__ = error
    return failure


def _disown_all() -> None:
    for link in _LINKS:
        link._disown()


_LINKS: weakref.WeakSet[Link] = weakref.WeakSet()
os.register_at_fork(after_in_child=_disown_all)
