"""The asyncio connection to the broker: calls as awaitables, over a socket that mends itself."""

import asyncio
from collections.abc import Callable
from typing import Any, cast

from comms import launch
from comms.calls import QUIET_SECONDS, Call, Calls
from comms.errors import CommsError
from comms.home import Home


class Link(asyncio.Protocol):
    def __init__(self, hello: dict[str, Any], home: Home) -> None:
        self.calls = Calls(home, hello)
        self._loop = asyncio.get_running_loop()
        self._waiters: dict[Call, tuple[asyncio.Future[None], Callable[[Call], None] | None]] = {}
        self._transport: asyncio.Transport | None = None
        self._ended: asyncio.Future[CommsError | None] = self._loop.create_future()
        self._heard = self._flush_due = False
        self._keeper = self._loop.create_task(self._keep_connected())

    async def call(self, op: str, **args: Any) -> dict[str, Any]:
        return (await self.wait(self.begin(op, args))).result()

    def begin(self, op: str, args: dict[str, Any]) -> Call:
        """Start a call. All that start in one loop turn go out in one write."""
        call = self.calls.begin(op, args)
        self._flush_soon()
        return call

    async def wait(self, call: Call, on_progress: Callable[[Call], None] | None = None) -> Call:
        """Wait for a call to end. Cancelling this abandons the call."""
        if not call.done:
            future = self._loop.create_future()
            self._waiters[call] = future, on_progress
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
        sock = launch.dial(home) or await asyncio.to_thread(launch.reach, home)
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

    def data_received(self, data: bytes) -> None:
        self._heard = True
        try:
            self.calls.feed(data)
        except CommsError as error:
            self._end(error)
        self._wake()

    def _end(self, cause: CommsError | None) -> None:
        if not self._ended.done():
            self._ended.set_result(cause)

    def _wake(self) -> None:
        finished, self.calls.finished = self.calls.finished, []
        for call in finished:
            future, on_progress = self._waiters.get(call, (None, None))
            if on_progress:
                on_progress(call)
            if future and call.done and not future.done():
                future.set_result(None)

    def _flush_soon(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_due = False
        if self._transport and self.calls.outgoing and not self._ended.done():
            self._transport.write(bytes(self.calls.outgoing))
            self.calls.outgoing.clear()
