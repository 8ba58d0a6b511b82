"""A stored message: its row, its handle, and the states that it goes through.

    stored      committed, and only then acknowledged
    held        its recipient has not approved the contact, or has revoked it
    offered     claimed by a receiver
    admitted    shown, or handed to the model
    cancelled   withdrawn by its sender before any offer

A claim that ends before admission goes back to the queue, and the next offer is `redelivered`.
"""

import random
from typing import Any, NamedTuple

from comms.protocol.records import Message, Step, Who

from ..store.database import Store, unpack_words

# event: the states that it can happen in, and the state that it leads to
MOVES = {
    "hold": (("stored",), "held"),
    "unhold": (("held",), "stored"),
    "offer": (("stored",), "offered"),
    "requeue": (("offered",), "stored"),
    # From `stored` too: a reply proves that its request was read, even if only in a view.
    "admit": (("offered", "stored"), "admitted"),
    "cancel": (("stored", "held"), "cancelled"),
}

_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"  # base 32 without i, l, o and u
_FROM_LETTERS = str.maketrans(_LETTERS, "0123456789abcdefghijklmnopqrstuv")
_PAIRS = [low + high for high in _LETTERS for low in _LETTERS]
_SALT = 3


class Row(NamedTuple):
    seq: int
    id: str
    exchange: int
    sender: str
    recipient: str
    addressed: str
    handle: str
    reply_to: str | None
    corrects: str | None
    context_lost: int
    automatic: int
    ask: int
    size: int
    state: str
    offers: int
    taken_by: str | None
    stored_at: float
    held_at: float | None
    offered_at: float | None
    ended_at: float | None
    subject: str
    refs: str
    text: str

    def bare(self) -> "Row":
        """For keeping in memory: without its text, if that is long."""
        return self if self.size < 1_000 else self._replace(text="", refs="")

    def can(self, event: str) -> bool:
        return self.state in MOVES[event][0]

    def message(self, sender: Who, recipient: Who, redelivered: bool) -> Message:
        return Message(
            id=self.id,
            exchange=exchange_id(self.exchange),
            sender=sender,
            recipient=recipient,
            subject=self.subject,
            text=self.text,
            refs=unpack_words(self.refs),
            reply_to=self.reply_to,
            respond_to=self.handle,
            corrects=self.corrects,
            context_lost=bool(self.context_lost),
            redelivered=redelivered,
            automatic=bool(self.automatic),
            ask=bool(self.ask),
            sent_at=self.stored_at,
        )

    def steps(self) -> list[Step]:
        taker = self.taken_by or "broker"
        steps = [
            ("stored", self.stored_at, "broker"),
            ("held", self.held_at, "broker"),
            ("offered", self.offered_at, taker),
            (self.state, self.ended_at, "sender" if self.state == "cancelled" else taker),
        ]
        return [Step(state=state, at=at, by=by) for state, at, by in steps if at is not None]


class Stub(NamedTuple):
    """What a message needs to be replied to, which is also all that pruning leaves of it."""

    seq: int
    id: str
    exchange: int
    sender: str
    recipient: str
    handle: str
    subject: str
    state: str
    pruned: int


STUB = ", ".join(Stub._fields[:-1])


def select(chars: int | None = None) -> str:
    """The start of a query for Rows, with only the first `chars` of each text if given."""
    text = "text" if chars is None else f"substr(text, 1, {chars})" if chars else "''"
    return f"SELECT {', '.join(Row._fields[:-1])}, {text} FROM messages"


WHOLE, BARE = select(), select(0)


def find(store: Store, column: str, value: Any, query: str = WHOLE) -> Row | None:
    row = store.one(f"{query} WHERE {column} = ?", (value,))
    return Row._make(row) if row else None


def find_stub(store: Store, column: str, value: Any) -> Stub | None:
    row = store.one(
        f"SELECT {STUB}, 0 FROM messages WHERE {column} = ?1"
        f" UNION ALL SELECT {STUB}, 1 FROM pruned WHERE {column} = ?1",
        (value,),
    )
    return Stub._make(row) if row else None


def find_overtaken(store: Store, sender: str, unsettled: list[str]) -> dict[str, frozenset[str]]:
    """Each of these IDs that is not stored, with the recipients of the later ones that are.

    A broker refused it, and died before saying so. Storing it now would break the sender's order.
    """
    overtaken, ahead = {}, frozenset[str]()
    for message_id in reversed(unsettled):
        stub = find_stub(store, "id", message_id)
        if not stub or stub.sender != sender:
            overtaken[message_id] = ahead
        elif stub.recipient not in ahead:
            ahead |= {stub.recipient}
    return overtaken


def exchange_id(exchange: int) -> str:
    return f"x-{exchange}"


def new_handle(seq: int) -> str:
    """The seq, which finds the message with no index, behind a salt that catches a typing slip."""
    handle, number = "h-", seq << 5 * _SALT | random.getrandbits(5 * _SALT)
    while number > 1023:
        handle += _PAIRS[number & 1023]
        number >>= 10
    return handle + _PAIRS[number].rstrip("0")


def by_handle(store: Store, handle: str) -> Stub | None:
    try:
        seq = int(handle[2 + _SALT : 16][::-1].translate(_FROM_LETTERS), 32)
    except ValueError:
        return None
    stub = find_stub(store, "seq", seq)
    return stub if stub and stub.handle == handle else None
