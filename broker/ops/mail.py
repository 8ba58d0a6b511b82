"""Sending, asking, taking and cancelling."""

import time
from typing import Annotated, Literal, NamedTuple, cast

from pydantic import Field

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft, Receipt

from ..core import Core
from ..inspect.views import MESSAGE_ID
from ..mail.messages import BARE, Row, Stub, find, find_stub, new_handle
from ..server.connection import Call
from ..sessions.directory import Session
from ..store.database import pack_words
from .door import Arguments, Word, op


class Send(Arguments):
    id: Annotated[str, Field(pattern=f"^{MESSAGE_ID}$")]
    text: str = ""
    to: str | None = None
    respond_to: str | None = None
    subject: str | None = None
    refs: list[str] = Field(default_factory=list)
    corrects: str | None = None
    automatic: bool = False
    approval: Literal["none", "wait", "card"] = "none"
    pinned: Word | None = None  # what `to` resolved to before a card or a lost connection


class Ask(Send):
    timeout: float = limits.TIMEOUT_DEFAULT
    progress: bool = False


class Route(NamedTuple):
    peer: Session
    subject: str
    exchange: int | None
    request: Stub | None  # what it replies to


@op("send", Send)
def send(core: Core, call: Call, said: Send) -> Receipt | None:
    size = limits.check_draft(cast(Draft, said))
    if isinstance(said, Ask):
        limits.check_ask(1, said.timeout)
    row: Row | Stub | None
    earlier = None if said.id > core.mailbox.last_id else find_stub(core.store, "id", said.id)
    if earlier:
        row = _check_repeat(core, call.session, said, earlier) or earlier
    else:
        try:
            row = _post(core, call, said, size)
        except CommsError as error:
            raise _rejected(core, call, said, error) from None
    if row is None:
        return None
    if not isinstance(said, Ask):
        receipt = core.receipt(row, row.state)
        if isinstance(row, Row) and row.reply_to:
            receipt.reply_to, receipt.awaited = row.reply_to, bool(core.asks.settled_by(row))
        return receipt
    if not isinstance(row, Row):
        raise CommsError("NOT_FOUND", f"{said.id} was pruned.")
    core.asks.wait(call, row.bare(), said.timeout, said.progress, again=earlier is not None)
    return None


op("ask", Ask)(send)


def _post(core: Core, call: Call, said: Send, size: int) -> Row | None:
    """Store the message, or park the call until a person has answered."""
    ahead = call.connection.overtaken.pop(said.id, ())
    route = _route(core, call, said)
    if isinstance(said, Ask) and route.peer.presence == "offline":
        label = core.viewer(call).label(route.peer)
        raise CommsError("PEER_OFFLINE", f"{label} is offline. Nothing was sent.")
    core.mailbox.check_room(route.peer, size, call.session)
    if route.peer.id in ahead:
        cause = "The broker restarted, and a later message to that peer is stored. This one is not."
        raise CommsError("OVERTAKEN", cause)
    if core.contacts.use(call.session, route.peer):
        return _store(core, call, said, route, size)

    def resume(refusal: CommsError | None) -> object:
        if refusal:
            raise _rejected(core, call, said, refusal)
        return send(core, call, said)

    said.pinned = route.peer.id
    core.consent.seek(call, route.peer, (route.subject, said.text), said.approval, resume)
    return None


def _rejected(core: Core, call: Call, said: Send, error: CommsError) -> CommsError:
    """An ask's result gives its ID even if nothing was stored, so keep the reason."""
    if isinstance(said, Ask) and error.outcome:
        rejection = said.id, call.session.id, error.code, time.time()
        core.store.write("REPLACE INTO rejections VALUES (?, ?, ?, ?)", rejection)
    return error


def _check_repeat(core: Core, me: Session, said: Send, earlier: Stub) -> Row | None:
    row = find(core.store, "seq", earlier.seq)
    same = row is None or (
        (row.addressed, row.text, row.corrects)
        == (said.to or said.respond_to, said.text, said.corrects)
        and row.refs == pack_words(said.refs)
        and said.subject in (None, row.subject)
    )
    if earlier.sender != me.id or not same:
        raise CommsError("ID_REUSED", f"Another message already has the ID {said.id}.")
    return row


