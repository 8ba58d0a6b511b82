"""What a model reads: short plain text. It is given only the broker's agent projection."""

from collections.abc import Sequence

from comms.agent.phrasing import Wording, call
from comms.protocol import intake, reminders
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do
from comms.protocol.inert import one_line
from comms.protocol.operations.turns import Idle
from comms.protocol.records import (
    AskResult,
    Message,
    Peer,
    Receipt,
    SendResult,
    SessionState,
)
from comms.protocol.worker_records import is_result

reminder, is_reminder = reminders.words, reminders.is_reminder

BUDGET = 48_000  # bytes in one result, unless the host takes fewer
_LEAST = 120  # of each text, however many share the budget
_FRAME = 350  # bytes to leave for a message's heading, its notice of a cut and its last line


def within(text: str, budget: int) -> str:
    return text[:budget].encode()[:budget].decode(errors="ignore")


def size(message: Message) -> int:
    return len(incoming(message, 1 << 30).encode()) + 2


def _heading(message: Message, handle: str) -> list[str]:
    if message.ask:
        verb = "asks"
    elif message.reply_to:
        verb = "replies"
    else:
        verb = "says"
    about = ""
    if not message.text.lstrip().startswith(message.subject.removesuffix("…")):
        about = f" (re: {one_line(message.subject)})"
    lines = [f"[{handle}] Peer {one_line(message.sender.name)} {verb}{about}:"]
    if message.corrects:
        lines.append(f"(Corrects {message.corrects}.)")
    if message.context_lost:
        lines.append("(Context lost: the request was pruned.)")
    if message.redelivered:
        lines.append("(Redelivered.)")
    if message.failed:
        lines.append("(Its command failed.)")
    if message.quiet and not message.reply_to:
        lines.append("(For your information.)")
    return lines


def _how_to_reply(message: Message) -> str:
    if not message.respond_to:
        return ""
    verb = "to follow up" if is_result(message) else "reply"
    return f"; {verb}: comms_message respond_to={message.respond_to}"


def incoming(message: Message, budget: int = BUDGET, offset: int = 0) -> str:
    """The handle frames the text. Its sender never learns it, so cannot forge the frame."""
    handle = message.respond_to or message.id
    head = _heading(message, handle)
    # Refs are paged with the text, as 64 long ones may not fit either.
    label = f"Ref (on {message.machine}, not here)" if message.machine else "Ref"
    whole = message.text + "".join(f"\n{label}: {one_line(ref)}" for ref in message.refs)
    tail = [f"[end {handle}{_how_to_reply(message)}]"]
    text = whole[offset:]
    if len("\n".join([*head, text[: budget + 1], *tail]).encode()) > budget:
        text = within(text, max(_LEAST, budget - len("".join(head).encode()) - _FRAME))
    if (end := offset + len(text)) < len(whole):
        more = f"comms_inspect id={message.id} offset={end}, or search=WORDS"
        tail.insert(0, f"[cut at {end} of {len(whole)} characters; read on: {more}]")
    return "\n".join([*head, text, *tail])


