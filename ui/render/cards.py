"""Cards: pure functions from a record and a width to styled lines."""

from __future__ import annotations

from comms.protocol import intake
from comms.protocol.errors import CommsError
from comms.protocol.records import AskResult, Card, Message, Peer, Receipt, Step

from .text import Line, ago, clip, clock, flow, folder, measure, quote, spread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

WIDEST = 100
PREVIEW_LINES = 6
STATE_STYLES = {"stored": "", "held": "warn", "offered": "", "admitted": "ok", "cancelled": "dim"}


def _edge(mark: str, style: str = "dim") -> Line:
    return [(style, f"{mark} ")]


def _narrowed(width: int) -> int:
    """Text is hard to read across a very wide terminal. A pipe's lines stay whole."""
    return WIDEST if WIDEST < width < 10_000 else width


def note(text: str, width: int, style: str = "dim", mark: str = "") -> list[Line]:
    return flow([("" if mark else style, text)], width, _edge(mark, style) if mark else None)


def message(
    record: Message,
    width: int,
    how: str = "",
    *,
    expanded: bool = False,
    states: Sequence[Step] = (),
) -> list[Line]:
    """`how` says how to reply, with `{}` for the handle."""
    width = _narrowed(width)
    bar, tee = _edge("│"), _edge("├")
    heading: Line = [
        *_edge("╭"),
        *clip([("name", record.sender.name)], max(12, width // 3)),
        ("dim", " → "),
        *clip([("", record.recipient.name)], max(12, width // 3)),
        ("dim", " · "),
        ("bold", record.subject),
    ]
    lines = [spread(heading, [("dim", ago(record.sent_at))], width)]
    repeats = record.reply_to or record.text.lstrip().startswith(record.subject.rstrip("…"))
    if not repeats and any(text == "…" for _, text in lines[0]):
        lines += flow([("dim", "subject "), ("bold", record.subject)], width, tee, tee)
    labels = (
        record.corrects and f"corrects {record.corrects}",
        record.context_lost and "context lost: the request that this answers was pruned",
        record.redelivered and "redelivered: you may have seen this before",
    )
    for label in filter(None, labels):
        lines += flow([("warn", str(label))], width, tee, tee)
    lines += quote(record.text, width, bar)
    for ref in record.refs:
        lines += flow([("dim", "ref "), ("", ref)], width, tee, tee)
    if expanded:
        answers = f" · answers {record.reply_to}" if record.reply_to else ""
        lines += flow([("dim", f"{record.id} · {record.exchange}{answers}")], width, tee, tee)
    for step in states:
        state = (STATE_STYLES.get(step.state, ""), f"{step.state:<9}")
        lines += flow([state, ("dim", f" {clock(step.at)} by {step.by}")], width, tee, tee)
    remarks: Line = [("dim", "automatic reply  ")] if record.automatic else []
    command: Line = [("key", how.format(record.respond_to))] if how and record.respond_to else []
    remarks += [("warn", "asks for a reply  ")] if command and record.ask else []
    if remarks and measure([*tee, *remarks, *command]) > width:  # keep the command in one piece
        lines, remarks = lines + flow(remarks, width, tee, tee), []
    footer = [*remarks, *command]
    return lines + flow(footer, width, _edge("╰") if footer else [("dim", "╰")])


def approval(card: Card, width: int) -> list[Line]:
    """Who, about what, what Yes and No do, a preview, the exact ID. The prompt comes after."""
    width = _narrowed(width)
    bar = _edge("│", "warn")

    def field(label: str, value: Line) -> list[Line]:
        return flow(value, width, [*bar, ("dim", f"{label:<5} ")], [*bar, ("", " " * 6)])

    def who(peer: Peer, *about: str) -> Line:
        facts = ", ".join([peer.kind, *about, f"in {folder(peer.cwd)}"])
        return [("name", peer.name), ("dim", f" · {facts}")]

    lines = flow([("bold", card.title)], width, _edge("╭", "warn"), bar)
    if card.requester and card.peer:
        lines += field("For", who(card.requester))
        lines += field("Peer", who(card.peer, card.peer.presence))
    if card.subject:
        lines += field("About", [("", card.subject)])
    lines += field("Yes", [("", card.yes)])
    if card.command:
        import shlex

        lines += field("Runs", [("warn", shlex.join(card.command))])
    for label, value in card.facts:
        lines += field(label, [("", value)])
    lines += field("No", [("", card.no)])
    if card.preview:
        preview = list(quote(card.preview, width, [*bar, ("", " " * 6), ("dim", "> ")]))
        preview[0][len(bar)] = ("dim", "Text  ")
        lines += preview[:PREVIEW_LINES]
        lines += [[*bar, ("dim", "      … and more")]] if len(preview) > PREVIEW_LINES else []
    if card.peer:
        lines += field("ID", [("", card.peer.id)])
    return lines


def prompt(question: str) -> Line:
    return [("warn", "╰ "), ("bold", f"{question} [y/N] ")]


QUESTION = "Approve?"
PROMPT = prompt(QUESTION)


def cancelled() -> CommsError:
    return CommsError("INTERRUPTED", "The card was cancelled.", "Nothing was approved or sent.")


def for_person(failure: CommsError) -> CommsError:
    """The broker words a No for an agent, which must not retry. The person who said it may."""
    if failure.code != "DECLINED":
        return failure
    done, verb = ("started", "spawn") if failure.details.get("spawn") else ("sent", "send")
    again = f"If you change your mind, {verb} it again."
    return CommsError("DECLINED", f"You said No, so nothing was {done}.", again, **failure.details)


def error(failure: CommsError, width: int) -> list[Line]:
    cause, *more = failure.message.split("\n")
    lines = flow([("", cause), ("dim", f" ({failure.code})")], width, _edge("✗", "bad"))
    lines += quote("\n".join(more), width, _edge("  │")) if more else []
    return lines + note(failure.next_action, width, "dim", "→")


def receipt(record: Receipt, width: int) -> list[Line]:
    held = record.state == "held"
    mark = _edge("!", "warn") if held else _edge("✓", "ok")
    line: Line = [("", f"{record.state.capitalize()} for "), ("name", record.to.name)]
    return flow([*line, ("dim", f" · {record.id}")], width, mark)


def sent(text: str, record: Receipt, width: int) -> list[Line]:
    """One's own message, in a conversation."""
    width = _narrowed(width)
    heading: Line = [("dim", "╭ you → "), ("name", record.to.name)]
    state = (STATE_STYLES.get(record.state) or "dim", record.state)
    lines = [clip(heading, width), *quote(text, width, _edge("│"))]
    lines += flow([state, ("dim", f" · {record.id}")], width, _edge("╰"))
    return lines + (note(said, width, "warn", "!") if (said := outlook(record)) else [])


def outlook(record: Receipt) -> str:
    """Why a stored message will not be read right away; empty if nothing is in its way."""
    name = record.to.name
    if record.state == "held":
        return f"{name} has not approved this contact. It arrives if their person does."
    if record.state != "stored" or record.awaited:
        return ""
    if record.hold:
        return f"At {name}, {intake.REASONS.get(record.hold, record.hold)}. The message waits."
    if record.presence == "away":
        return f"{name} is not listening. In its terminal, run: comms inbox (or comms join)"
    return f"{name} is offline. The message waits for it." if record.presence == "offline" else ""


def ask(
    results: Sequence[AskResult],
    width: int,
    how: str = "",
    *,
    collapsed: bool = False,
    expanded: bool = False,
) -> list[Line]:
    """Every item's outcome: one line each if `collapsed`, or else with the whole reply or cause."""
    lines: list[Line] = []
    for result in results:
        reply, failure = result.reply, result.error
        if reply and not collapsed:
            lines += message(reply, width, how, expanded=expanded)
            continue
        mark, style = ("✓", "ok") if reply else ("✗", "bad")
        name = clip([("name", reply.sender.name if reply else result.to)], max(12, width // 3))
        line = [*name, (style, f" {result.outcome}")]
        if collapsed:
            said = reply.text[:200] if reply else failure.message if failure else ""
            lines.append(clip([*_edge(mark, style), *line, ("dim", " · "), ("", said)], width))
        elif failure:
            lines += flow([*line, ("dim", " · "), ("", failure.message)], width, _edge(mark, style))
            if result.state:
                standing = f"The request {result.request_id} is {result.state}."
                lines += flow([("dim", standing)], width, [("", "  ")])
            lines += note(failure.next_action, width, "dim", "→")
    return lines
