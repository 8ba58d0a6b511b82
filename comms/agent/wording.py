"""What a model reads: short plain text. It is given only the broker's agent projection."""

from collections.abc import Sequence

from comms.protocol import intake, reminders
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.protocol.records import (
    AskResult,
    Entry,
    Message,
    Peer,
    Progress,
    Receipt,
    SessionState,
    View,
)

reminder, is_reminder = reminders.words, reminders.is_reminder

BUDGET = 48_000  # bytes in one result, unless the host takes fewer
_LEAST = 120  # of each text, however many share the budget
_FRAME = 330  # bytes to leave for a message's heading, its notice of a cut and its last line


def within(text: str, budget: int) -> str:
    return text[:budget].encode()[:budget].decode(errors="ignore")


def size(message: Message) -> int:
    return len(incoming(message, 1 << 30).encode()) + 2


def incoming(message: Message, budget: int = BUDGET, offset: int = 0) -> str:
    """The handle frames the text. Its sender never learns it, so cannot forge the frame."""
    handle = message.respond_to or message.id
    verb = "asks" if message.ask else "replies" if message.reply_to else "says"
    sender = one_line(message.sender.name)
    head = [f"[{handle}] Peer {sender} {verb}: {one_line(message.subject)}"]
    head += [f"(Corrects {message.corrects}.)"] if message.corrects else []
    head += ["(Context lost: the request was pruned.)"] if message.context_lost else []
    head += ["(Redelivered.)"] if message.redelivered else []
    # Refs are paged with the text, as 64 long ones may not fit either.
    whole = message.text + "".join(f"\nRef: {one_line(ref)}" for ref in message.refs)
    how = f"; reply: comms_message respond_to={handle}" if message.respond_to else ""
    tail = [f"[end {handle}{how}]"]
    text = whole[offset:]
    if len("\n".join([*head, text[: budget + 1], *tail]).encode()) > budget:
        text = within(text, max(_LEAST, budget - len("".join(head).encode()) - _FRAME))
    if (end := offset + len(text)) < len(whole):
        more = f"comms_inspect id={message.id} offset={end}"
        tail.insert(0, f"[cut at {end} of {len(whole)} characters; read on: {more}]")
    return "\n".join([*head, text, *tail])


def _shares(messages: Sequence[Message], budget: int) -> dict[str, int]:
    """Short messages stay whole, and the long ones split what is left."""
    shares = {}
    for left, message in zip(range(len(messages), 0, -1), sorted(messages, key=size), strict=True):
        shares[message.id] = min(size(message), budget // left)
        budget -= shares[message.id]
    return shares


def batch(messages: Sequence[Message], budget: int = BUDGET) -> str:
    shares = _shares(messages, budget)
    return "\n\n".join(incoming(message, shares[message.id]) for message in messages)


def no_mail(session: SessionState | None) -> str:
    if session and session.hold:
        return f"No messages for now: {intake.REASONS[session.hold]}. Only the user can lift that."
    return "No messages."


def error(failure: CommsError) -> str:
    return f"{failure.code}: {failure}"


def peers(me: str, found: Sequence[Peer]) -> str:
    def line(peer: Peer) -> str:
        consent = "revoked" if peer.revoked else "" if peer.approved else "needs approval"
        facts = [peer.kind, peer.presence, peer.tool or peer.activity, peer.hold, consent, peer.cwd]
        return one_line(f"{peer.name} (id {peer.id}): {', '.join(filter(None, facts))}")

    nobody = "No peers. The user can open another agent, or run `comms join` in a terminal."
    return "\n".join([f"You are {one_line(me)}.", *(map(line, found) if found else [nobody])])


def receipt(record: Receipt) -> str:
    name = one_line(record.to.name)
    if record.state == "held":
        return f"Held ({record.id}): {name}'s person has not approved this contact. Do not resend."
    if record.awaited:
        return f"Stored for {name} ({record.id}), which was waiting for it."
    why = intake.REASONS.get(record.hold or "") or (record.presence != "online" and record.presence)
    return f"Stored for {name} ({record.id}), not yet read{f' ({why})' if why else ''}."


def asks(results: Sequence[AskResult], budget: int = BUDGET) -> str:
    def failed(result: AskResult) -> str:
        standing = f" Request {result.request_id} is {result.state}." if result.state else ""
        return one_line(f"{result.to}: {result.outcome}. {result.error}{standing}")

    failures = {result.request_id: failed(result) for result in results if not result.reply}
    replies = [result.reply for result in results if result.reply]
    shares = _shares(replies, budget - len("\n\n".join(failures.values()).encode()))
    return "\n\n".join(
        incoming(result.reply, shares[result.reply.id])
        if result.reply
        else failures[result.request_id]
        for result in results
    )


def _entry(entry: Entry, chars: int = 160) -> str:
    route = f"{entry.id} {entry.sender.name} -> {entry.recipient.name}, {entry.state}"
    if not (message := entry.message):
        return one_line(f"{route}, withheld ({entry.withheld})")
    cut = "…" if entry.cut or len(message.text) > chars else ""
    return one_line(f"{route}: {message.text[:chars]}{cut}")


def _progress(progress: Progress) -> str:
    latest = (
        f" {progress.replies} replies, latest {_entry(progress.latest)}" if progress.latest else ""
    )
    return f"{progress.id}: {progress.status} ({progress.detail}).{latest}"


def view(record: View, budget: int = BUDGET, offset: int = 0) -> str:
    lines = []
    if record.kind == "overview" and (session := record.session):
        hold = f"; {intake.REASONS[session.hold]}" if session.hold else ""
        lines.append(f"{session.waiting} waiting ({session.held} held){hold}.")
    for entry in record.messages:
        if record.kind == "message" and entry.message:
            lines.append(f"{entry.id} in {entry.exchange}: {entry.state}")
            lines.append(incoming(entry.message, budget - 2 * _FRAME, offset))
        else:
            lines.append(_entry(entry))
    lines += [f"{x.id} ({x.count} messages), latest {_entry(x.latest)}" for x in record.exchanges]
    lines += map(_progress, record.progress)
    lines += [f"More: page={record.next_page}"] if record.next_page else []
    return "\n".join(lines) or "Nothing found."