def _shares(messages: Sequence[Message], budget: int) -> dict[str, int]:
    """Short messages stay whole, and the long ones split what is left."""
    shares = {}
    left = len(messages)
    for message in sorted(messages, key=size):
        shares[message.id] = min(size(message), budget // left)
        budget -= shares[message.id]
        left -= 1
    return shares


def batch(messages: Sequence[Message], budget: int = BUDGET) -> str:
    shares = _shares(messages, budget)
    return "\n\n".join(incoming(message, shares[message.id]) for message in messages)


def no_mail(session: SessionState | None) -> str:
    if session and session.hold:
        return f"No messages for now: {intake.REASONS[session.hold]}. Only the user can lift that."
    return "No messages."


def error(failure: CommsError, word: Wording = Do.line) -> str:
    return f"{failure.code}: {failure.worded(word)}"


def peers(me: str, found: Sequence[Peer]) -> str:
    lines = [f"You are {one_line(me)}.", *map(_peer, found)]
    if not found:
        lines.append(
            "No peers. The user can open another agent, or run `comms join` in a terminal."
        )
    return "\n".join(lines)


def _peer(peer: Peer) -> str:
    facts = [peer.kind, peer.presence, peer.tool or peer.activity, peer.hold]
    if peer.revoked:
        facts.append("revoked")
    elif not peer.approved:
        facts.append("your first message needs approval")
    if not peer.wakes:
        facts.append("reads mail only at its next turn")
    if peer.machine:
        facts.append(f"on machine {peer.machine}, whose files you cannot see")
    facts.append(peer.cwd)
    if peer.branch:
        facts.append(f"branch {peer.branch}")
    if peer.continued_at:
        facts.append("started afresh, so may not recall earlier mail")
    if peer.topic:
        facts.append(f"topic: {peer.topic}")
    return one_line(f"{peer.name} (id {peer.id}): {', '.join(filter(None, facts))}")


def described(name: str, topic: str | None) -> str:
    return one_line(f"You are {name}. Topic: {topic}" if topic else f"You are {name}.")


def idle(record: Idle) -> str:
    name = one_line(record.peer.name)
    state = "is idle already" if record.already else "has ended its turn"
    return f"{name} {state}. That does not mean that its work is done."


def receipt(record: Receipt) -> str:
    calls = [call("comms_message", respond_to=handle) for handle in record.still_waiting]
    if not calls:
        return _outcome(record)
    missed = "It is blocked on another ask, and reads nothing until you answer that"
    return f"{_outcome(record)} {missed}: {', '.join(calls)}"


def _outcome(record: Receipt) -> str:
    name = one_line(record.to.name)
    if record.state == "held":
        return f"Held ({record.id}): {name}'s person has not approved this contact. Do not resend."
    if record.state in ("queued", "relayed"):
        away = ", which is unreachable now" if record.presence == "unreachable" else ""
        return f"Queued for {name} ({record.id}): not yet on its machine{away}. Do not resend."
    if record.state in ("refused", "cancelled"):
        return f"Not delivered to {name} ({record.id}): it was {record.state}."
    if record.state == "unconfirmed":
        return f"Unconfirmed ({record.id}): {name}'s machine was removed. It may have arrived."
    if record.awaited:
        return f"Stored for {name} ({record.id}), which was waiting for it."
    if why := _delay(record):
        return f"Stored for {name} ({record.id}), not yet read ({why})."
    return f"Stored for {name} ({record.id}), not yet read."


def _delay(record: Receipt) -> str | None:
    """Why a stored message will not be read at once."""
    if record.hold:
        return intake.REASONS.get(record.hold, record.hold)
    if record.presence != "online":
        return record.presence
    if record.quiet or not record.wakes:
        return "it reads at its next turn"
    return None


def sends(results: Sequence[SendResult], word: Wording) -> str:
    lines = []
    for result in results:
        if result.receipt:
            lines.append(receipt(result.receipt))
        elif result.error:
            lines.append(one_line(f"{result.to}: {result.outcome}. {result.error.worded(word)}"))
    return "\n".join(lines)


def missing_refs(refs: Sequence[str]) -> str:
    """A last line for a result, or nothing."""
    if not refs:
        return ""
    return f"\nSent, but these refs name no file: {within(one_line(', '.join(refs)), 300)}"


def _no_reply(result: AskResult, word: Wording) -> str:
    assert result.error
    outcome = f"{result.outcome} (reason: {result.reason})" if result.reason else result.outcome
    standing = f" Request {result.request_id} is {result.state}." if result.state else ""
    if result.outcome == "timeout" and not result.reason:
        standing += f" To wait longer: {call('comms_ask', wait_for=[result.request_id])}"
    return one_line(f"{result.to}: {outcome}. {result.error.worded(word)}{standing}")


def asks(results: Sequence[AskResult], budget: int, word: Wording) -> str:
    failures = {each.request_id: _no_reply(each, word) for each in results if not each.reply}
    replies = [result.reply for result in results if result.reply]
    shares = _shares(replies, budget - len("\n\n".join(failures.values()).encode()))
    parts = []
    for result in results:
        if result.reply:
            parts.append(incoming(result.reply, shares[result.reply.id]))
        else:
            parts.append(failures[result.request_id])
    return "\n\n".join(parts)
