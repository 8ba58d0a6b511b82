"""A tool call that may stop to show its person a card, as an MCP elicitation.

In the current protocol the request ends with the question, and the client repeats it with the
answer. The call itself goes on waiting in between, so nothing in it is sent twice.
"""

import asyncio
import contextvars
import os
from collections.abc import Coroutine
from typing import Any

from mcp import types

from comms.agent.tools import ToolResult
from comms.protocol.records import Card

# Codex accepts an empty form by itself in bypass mode and preselects a boolean's True. So the
# answer is a required choice, with the refusal first.
_FIELD, _NO, _YES = "answer", "deny", "allow"
SCHEMA = {
    "type": "object",
    "properties": {
        _FIELD: {
            "type": "string",
            "title": "Approve?",
            "description": "comms approve, in a terminal, shows the whole card",
            "enum": [_NO, _YES],
        }
    },
    "required": [_FIELD],
}


def verdict(response: object) -> bool | None:
    """Yes, No, or None if the dialog was closed, which a host may do with nobody there."""
    if not isinstance(response, types.ElicitResult) or response.action != "accept":
        return None
    return {_YES: True, _NO: False}.get(str((response.content or {}).get(_FIELD)))


class Job:
    current: contextvars.ContextVar["Job"] = contextvars.ContextVar("job")

    def __init__(self, call: str, can_ask: bool, work: Coroutine[Any, Any, ToolResult]) -> None:
        self.call = call  # the host's ID for it, if it gave one
        self.token = ""  # names the card that is out; new for each, so an answer fits only one
        self.can_ask = can_ask
        self._cards: asyncio.Queue[tuple[Card, asyncio.Future[bool | None]] | None]
        self._cards = asyncio.Queue()
        self._answer: asyncio.Future[bool | None] | None = None
        context = contextvars.copy_context()
        context.run(Job.current.set, self)
        self._task = asyncio.create_task(work, context=context)
        self._task.add_done_callback(lambda task: self._cards.put_nowait(None))

    async def ask(self, card: Card) -> bool | None:
        """From inside the work: wait for the verdict on a card."""
        if not self.can_ask:
            return None
        answer: asyncio.Future[bool | None] = asyncio.get_running_loop().create_future()
        self._cards.put_nowait((card, answer))
        return await answer

    async def next(self) -> Card | ToolResult:
        """The next card to show, or else the result."""
        while waiting := await self._cards.get():
            card, self._answer = waiting
            if not self._answer.done():
                self.token = os.urandom(16).hex()
                return card
        return self._task.result()

    def answer(self, yes: bool | None) -> None:
        """A card that was voided meanwhile takes no answer."""
        self.token = ""
        if self._answer and not self._answer.done():
            self._answer.set_result(yes)

    def cancel(self) -> list[str]:
        """End it. Returns the mail in a result that will now never be shown."""
        if self._task.cancel() or self._task.cancelled() or self._task.exception():
            return []
        return self._task.result().claimed
