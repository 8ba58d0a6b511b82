"""Starting a turn in an idle host: for mail, or to remind its model of an ask."""

import asyncio
import logging

from comms.client.session import Session
from comms.hosts.dialect import Dialect
from comms.hosts.mcp.listing import Listing
from comms.hosts.mcp.notices import Notices
from comms.protocol.errors import CommsError


class Waker:
    session: Session

    def __init__(
        self, by_request: bool, dialect: Dialect, native: str, notices: Notices, listing: Listing
    ) -> None:
        self.idle = False  # the host would start a turn now, if it were requested
        self.reminder = ""  # words that wait for the next chance
        self._by_request = by_request
        self._dialect, self._native, self._notices = dialect, native, notices
        self._listing = listing
        self._hook: asyncio.Future[str] | None = None
        self._changed = asyncio.Event()

    async def hold_hook(self) -> str:
        """Keep the waiting hook until there are words for it, or a newer one takes its place.

        It is let go during a turn too, since Esc ends one with no hook; the host keeps the wake
        until the running tool has ended.
        """
        self.dismiss_hook()
        hook = self._hook = asyncio.Future[str]()
        self.look()
        try:
            return await hook
        finally:
            hook.cancel()

    def dismiss_hook(self) -> None:
        if self._hook and not self._hook.done():
            self._hook.set_result("")

    def look(self) -> None:
        """There may now be something to say, or a way to say it."""
        self._changed.set()

    async def run(self) -> None:
        await self._listing.wait()  # mail may have waited for a session that is resumed
        while await self._changed.wait():
            self._changed.clear()
            try:
                await self._wake()
            except CommsError as error:
                logging.getLogger("comms").warning("No wake, so the mail waits: %s", error)

    async def _wake(self) -> None:
        state = (await self.session.status()).session
        assert state
        hook = self._hook if self._hook and not self._hook.done() else None
        if not (hook or (self._by_request and self.idle)):
            return
        words = self.reminder or self._notices.wake(state)
        self.reminder = ""
        if words and hook:
            hook.set_result(words)
        elif words:
            await self._request(words)

    async def _request(self, words: str) -> None:
        # Before the request, since a quick turn can have ended by the time that it returns.
        self.idle = False
        try:
            await asyncio.to_thread(self._dialect.start_turn, self._native, words)
        except CommsError:
            self.idle = True
            raise
