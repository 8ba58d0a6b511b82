"""Which conversations an MCP server serves, as its host switches between them.

Most hosts have one at a time, named by the latest hook. A host with `many_sessions` has any number,
and names one in each call. A client without hooks has one for as long as the server runs.
"""

import asyncio
import os
from typing import Any

from comms.hosts.description import Description
from comms.hosts.dialect import Dialect
from comms.hosts.events import ENDED, WAIT, WORKER, Answer, Event
from comms.hosts.mcp.any_client import ANY_CLIENT
from comms.hosts.mcp.conversation import Conversation
from comms.protocol.errors import CommsError
from comms.system import identity
from comms.system.home import Home


class Conversations:
    def __init__(
        self, home: Home, host: Description, dialect: Dialect, session: str | None, name: str | None
    ) -> None:
        self._home, self._host, self._dialect, self._name = home, host, dialect, name
        self._worker = os.environ.get(WORKER) or None
        self._current = dialect.first_session() or session or f"s-{os.urandom(4).hex()}"
        self._switched_at = 0.0
        self._open: dict[str, Conversation] = {}
        self._changing = asyncio.Lock()
        self._complaint = ""

    async def get(self, session: str | None = None) -> Conversation:
        """That conversation, or else the current one. It joins the broker at its first use."""
        async with self._changing:
            session = self._worker or session or self._current
            if session in self._open and self._open[session].session.link.calls.fatal:
                await self._open.pop(session).close()
            if session not in self._open:
                conversation = Conversation(self._host, self._dialect, receiver=not self._worker)
                await conversation.open(self._hello(session), self._home)
                self._open[session] = conversation
            return self._open[session]

    async def close(self, *sessions: str) -> None:
        async with self._changing:
            for session in sessions or list(self._open):
                if conversation := self._open.pop(session, None):
                    await conversation.close()

    async def on_event(self, event: Event) -> Answer:
        """A failure never stops the host. Its person hears of it once."""
        if event.name == ENDED:
            await self.close(event.session)
            return Answer()
        if not self._host.many_sessions and not await self._switch(event):
            return Answer()
        try:
            conversation = await self.get(event.session)
            if event.name == WAIT:
                answer = await conversation.wait(event)
            else:
                answer = await conversation.on_event(event)
        except CommsError as error:
            if event.name == WAIT or self._complaint == str(error):
                return Answer()
            self._complaint = str(error)
            return Answer(shown=f"comms: {error}")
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
        hello = {**identity.surroundings(), "session": session, "via": self._host.name}
        if self._worker:
            return {**hello, "marked": True}
        hello |= {"kind": self._host.name, "agent": True, "receiver": True, "name": self._name}
        # An unknown client may be an editor, whose terminals do have a person at them.
        if self._host is not ANY_CLIENT:
            hello["host"] = self._dialect.host_pid()
        return hello
