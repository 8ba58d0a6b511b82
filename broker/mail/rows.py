"""A stored message: its row, its handle, and the states that it goes through.

    stored      committed, and only then acknowledged
    held        its recipient has not approved the contact, or has revoked it
    offered     claimed by a receiver
    admitted    shown, or handed to the model
    cancelled   withdrawn by its sender before any offer

A claim that ends before admission goes back to the queue, and the next offer is `redelivered`.
"""

import random
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

from comms.protocol.records import Message, Transition, Who

from ..store.database import Store, Table, unpack_words

_UNREAD_ELSEWHERE = ("queued", "relayed", "stored", "held")
# event: the states that it can happen in, and the state that it leads to
MOVES = {
    "hold": (("stored",), "held"),
    "unhold": (("held",), "stored"),
    "offer": (("stored",), "offered"),
    "requeue": (("offered",), "stored"),
    # From `stored` too: a reply proves that its request was read, even if only in a view.
    "admit": (("offered", "stored"), "admitted"),
    "cancel": (("stored", "held"), "cancelled"),
    # Mail to another machine, as others report it: see `observed.py`.
    "relayed_elsewhere": (("queued",), "relayed"),
    "stored_elsewhere": (("queued", "relayed", "held"), "stored"),
    "held_elsewhere": (("queued", "relayed", "stored"), "held"),
    "admitted_elsewhere": (_UNREAD_ELSEWHERE, "admitted"),
    "cancelled_elsewhere": (_UNREAD_ELSEWHERE, "cancelled"),
    "refused_elsewhere": (("queued", "relayed"), "refused"),
    "unconfirmed_elsewhere": (("queued", "relayed"), "unconfirmed"),
}
ENDED = ("admitted", "cancelled", "refused", "unconfirmed")
WAITING = "ended_at IS NULL"  # the `waiting` index serves only queries that say this
REMINDED, UNANSWERED = 1, 2  # an ask's `stops`

_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"  # base 32 without i, l, o and u
_FROM_LETTERS = str.maketrans(_LETTERS, "0123456789abcdefghijklmnopqrstuv")
_PAIRS = [low + high for high in _LETTERS for low in _LETTERS]
_SALT = 3


@dataclass(eq=False, slots=True)
class Row:
    """The columns of `messages`, as they were when it was read."""

    seq: int
    id: str
    exchange: int
    sender: str
    recipient: str
    addressed: str
    handle: str
    size: int
    state: str
    stored_at: float
    subject: str
    reply_to: str | None = None
    corrects: str | None = None
    context_lost: int = 0
    automatic: int = 0
    failed: int = 0
    quiet: int = 0
    ask: int = 0
    offers: int = 0
    taken_by: str | None = None
    held_at: float | None = None
    offered_at: float | None = None
    ended_at: float | None = None
    refs: str = ""
    text: str = ""

    def bare(self) -> "Row":
        """For keeping in memory: without its text, if that is long."""
        return self if self.size < 1_000 else replace(self, text="", refs="")

    def stub(self) -> "Stub":
        parties = self.sender, self.recipient
        return Stub(
            self.seq, self.id, self.exchange, *parties, self.handle, self.subject, self.state
        )

    def can(self, event: str) -> bool:
        return self.state in MOVES[event][0]

    def message(self, sender: Who, recipient: Who, redelivered: bool) -> Message:
        message = Message(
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
        # Apart, since a call with more than 15 keywords takes twice as long.
        message.failed, message.quiet = bool(self.failed), bool(self.quiet)
        return message

    def steps(self) -> list[Transition]:
        taker = self.taken_by or "broker"
        steps = [
            ("stored", self.stored_at, "broker"),
            ("held", self.held_at, "broker"),
            ("offered", self.offered_at, taker),
            (self.state, self.ended_at, "sender" if self.state == "cancelled" else taker),
        ]
        return [Transition(state=state, at=at, by=by) for state, at, by in steps if at is not None]


class Stub(NamedTuple):
    """What a message needs to be replied to. Pruning leaves this, less the subject."""

    seq: int
    id: str
    exchange: int
    sender: str
    recipient: str
    handle: str
    subject: str
    state: str
    pruned: int = 0


STUB = ", ".join(Stub._fields[:-1])
MESSAGES = Table("messages", [field.name for field in fields(Row)])


def select(chars: int | None = None, offset: int = 0) -> str:
    """The start of a query for Rows, with only `chars` of each text, from `offset`, if given."""
    columns = MESSAGES.columns
    if chars is not None:
        part = f"substr(text, {offset + 1}, {chars})" if chars else "''"
        columns = columns.removesuffix("text") + part
    return f"SELECT {columns} FROM messages"


WHOLE, BARE = select(), select(0)


def read(store: Store, query: str, /, **values: object) -> list[Row]:
    return [Row(*columns) for columns in store.read(query, **values)]


def find(store: Store, column: str, value: object, query: str = WHOLE) -> Row | None:
    columns = store.one(f"{query} WHERE {column} = :value", value=value)
    return Row(*columns) if columns else None


def find_stub(store: Store, column: str, value: object) -> Stub | None:
    columns = store.one(
        f"SELECT {STUB}, 0 FROM messages WHERE {column} = :value"
        f" UNION ALL SELECT {STUB}, 1 FROM pruned WHERE {column} = :value",
        value=value,
    )
    return Stub(*columns) if columns else None


def stops(store: Store, request: Row) -> int:
    """How often its reader has stopped without answering it. So few have any that Row omits it."""
    found = store.one("SELECT stops FROM messages WHERE seq = :seq", seq=request.seq)
    return int(found[0]) if found else 0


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
