"""The conversation with peers, for the person at an MCP host.

Such hosts fold a tool's call and its result out of sight. So each message that a call sent or took
is kept here until the next hook, whose answer has a field that the host shows and no model gets.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Sequence

from comms.agent.tools import ToolResult
from comms.client.session import Session
from comms.protocol.errors import CommsError
from comms.protocol.records import AskResult, Message

Item = Message | AskResult  # a message, or how an ask ended that got no reply
Draw = Callable[[Sequence[Item]], str]


class Shown:
    def __init__(self, draw: Draw | None) -> None:
        """Without `draw`, there is no person to show them to."""
        self._draw = draw
        self._items: list[Item | str] = []  # a text is the ID of a message that was sent
        self._drawn: deque[str] = deque(maxlen=1000)  # such IDs, since an ask comes up twice

    def add(self, result: ToolResult) -> None:
        if not self._draw:
            return
        for receipt in (result.receipt, *result.receipts):
            if receipt:
                self._items.append(receipt.id)
        self._items += [ask.request_id for ask in result.asks if ask.state]
        self._items += [ask.reply or ask for ask in result.asks]
        self._items += result.messages

    def add_open_asks(self, session: Session) -> None:
        """A call that is stopped has no result to tell of them, and a long one none for hours."""
        if self._draw:
            calls = session.link.calls.open.values()
            self._items += [call.args["id"] for call in calls if call.op == "ask"]

    async def take(self, session: Session) -> str:
        """What has passed since the last hook."""
        self.add_open_asks(session)
        waiting, self._items = self._items, []
        items: list[Item] = []
        for item in waiting:
            if not isinstance(item, str):
                items.append(item)
            elif item not in self._drawn and (message := await _stored(session, item)):
                self._drawn.append(item)
                items.append(message)
        return self._draw(items) if self._draw and items else ""


async def _stored(session: Session, message_id: str) -> Message | None:
    """From the store, since a model's arguments need not be what was sent, if anything was."""
    with contextlib.suppress(CommsError):
        for entry in (await session.inspect(message_id)).messages:
            return entry.message
    return None
