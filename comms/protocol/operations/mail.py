"""Sending, asking, taking and cancelling."""

from __future__ import annotations

from comms.protocol import limits
from comms.protocol.operations import Done, Operation
from comms.protocol.records import Draft, Message, Receipt, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Annotated

    from comms.protocol.fields import Approval, MessageId, Word


class Posting(Draft):
    """A draft on its way to the broker."""

    id: MessageId
    text: str = ""
    approval: Approval = "none"
    pinned: Word | None = None  # what `to` resolved to before a card or a lost connection


class Send(Operation[Receipt], Posting, name="send"):
    """Stores a message for `to`, or as a reply to the handle `respond_to`."""


class Answer(Record):
    reply: Message


class Ask(Operation[Answer], Posting, name="ask"):
    """As `send`, and then waits for the reply, which comes claimed."""

    timeout: float = limits.TIMEOUT_DEFAULT
    progress: bool = False


class WaitOn(Operation[Answer], name="ask_wait"):
    """Waits anew for the reply to a message that this session sent, and sends nothing."""

    request: Word
    timeout: float = limits.TIMEOUT_DEFAULT


class Taken(Record):
    messages: list[Message]


class Take(Operation[Taken], name="take"):
    """Claims waiting mail, oldest first. `wait` is 0, seconds, or nil for ever."""

    limit: Annotated[int, {"ge": 1, "le": limits.WAITING_MESSAGES}] = 1000
    wait: Annotated[float, {"ge": 0, "le": 1e9}] | None = 0


class Admit(Operation[Done], name="admit"):
    """Counts claimed messages as read, and as one batch."""

    ids: list[Word]


class Release(Operation[Done], name="release"):
    """Puts claimed messages back. Unless `unseen`, they come again `redelivered`."""

    ids: list[Word]
    unseen: bool = False


class Cancel(Operation[Receipt], name="cancel"):
    """Withdraws a message that was not offered yet."""

    id: Word
