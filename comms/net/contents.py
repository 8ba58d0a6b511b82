"""What is inside an envelope: one `Body`, as msgpack maps. Unknown fields are ignored.

A paired machine is known, not trusted, so `parse` holds every field to its type and bounds. Reasons
travel as codes: no sentence that another machine wrote is shown except as a message.
"""

import itertools
from dataclasses import dataclass
from typing import Annotated, Literal

import msgpack
from pydantic import Field, TypeAdapter

from comms.net.sequence import CEILING, Verdict
from comms.protocol import limits
from comms.protocol.fields import MESSAGE_ID

VERSION = 2  # machines that talk must have the same
ROSTER = 1_000  # sessions that one machine can list
BATCH_ITEMS = 256
BATCH_BYTES = 256 << 10  # an envelope ends with the item that takes it past this
RECEIPTS = 1_000  # in one item

Seq = Annotated[bytes, Field(strict=True, min_length=16, max_length=16)]
Token = Annotated[bytes, Field(strict=True, max_length=16)]
Text = Annotated[str, Field(strict=True)]
Label = Annotated[str, Field(strict=True, max_length=limits.LABEL_CHARS + 10)]
Code = Annotated[str, Field(pattern=r"^[a-z_]{0,32}$")]
MessageId = Annotated[str, Field(pattern=f"^{MESSAGE_ID}$")]
SessionId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.@-]{0,127}$")]
# The last two are no states: a withdrawal came too late, or an agent stopped without a reply.
State = Literal["stored", "held", "admitted", "cancelled", "refused", "too_late", "unanswered"]
# A message, the state that it has reached at the recipient's broker, and the reason for a refusal.
Report = tuple[MessageId, State, Code]


@dataclass
class Member:
    """A session, as its machine describes it to this one."""

    id: SessionId
    name: Label
    kind: Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,15}$")]
    cwd: Annotated[str, Field(strict=True, max_length=256)]
    scope: Label
    presence: Literal["online", "away", "offline"]
    activity: Literal["busy", "idle"] | None = None
    tool: Label | None = None
    topic: Label = ""
    continued_at: Annotated[float, Field(ge=0, le=1e11)] | None = None


@dataclass
class Mail:
    id: MessageId
    sender: Member
    recipient: SessionId
    subject: Text
    text: Text
    refs: list[Text]
    reply_to: MessageId | None = None  # made by the machine that this goes to
    corrects: MessageId | None = None  # made by the machine that this comes from
    automatic: bool = False
    failed: bool = False
    quiet: bool = False
    ask: bool = False
    waits: Annotated[float, Field(ge=0, le=1e6)] = 0.0  # seconds that its asker still waits
    blocking: bool = False  # the asker is an agent, which does nothing else meanwhile
    again: bool = False  # it was receipted before, so its recipient may have seen it


@dataclass
class Item:
    """One entry of the sender's log. One with nothing in it stands for withdrawn mail."""

    seq: Seq
    mail: Mail | None = None
    receipts: Annotated[list[Report], Field(max_length=RECEIPTS)] | None = None
    withdraw: MessageId | None = None
    pruned: bool = False  # mail that should be resent, and is no longer in the history


@dataclass
class Beat:
    token: Token
    echo: Token
    number: Annotated[int, Field(strict=True, ge=0)]
    knows: Token  # the edition of the recipient's roster that the sender has
    edition: Token  # of the sender's own roster
    last: Seq  # the end of the sender's log: mail up to here was sent before this beat
    roster: Annotated[list[Member], Field(max_length=ROSTER)] | None = None
    leaving: bool = False


@dataclass
class Body:
    round: Token
    base: Seq
    prev: Seq
    have: Seq
    items: Annotated[list[Item], Field(max_length=BATCH_ITEMS)]
    verdict: Verdict | None = None
    judged: Token | None = None  # the round that the verdict is about
    beat: Beat | None = None
    version: int = 1


_BODY = TypeAdapter(Body)


def pack(body: Body | Member | list[Member]) -> bytes:
    packed: bytes = msgpack.packb(body, default=vars)
    return packed


def parse(packed: bytes) -> Body:
    """Raises ValueError, and nothing else, for whatever is not a whole and orderly body."""
    try:
        body = _BODY.validate_python(msgpack.unpackb(packed))
    except TypeError:  # a map with a key that cannot be hashed
        raise ValueError("malformed") from None
    chain = [body.prev, *(item.seq for item in body.items), CEILING]
    rising = all(earlier < later for earlier, later in itertools.pairwise(chain))
    if not rising or body.base > body.prev or body.have >= CEILING:
        raise ValueError("its numbers are out of order")
    return body
