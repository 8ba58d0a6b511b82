"""The asyncio connection to the broker: calls as awaitables, over a socket that mends itself."""

import asyncio
import mmap
import socket
from collections.abc import Callable
from typing import Any, cast

from comms.client import launch
from comms.client.calls import QUIET_SECONDS, Call, Calls
from comms.protocol.errors import CommsError
from comms.system.home import Home

OnProgress = Callable[[Call], None]

# Calls that go out in one write. The broker works on these while the next are being made.
_BURST = 32


class Link(asyncio.BufferedProtocol):
    def __init__(self, hello: dict[str, Any], home: Home) -> None:
        self.calls = Calls(home, hello)
        self._loop = asyncio.get_running_loop()
        self._waiters: dict[Call, tuple[asyncio.Future[None], OnProgress | None, bool]] = {}
        # A plain Protocol would map and unmap a fresh buffer for every read.
        self._buffer = memoryview(mmap.mmap(-1, 1 << 18, mmap.MAP_PRIVATE))
        self._unsent = 0
        self._transport: asyncio.Transport | None = None
        self._ended: asyncio.Future[CommsError | None] = self._loop.create_future()
        self._heard = self._flush_due = False
        self._keeper = self._loop.create_task(self._keep_connected())

    async def call(self, op: str, **args: Any) -> dict[str, Any]:
        return (await self.wait(self.begin(op, args))).result()

    def begin(self, op: str, args: dict[str, Any]) -> Call:
        """Start a call. A lone message goes out at once; the rest of a loop turn's go together."""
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
        """Wait for a call to end, or with `or_card` to need one. Cancelling this abandons it."""
        if not (call.done or (or_card and call.card)):
            future = self._loop.create_future()
            self._waiters[call] = future, on_progress, or_card
            try:
                await future
            except asyncio.CancelledError:
                self.abandon(call)
                raise
            finally:
                del self._waiters[call]
        return call

    def abandon(self, call: Call) -> None:
        if not self.calls.fatal:
            self.calls.abandon(call)
            self._flush_soon()

    async def close(self) -> None:
        self.calls.close(CommsError("INTERRUPTED", "The session is closed.", "Connect again."))
        self._wake()
        self._keeper.cancel()
        await asyncio.wait([self._keeper])

    async def _keep_connected(self) -> None:
        while not self.calls.fatal:
            try:
                cause = await self._converse()
            except CommsError as error:
                cause = error
            delay = self.calls.lost(cause)
            self._wake()
            await asyncio.sleep(delay)

    async def _converse(self) -> CommsError | None:
        home = self.calls.home
        bare = launch.dial(home) or await asyncio.to_thread(launch.reach, home)
        sock = socket.socket(fileno=bare.detach())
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
            self._transport = None
            transport.abort()
            await asyncio.sleep(0)  # lets the transport close its socket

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
        self._wake()

    def _end(self, cause: CommsError | None) -> None:
        if not self._ended.done():
            self._ended.set_result(cause)

    def _wake(self) -> None:
        finished, self.calls.finished = self.calls.finished, []
        for call in finished:
            future, on_progress, or_card = self._waiters.get(call, (None, None, False))
            if on_progress:
                on_progress(call)
            if future and (call.done or (or_card and call.card)) and not future.done():
                future.set_result(None)

    def _flush_soon(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_due, self._unsent = False, 0
        if self._transport and self.calls.outgoing and not self._ended.done():
            self._transport.write(bytes(self.calls.outgoing))
            self.calls.outgoing.clear()
