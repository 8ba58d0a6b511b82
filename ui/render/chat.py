"""The log as a chat on a screen, and as Markdown for a file."""

from __future__ import annotations

import re
import time

from comms.protocol.inert import inert, one_line
from comms.protocol.records import Entry

from . import body, cards
from .text import Line, flow, spread

_STATES = {"admitted": "", "stored": "not read yet", "offered": "arriving"}
_MARKUP = r"[\\`*_\[\]<>&|~#]"


def _when(entry: Entry, form: str) -> str:
    return time.strftime(form, time.localtime(entry.states[0].at))


def day(entry: Entry) -> str:
    return _when(entry, "%a %d %b %Y")


def _standing(entry: Entry) -> str:
    """Nothing is said of a message that was read."""
    return _STATES.get(entry.state, entry.state)


def day_line(entry: Entry) -> Line:
    return [("dim", f"── {day(entry)} ──")]


def lines(entry: Entry, width: int, prefix: str) -> list[Line]:
    width = cards.narrowed(width)
    indent = " " * len("00:00 ")
    gutter, tee = [("dim", f"{indent}│ ")], [("dim", f"{indent}├ ")]
    message = entry.message
    heading = [("dim", _when(entry, "%H:%M "))]
    heading += cards.route(entry.sender.name, entry.recipient.name, width)
    if message and (subject := cards.about(message)):
        heading += [("dim", " · "), *subject]
    aside = [("dim", entry.exchange)]
    if standing := _standing(entry):
        aside = [("warn", standing), ("dim", " · "), *aside]
    drawn = [spread(heading, aside, width)]
    if not message:
        return drawn + flow([("warn", f"withheld: {entry.withheld}")], width, tee, tee)
    for label in cards.warnings(message):
        drawn += flow([("warn", label)], width, tee, tee)
    drawn += body.folded(message.text, width, gutter, body.FOLD, f"{prefix} inspect {entry.id}")
    for ref in message.refs:
        drawn += flow([("dim", f"{cards.ref_label(message)} "), ("", ref)], width, tee, tee)
    return drawn


def markdown(entry: Entry) -> str:
    """The text is a quoted code block, so none of it is HTML, an image or another's heading."""
    message = entry.message
    title = f"{entry.sender.name} → {entry.recipient.name}"
    if message and (subject := cards.about(message)):
        title += " · " + "".join(text for _, text in subject)
    facts = [_when(entry, "%Y-%m-%d %H:%M:%S"), entry.exchange, entry.id, _standing(entry)]
    if message:
        facts += cards.warnings(message)
    else:
        facts.append(f"withheld: {entry.withheld}")
    blocks = [f"### {literal(title)}", literal(" · ".join(filter(None, facts)))]
    if message:
        blocks.append(fenced(message.text))
        blocks += [f"- {cards.ref_label(message)}: {literal(ref)}" for ref in message.refs]
    return "\n\n".join(blocks) + "\n"


def fenced(text: str) -> str:
    text = inert(text).rstrip("\n")
    fence = "`" + max(["``", *re.findall("`+", text)], key=len)
    quoted = [f"{fence}text", *text.split("\n"), fence]
    return "\n".join(f"> {line}" if line else ">" for line in quoted)


def literal(text: str) -> str:
    return re.sub(_MARKUP, r"\\\g<0>", one_line(text))
