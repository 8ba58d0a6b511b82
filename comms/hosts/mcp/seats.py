"""Which sessions an MCP server sits in, as its host switches between them.

Claude Code has one at a time, named by its latest hook. Codex has any number, and names one in
each call. Any other client has one for as long as the server runs.
"""

import asyncio
import os
from typing import Any

from comms.hosts.hooks.door import Answer
from comms.hosts.hooks.events import WAIT, WORKER, Event
from comms.hosts.mcp.seat import Seat
from comms.protocol.errors import CommsError
from comms.system import identity
from comms.system.home import Home


class Seats:
    def __init__(self, home: Home, host: str | None, session: str | None, name: str | None) -> None:
        self._home, self._host, self._name = home, host, name
        self._worker = os.environ.get(WORKER) or None
        if host == "claude":
            session = os.environ.get("CLAUDE_CODE_SESSION_ID")  # right until the first switch
        self._current = session or f"s-{os.urandom(4).hex()}"
        self._switched_at = 0.0
        self._open: dict[str, Seat] = {}
        self._changing = asyncio.Lock()
        self._complaint = ""

    async def get(self, session: str | None = None) -> Seat:
        """The seat in that session, or else the current one. It is taken at its first use."""
        async with self._changing:
            session = self._worker or session or self._current
            if session in self._open and self._open[session].session.link.calls.fatal:
                await self._open.pop(session).close()
            if session not in self._open:
                seat = Seat(self._host, receiver=not self._worker)
                await seat.open(self._hello(session), self._home)
                self._open[session] = seat
            return self._open[session]

    async def close(self, *sessions: str) -> None:
        async with self._changing:
            for session in sessions or list(self._open):
                if seat := self._open.pop(session, None):
                    await seat.close()

    async def on_event(self, event: Event) -> Answer:
        """A failure never stops the host. Its person hears of it once."""
        if event.name == "SessionEnd":
            await self.close(event.session)
            return {}
        if self._host == "claude" and not await self._switch(event):
            return {}
        try:
            seat = await self.get(event.session)
            answer = await (seat.wait(event) if event.name == WAIT else seat.on_event(event))
        except CommsError as error:
            if event.name == WAIT or self._complaint == str(error):
                return {}
            self._complaint = str(error)
            return {"systemMessage": f"comms: {error}"}
        self._complaint = ""
        return answer

    async def _switch(self, event: Event) -> bool:
        """Follow /clear and /resume. False for a late word from the session that was left."""
        if event.session != self._current and (event.at < self._switched_at or event.child):
            return False
        left, self._current = self._current, event.session
        self._switched_at = max(self._switched_at, event.at)
        if left != event.session:
            await self.close(left)
        return True

    def _hello(self, session: str) -> dict[str, Any]:
        hello = {**identity.surroundings(), "session": session, "via": self._host or "mcp"}
        if self._worker:
            return {**hello, "marked": True}
        hello |= {"kind": self._host or "mcp", "agent": True, "receiver": True, "name": self._name}
        # An unknown client may be an editor, whose terminals do have a person at them.
        return {**hello, "host": os.getppid()} if self._host else hello