def _route(core: Core, call: Call, said: Send) -> Route:
    me, request, exchange = call.session, None, None
    if said.respond_to is not None:
        request = core.mailbox.answerable(call.connection, said.respond_to)
        if not request or request.recipient != me.id:
            cause = f"{said.respond_to!r} is not a return handle of this session ({me.id})."
            raise CommsError("UNKNOWN_HANDLE", cause)
        peer = core.directory.sessions[request.sender]
        subject, exchange = request.subject, request.exchange
    else:
        peer = core.viewer(call).resolve(f"id:{said.pinned}" if said.pinned else said.to or "")
        subject = said.subject or first_line(said.text)
    if said.corrects is not None:
        corrected = find_stub(core.store, "id", said.corrects)
        if not corrected or (corrected.sender, corrected.recipient) != (me.id, peer.id):
            cause = f"{said.corrects!r} is not a message that this session sent to that peer."
            raise CommsError("NOT_FOUND", cause)
        exchange = exchange or corrected.exchange
    return Route(peer, subject, exchange, request)


def first_line(text: str) -> str:
    line = text.lstrip()[: limits.LABEL_CHARS + 1].partition("\n")[0].rstrip()
    return line if len(line) <= limits.LABEL_CHARS else line[: limits.LABEL_CHARS - 1] + "…"


def _store(core: Core, call: Call, said: Send, route: Route, size: int) -> Row:
    me, peer, request = call.session, route.peer, route.request
    if request and request.state != "admitted":
        core.mailbox.admit_answered(call.connection, me, request.id)
    stance = core.contacts.stance(peer.id, me.id)
    seq, now = core.mailbox.last_seq + 1, time.time()
    row = Row(
        seq=seq,
        id=said.id,
        exchange=route.exchange or seq,
        sender=me.id,
        recipient=peer.id,
        addressed=said.to or said.respond_to or "",
        handle=new_handle(seq),
        reply_to=request.id if request else None,
        corrects=said.corrects,
        context_lost=request.pruned if request else 0,
        automatic=int(said.automatic),
        ask=int(isinstance(said, Ask)),
        size=size,
        state="stored" if stance == "open" else "held",
        offers=0,
        taken_by=None,
        stored_at=now,
        held_at=None if stance == "open" else now,
        offered_at=None,
        ended_at=None,
        subject=route.subject,
        refs=pack_words(said.refs),
        text=said.text,
    )
    if request:
        core.asks.put_reply(row)
    else:
        core.mailbox.put(row, awaited=False)
    if stance in (None, "asking"):
        core.consent.request(peer, me, row.subject, row.text)
    return row


class Take(Arguments):
    limit: Annotated[int, Field(ge=1, le=limits.WAITING_MESSAGES)] = 1000
    wait: Annotated[float, Field(ge=0, le=1e9)] | None = 0


@op("take", Take)
def take(core: Core, call: Call, said: Take) -> dict[str, object] | None:
    if said.wait == 0:
        return {"messages": core.mailbox.take(call, said.limit)}
    if call.session.receiver is not call.connection:
        cause = "Only the session's receiver can wait for mail."
        raise CommsError("BAD_INPUT", cause, "Connect as its receiver.")

    def time_out() -> None:
        call.drop()
        call.reply({"messages": taker.messages})

    def give_up() -> None:
        core.mailbox.dismiss(taker)
        if timer:
            timer.cancel()

    taker = core.mailbox.await_mail(call, said.limit)
    timer = None if said.wait is None else core.turn.later(said.wait, time_out)
    call.park(give_up)
    return None


class Admit(Arguments):
    ids: list[Word]


@op("admit", Admit)
def admit(core: Core, call: Call, said: Admit) -> dict[str, object]:
    core.mailbox.admit(call.connection, call.session, said.ids)
    return {}


class Release(Admit):
    unseen: bool = False


@op("release", Release)
def release(core: Core, call: Call, said: Release) -> dict[str, object]:
    ids = set(said.ids)
    core.mailbox.release(call.connection, lambda claim: claim.row.id in ids, said.unseen)
    return {}


class Cancel(Arguments):
    id: Word


@op("cancel", Cancel)
def cancel(core: Core, call: Call, said: Cancel) -> Receipt:
    row = find(core.store, "id", said.id, BARE)
    if not row or row.sender != call.session.id:
        raise CommsError("NOT_FOUND", f"This session sent no message {said.id!r}.")
    core.mailbox.cancel(row)
    return core.receipt(row, "cancelled")
