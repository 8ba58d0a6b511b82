"""The views of `comms_inspect`, as a model reads them."""

import re
import time

from comms.agent import wording
from comms.agent.phrasing import Wording, call
from comms.protocol import durations, intake
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do
from comms.protocol.inert import one_line
from comms.protocol.records import Entry, Exchange, OpenAsk, Progress, View

_CHARS = 160  # of a text in a list
_FRAME = 660  # bytes to leave around one whole message
_RECENT = 5
_LEAD = 200  # characters shown before a match
_STATES = {
    "stored": "not yet read",
    "offered": "being handed over",
    "admitted": "read",
    "held": "held until a person approves",
}


def view(record: View, budget: int, offset: int) -> str:
    lines = []
    for entry in record.messages:
        if record.kind == "message" and entry.message:
            lines.append(f"{entry.id} in {entry.exchange}: {_state(entry)}, {_sent(entry)}")
            lines.append(wording.incoming(entry.message, budget - _FRAME, offset))
        else:
            lines.append(_entry(entry))
    lines += map(_exchange, record.exchanges)
    lines += map(_progress, record.progress)
    if record.next_page:
        lines.append(f"More: the same call with page={record.next_page}")
    return "\n".join(lines) or "Nothing found. comms_inspect with no arguments shows what there is."


def match_in(record: View, words: str) -> int:
    """The offset from which a message shows these words, or else the longest of them."""
    message = record.messages[0].message if record.kind == "message" else None
    if not message:
        raise CommsError("BAD_INPUT", "With `search`, `id` is a message that you can read.")
    for wanted in (words, max(words.split(), key=len)):
        if match := re.search(re.escape(wanted), message.text, re.IGNORECASE):
            return max(0, match.start() - _LEAD)
    raise CommsError("NOT_FOUND", f"{message.id} does not hold that.", "Try other words.")


def duties(record: View, word: Wording) -> list[str]:
    """Of the overview: what this session owes and awaits, and the mail that it has yet to take."""
    session = record.session
    assert session
    lines = [one_line(f"You are {session.name} (id {session.id}).")]
    lines += [_owed(each) for each in record.open_asks if each.entry.sender.id != session.id]
    lines += [_awaited(each) for each in record.open_asks if each.entry.sender.id == session.id]
    if not record.open_asks:
        lines.append("You owe no reply, and await none.")
    lines += [f"Uncertain send {_progress(each)}" for each in record.progress]
    mail = f"Unread mail: {session.waiting} waiting ({session.held} held)."
    if session.hold:
        mail += f" Only the user can let it in: {intake.REASONS[session.hold]}."
    elif session.ready:
        mail += f" Take it: {word(Do('inbox'))}"
    return [*lines, mail, *map(_entry, record.messages)]


def recent(record: View) -> list[str]:
    """The rest of the overview."""
    if not record.exchanges:
        return []
    live = [each for each in record.exchanges if each.latest.state != "cancelled"]
    return ["The latest exchanges (comms_inspect finds others):", *map(_exchange, live[:_RECENT])]


def ago(moment: float) -> str:
    seconds = max(0, round(time.time() - moment))
    if seconds >= 120:
        seconds -= seconds % 60
    return f"{durations.spell(seconds)} ago"


def _owed(ask: OpenAsk) -> str:
    entry = ask.entry
    waits = "is waiting now" if ask.blocked else "has stopped waiting"
    line = f"You owe {entry.sender.name} a reply. It asked {_sent(entry)} and {waits}"
    if entry.message:
        line += f" ({call('comms_message', respond_to=entry.message.respond_to)})"
    return one_line(f"{line}: {_gist(entry)}")


def _awaited(ask: OpenAsk) -> str:
    entry = ask.entry
    standing = _state(entry)
    how = call("comms_ask", wait_for=[entry.id])
    line = f"You await {entry.recipient.name}. You asked {_sent(entry)}, {standing} ({how})"
    return one_line(f"{line}: {_gist(entry)}")


def _exchange(record: Exchange) -> str:
    return f"{record.id} ({record.count} messages), latest {_entry(record.latest)}"


def _entry(entry: Entry) -> str:
    route = f"{entry.sender.name} -> {entry.recipient.name}"
    return one_line(f"{entry.id} {route}, {_sent(entry)}, {_state(entry)}: {_gist(entry)}")


def _gist(entry: Entry) -> str:
    if not entry.message:
        return f"withheld ({entry.withheld})"
    text = entry.message.text
    if entry.offset:
        how = call("comms_inspect", id=entry.id, offset=entry.offset)
        return f"…{text[:_CHARS]}… (read from there: {how})"
    if entry.cut or len(text) > _CHARS:
        return f"{text[:_CHARS]}… (all of it: {call('comms_inspect', id=entry.id)})"
    return text


def _state(entry: Entry) -> str:
    return _STATES.get(entry.state, entry.state)


def _sent(entry: Entry) -> str:
    return ago(entry.states[0].at)


def _progress(progress: Progress) -> str:
    line = f"{progress.id}: {progress.status} ({progress.detail})."
    if progress.latest:
        line += f" {progress.replies} replies, latest {_entry(progress.latest)}"
    return line
