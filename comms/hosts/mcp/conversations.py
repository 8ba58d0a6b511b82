"""Which conversations an MCP server serves, as its host switches between them.

Most hosts have one at a time, named by the latest hook. A host with `many_sessions` has any number,
and names one in each call. A client without hooks has one for as long as the server runs.

After /clear or /new, the old conversation is closed first, and the new one's hello says which it
follows. What it then inherits is for the broker, the config and the person to decide.
"""

import asyncio
import os
from typing import Any

from comms.hosts import events
from comms.hosts.description import Description
from comms.hosts.dialect import Dialect, Window
from comms.hosts.due import Due
from comms.hosts.events import Event, HookAnswer
from comms.hosts.mcp.any_client import ANY_CLIENT
from comms.hosts.mcp.conversation import Conversation
from comms.hosts.mcp.listing import Listing
from comms.hosts.mcp.shown import Draw
from comms.protocol.errors import CommsError
from comms.system import identity
from comms.system.home import Home


class Conversations:
    def __init__(
        self,
        home: Home,
        host: Description,
        dialect: Dialect,
        draw: Draw,
        session: str | None,
        name: str | None,
    ) -> None:
        self._home, self._host, self._dialect = home, host, dialect
        self._draw, self._name = draw, name
        self._worker = identity.worker()
        self._first = dialect.first_session()
        self._current = self._first or session or f"s-{os.urandom(4).hex()}"
        self._switched_at = 0.0
        self._cleared_from = ""  # the conversation that the current one replaced by /clear
        self._open: dict[str, Conversation] = {}  # by the host's own ID
        self._left: dict[int, str] = {}  # by window: the conversation that last ended in it
        self._changing = asyncio.Lock()
        self._complaint = ""
        self._due = Due(home, dialect.host_pid()) if dialect.hooks_when_due else None
        self.listing = Listing(dialect.tools_lag)

    async def get(self, native: str = "", event: Event | None = None) -> Conversation:
        """That conversation, or else the current one. It joins the broker at its first use."""
        async with self._changing:
            native = self._worker or native or self._current
            if native in self._open and self._open[native].session.link.calls.fatal:
                await self._close(native)
            if native not in self._open:
                self._open[native] = await self._join(native, event)
            return self._open[native]

    async def join_unannounced(self) -> None:
        """A start hook runs before this server listens, and only a waiting hook tries again."""
        if self._first and self._host.wake != "hook":
            await self.on_event(
                Event(name=events.STARTED, session=self._first, at=0, attended=False)
            )

    async def close_all(self) -> None:
        async with self._changing:
            for native in list(self._open):
                await self._close(native)

    async def on_event(self, event: Event) -> HookAnswer:
        """A failure never stops the host. Its person hears of it once."""
        if event.name == events.ENDED:
            async with self._changing:
                if (ended := self._open.get(event.session)) and ended.window:
                    self._left[ended.window] = event.session
                await self._close(event.session)
            return HookAnswer()
        if event.name == events.PROMPTED:
            await self.listing.wait()
        if not self._host.many_sessions and not await self._switch(event):
            return HookAnswer()
        try:
            conversation = await self.get(event.session, event)
            if event.name == events.WAIT:
                answer = await conversation.wait(event)
            else:
                answer = await conversation.on_event(event)
        except CommsError as error:
            if event.name == events.WAIT or self._complaint == str(error):
                return HookAnswer()
            self._complaint = str(error)
            return HookAnswer(shown=f"comms: {error}")
        self._complaint = ""
        return answer

    async def _switch(self, event: Event) -> bool:
        """Follow /clear and /resume. False for a late word from the conversation that was left."""
        async with self._changing:
            if event.session != self._current:
                if event.at < self._switched_at or event.child:
                    return False
                left, self._current = self._current, event.session
                self._cleared_from = left if event.cleared else ""
                await self._close(left)
            self._switched_at = max(self._switched_at, event.at)
            return True

    async def _close(self, native: str) -> None:
        if conversation := self._open.pop(native, None):
            await conversation.close()

    async def _join(self, native: str, event: Event | None) -> Conversation:
        receiver = not self._worker
        conversation = Conversation(
            self._host, self._dialect, native, receiver, self._draw, self.listing, self._due
        )
        hello = {**identity.surroundings(), "via": self._host.name}
        if self._worker:
            await conversation.open({**hello, "session": native, "marked": True}, self._home)
            return conversation

        hello |= {"kind": self._host.name, "agent": True, "receiver": True, "name": self._name}
        if self._host is ANY_CLIENT:
            # No `host`: it may be an editor, whose terminals do have a person at them.
            hello["session"] = native
        else:
            hello |= {"native": native, "host": self._dialect.host_pid()}
        hello["wakes"] = conversation.wakes
        if self._host.many_sessions:
            # One server for all: its own folder and environment are those of the first.
            folder = event.folder if event else ""
            window = await asyncio.to_thread(self._dialect.window_of, folder)
            conversation.window = window.pid if window else 0
            hello |= self._surroundings(folder, window)
            hello |= await self._succeed(event, window)
        if previous := (event and event.previous) or self._cleared_from:
            await self._close(previous)
            hello |= {"follows": previous, "proved": True}
        await conversation.open(hello, self._home)
        return conversation

    def _surroundings(self, folder: str, window: Window | None) -> dict[str, Any]:
        found = {"cwd": folder} if folder else {}
        if not window or not window.shared:
            return found
        if Home(window.home).path != self._home.path:
            cause = f"{self._host.title}'s shared server was started with another COMMS_HOME."
            raise CommsError("HOME_UNUSABLE", cause, window.way_out)
        return {"cwd": window.folder, **found, "scope": window.scope}

    async def _succeed(self, event: Event | None, window: Window | None) -> dict[str, Any]:
        """Close what a new conversation has replaced on its screen, or that would go on answering.

        Returns what its hello says of that.
        """
        if not (window and window.pid):
            return {}
        left = self._left.pop(window.pid, "")
        if not (event and event.blank) or event.previous:
            return {}
        there = {key: each for key, each in self._open.items() if each.window == window.pid}
        if left:
            return {"follows": left, "proved": not there and not window.shared}
        # One that is working was not left: it has started the new one beside itself.
        if not there or any(each.in_turn for each in there.values()):
            return {}
        latest = max(there, key=lambda native: there[native].spoken_to_at)
        await self._close(latest)
        return {"follows": latest, "proved": len(there) == 1 and not window.shared}
