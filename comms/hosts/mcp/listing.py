"""When a host's model has the tools. Some hosts would start a turn before that."""

import asyncio
import contextlib

_LISTING_SECONDS = 20  # from the server's start. A host that has not asked by then will not.


class Listing:
    def __init__(self, lag: float) -> None:
        """`lag` is the host's `tools_lag`."""
        self._lag = lag
        self._offered = asyncio.Event()
        self._deadline = asyncio.get_running_loop().time() + _LISTING_SECONDS

    def note(self) -> None:
        """The host has asked for the tools."""
        asyncio.get_running_loop().call_later(self._lag, self._offered.set)

    async def wait(self) -> None:
        if self._lag and not self._offered.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(self._deadline):
                    await self._offered.wait()
