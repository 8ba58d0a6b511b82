"""A tool call that may stop to show its person a card, as an MCP elicitation.

In the current protocol the request ends with the question, and the client repeats it with the
answer. The call itself goes on waiting in between, so nothing in it is sent twice.
"""

import asyncio
import contextvars
import os
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

from mcp import types

from comms.agent import wording
from comms.agent.tools import ToolResult
from comms.protocol.errors import CommsError
from comms.protocol.records import Card

_FIELD, _NO, _YES = "answer", "deny", "allow"


@dataclass(frozen=True)
class Form:
    schema: dict[str, Any]

    def verdict(self, response: object) -> bool | None:
        """Yes, No, or None if the dialog was closed, which a host may do with nobody there."""
        if not isinstance(response, types.ElicitResult) or response.action != "accept":
            return None
        if not self.schema["properties"]:
            return True
        return {_YES: True, _NO: False}.get(str((response.content or {}).get(_FIELD)))


# Some hosts accept an empty form by themselves in bypass mode, or preselect a boolean's True. So
# the answer is a required choice, with the refusal first.
_CHOICE = {
    "type": "string",
    "title": "Approve?",
    "description": "comms approve, in a terminal, shows the whole card",
    "enum": [_NO, _YES],
}
CHOICE = Form({"type": "object", "properties": {_FIELD: _CHOICE}, "required": [_FIELD]})
BUTTONS = Form({"type": "object", "properties": {}})  # only the host's own Accept and Decline


class Job:
    current: contextvars.ContextVar["Job"] = contextvars.ContextVar("job")

    def __init__(self, call: str, can_ask: bool, work: Coroutine[Any, Any, ToolResult]) -> None:
        self.call = call  # the host's ID for it, if it gave one
        self.token = ""  # names the card that is out; new for each, so an answer fits only one
        self.can_ask = can_ask
        self.card: Card | None = None  # the latest one
        self.due = 0.0  # when that has to make way for other calls
        self.made_way = False
        self.afterword = ""  # for the model, after the result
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
                self.card, self.token = card, os.urandom(16).hex()
                return card
        if self._task.cancelled():  # by comms, while the client's request is still open
            stopped = CommsError("INTERRUPTED", "This call was stopped.")
            return ToolResult(wording.error(stopped), stopped)
        return self._task.result()

    def answer(self, yes: bool | None) -> None:
        """A card that was voided meanwhile takes no answer."""
        self.token = ""
        if self._answer and not self._answer.done():
            self._answer.set_result(yes)

    def make_way(self) -> None:
        """Go on as if nobody were there. The token stays, for the answer that may yet come."""
        token = self.token
        self.made_way, self.can_ask = True, False
        self.answer(None)
        self.token = token

    def cancel(self) -> list[str]:
        """End it. Returns the mail in a result that will now never be shown."""
        if self._task.cancel() or self._task.cancelled() or self._task.exception():
            return []
        return self._task.result().claimed
