"""Cards: pure functions from a record and a width to styled lines.

A card has one heading, and all that a peer wrote stands behind its left edge. So no text can pass
for another message, or for a word of comms' own.
"""

from __future__ import annotations

from comms.protocol import intake
from comms.protocol.errors import CommsError
from comms.protocol.records import AskResult, Card, Message, Peer, Receipt, Transition

from . import body
from .text import UNLIMITED, Line, ago, clip, clock, flow, folder, measure, quote, spread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

WIDEST = 100
PREVIEW_LINES = 6
STATE_STYLES = {
    "queued": "warn",
    "relayed": "warn",
    "stored": "",
    "held": "warn",
    "offered": "",
    "admitted": "ok",
    "cancelled": "dim",
    "refused": "bad",
    "unconfirmed": "warn",
}


def _edge(mark: str, style: str = "dim") -> Line:
    return [(style, f"{mark} ")]


def narrowed(width: int) -> int:
    """Text is hard to read across a very wide terminal. A pipe's lines stay whole."""
    return width if width == UNLIMITED else min(width, WIDEST)


def note(text: str, width: int, style: str = "dim", mark: str = "") -> list[Line]:
    if mark:
        return flow([("", text)], width, _edge(mark, style), commands=True)
    return flow([(style, text)], width, commands=True)


def opens_with(text: str, subject: str) -> bool:
    """Whether the subject is only the start of the text, as it is when the sender gave none."""
    start = " ".join(text[:2_000].split())
    return start.startswith(" ".join(subject.rstrip("…").split()))


def _is_result(record: Message) -> bool:
    if not record.automatic:
        return False
    from comms.protocol.worker_records import is_result

    return is_result(record)


def about(record: Message) -> Line:
    """What a heading adds to the text: what a reply answers, or a subject of its own."""
    if _is_result(record):
        return [("bold", record.subject)]  # which says how it ended, and then what it answers
    if record.reply_to:
        return [("dim", "re: "), ("bold", record.subject)]
    if opens_with(record.text, record.subject):
        return []
    return [("bold", record.subject)]


def message(
    record: Message,
    width: int,
    how: str = "",
    *,
    expanded: bool = False,
    states: Sequence[Transition] = (),
    fold: int | None = None,
    unfold: str = "",
) -> list[Line]:
    """`how` says how to reply, with `{}` for the handle.

    A long text is folded unless `expanded`, or in any case after `fold` lines if that is given.
    `unfold` then says how to read on.
    """
    width = narrowed(width)
    tee = _edge("├")
    if fold is None and not expanded:
        fold = body.FOLD
    prefix = how.partition(" ")[0] or "comms"

    lines = _heading(record, width)
    for label in warnings(record):
        lines += flow([("warn", label)], width, tee, tee)
    unfold = unfold or f"{prefix} inspect {record.id}"
    lines += body.folded(record.text, width, _edge("│"), fold, unfold)
    for ref in record.refs:
        lines += flow([("dim", f"{ref_label(record)} "), ("", ref)], width, tee, tee)
    if expanded:
        answers = f" · answers {record.reply_to}" if record.reply_to else ""
        lines += flow([("dim", f"{record.id} · {record.exchange}{answers}")], width, tee, tee)
    for step in states:
        lines += flow(_step(step, record), width, tee, tee)
    return lines + _footer(record, width, how)


def route(sender: str, recipient: str, width: int) -> Line:
    side = max(12, width // 3)
    return [*clip([("name", sender)], side), ("dim", " → "), *clip([("", recipient)], side)]


def _heading(record: Message, width: int) -> list[Line]:
    heading = [*_edge("╭"), *route(record.sender.name, record.recipient.name, width)]
    if subject := about(record):
        heading += [("dim", " · "), *subject]
    lines = [spread(heading, [("dim", ago(record.sent_at))], width)]
    was_cut = ("dim", "…") in lines[0]
    if subject and was_cut and not record.reply_to:
        lines += flow([("dim", "subject "), *subject], width, _edge("├"), _edge("├"))
    return lines


def warnings(record: Message) -> list[str]:
    """What a reader has to know before the text."""
    labels = []
    if record.failed:
        labels.append("failed: the command did not succeed")
    if record.corrects:
        labels.append(f"corrects {record.corrects}")
    if record.context_lost:
        labels.append("context lost: the request that this answers was pruned")
    if record.redelivered:
        labels.append("redelivered: you may have seen this before")
    return labels


def ref_label(record: Message) -> str:
    """The refs of a message from another machine are paths over there."""
    return f"ref on {record.machine}" if record.machine else "ref"


def _step(step: Transition, record: Message) -> Line:
    """A state, and the side that brought it about. `by` names only the program that saw it."""
    recipient = record.recipient.name
    if step.by not in ("", "broker"):
        recipient += f" ({step.by})"
    sides = {
        "held": f"until {record.recipient.name} approves",
        "offered": f"to {recipient}",
        "admitted": f"by {recipient}",
        "cancelled": f"by {record.sender.name}",
    }
    side = sides.get(step.state, f"by {step.by}")
    state = (STATE_STYLES.get(step.state, ""), f"{step.state:<9}")
    return [state, ("dim", f" {clock(step.at)} {side}")]


def _follow_up(record: Message, how: str) -> Line:
    """How to give the worker more to do, if this is its result and is the viewer's own mail."""
    if not (record.respond_to and _is_result(record)):
        return []
    if how.startswith("/"):  # behind a slash, a reply is the follow-up
        return [("dim", "follow up: "), ("key", how.format(record.respond_to))]
    return [("key", f'comms followup {record.sender.id} "…"')]


def _footer(record: Message, width: int, how: str) -> list[Line]:
    remarks: Line = []
    command: Line = []
    if follow_up := _follow_up(record, how):
        return flow(follow_up, width, _edge("╰"))
    if record.automatic:
        remarks.append(("dim", "automatic reply  "))
    if record.quiet:
        remarks.append(("dim", "quiet  "))
    if how and record.respond_to:
        command.append(("key", how.format(record.respond_to)))
        if record.ask:
            remarks.append(("warn", "asks for a reply  "))
    if not remarks and not command:
        return [[("dim", "╰")]]
    tee, end = _edge("├"), _edge("╰")
    if remarks and command and measure([*end, *remarks, *command]) > width:
        return flow(remarks, width, tee, tee) + flow(command, width, end)  # in one piece
    return flow([*remarks, *command], width, end)


def approval(card: Card, width: int) -> list[Line]:
    """Who, about what, what Yes and No do, a preview, the exact ID. The prompt comes after."""
    width = narrowed(width)
    bar = _edge("│", "warn")
    indent = max([5, *(len(label) for label, _ in card.facts)]) + 1

    def field(label: str, value: Line) -> list[Line]:
        return flow(value, width, [*bar, ("dim", label.ljust(indent))], [*bar, ("", " " * indent)])

    def who(peer: Peer, *more: str) -> Line:
        facts = ", ".join([peer.kind, *more, f"in {folder(peer.cwd)}"])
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
    lines += _preview(card, width, bar, indent)
    if card.peer:
        lines += field("ID", [("", card.peer.id)])
    return lines


def _preview(card: Card, width: int, bar: Line, indent: int) -> list[Line]:
    """The text as it was typed, with no markup drawn, less a first line that is the subject."""
    label, text = "Text", card.preview
    first, _, rest = text.strip().partition("\n")
    if card.subject and first.strip() == card.subject:
        label, text = "More", rest.lstrip("\r\n")
    if not text:
        return []
    lines = list(quote(text, width, [*bar, ("", " " * indent), ("dim", "> ")]))
    lines[0][len(bar)] = ("dim", label.ljust(indent))
    if len(lines) > PREVIEW_LINES and not card.whole:
        return [*lines[:PREVIEW_LINES], [*bar, ("dim", " " * indent + "… and more")]]
    return lines


def prompt(question: str) -> Line:
    return [("warn", "╰ "), ("bold", f"{question} [y/N] ")]


QUESTION = "Approve?"
PROMPT = prompt(QUESTION)


def cancelled() -> CommsError:
    return CommsError("INTERRUPTED", "The card was cancelled.", "Nothing was approved or sent.")


def error(failure: CommsError, width: int) -> list[Line]:
    cause, _, more = failure.message.partition("\n")
    lines = flow([("", cause), ("dim", f" ({failure.code})")], width, _edge("✗", "bad"))
    if more:
        lines += quote(more, width, _edge("  │"))
    return lines + note(failure.next_action, width, "dim", "→")


def receipt(record: Receipt, width: int) -> list[Line]:
    mark = _edge("✓", "ok")
    if STATE_STYLES.get(record.state) in ("warn", "bad"):
        mark = _edge("!", "warn")
    line: Line = [("", f"{record.state.capitalize()} for "), ("name", record.to.name)]
    return flow([*line, ("dim", f" · {record.id}")], width, mark)


def sent(text: str, record: Receipt, width: int) -> list[Line]:
    """One's own message, in a conversation."""
    width = narrowed(width)
    heading: Line = [("dim", "╭ you → "), ("name", record.to.name)]
    state = (STATE_STYLES.get(record.state) or "dim", record.state)
    lines = [clip(heading, width)]
    lines += body.folded(text, width, _edge("│"), body.FOLD, f"/comms inspect {record.id}")
    lines += flow([state, ("dim", f" · {record.id}")], width, _edge("╰"))
    if obstacle := outlook(record):
        lines += note(obstacle, width, "warn", "!")
    return lines


def outlook(record: Receipt) -> str:
    """Why a message will not be read right away; empty if nothing is in its way."""
    name = record.to.name
    if record.state == "held":
        return f"{name} has not approved this contact. The message arrives once they do."
    if record.presence == "unreachable":
        return f"{name} cannot be reached now. The message waits on this machine."
    if record.state != "stored" or record.awaited:
        return ""
    if record.hold:
        return f"At {name}, {intake.REASONS.get(record.hold, record.hold)}. The message waits."
    if record.presence == "away":
        return f"{name} is not listening. In its terminal, run: comms inbox (or comms join)"
    if record.presence == "offline":
        return f"{name} is offline. The message waits for it."
    if not record.wakes:
        return f"Mail cannot wake {name}: it reads at its next turn."
    return ""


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
        if collapsed:
            lines.append(_outcome_line(result, width))
        elif result.reply:
            lines += message(result.reply, width, how, expanded=expanded)
        elif result.error:
            lines += _no_reply(result, result.error, width)
    return lines


def _outcome_line(result: AskResult, width: int) -> Line:
    mark, style, name, outcome, gist = "✗", "bad", result.to, result.reason or result.outcome, ""
    if reply := result.reply:
        name, gist = reply.sender.name, reply.text[:200]
        if reply.failed:
            outcome = "failed"
        else:
            mark, style = "✓", "ok"
    elif result.error:
        gist = result.error.message
    who = clip([("name", name)], max(12, width // 3))
    line = [*_edge(mark, style), *who, (style, f" {outcome}"), ("dim", " · "), ("", gist)]
    return clip(line, width)


def _no_reply(result: AskResult, failure: CommsError, width: int) -> list[Line]:
    who = clip([("name", result.to)], max(12, width // 3))
    line = [
        *who,
        ("bad", f" {result.reason or result.outcome}"),
        ("dim", " · "),
        ("", failure.message),
    ]
    lines = flow(line, width, _edge("✗", "bad"))
    if result.state:
        standing = f"The request {result.request_id} is {result.state}."
        lines += flow([("dim", standing)], width, [("", "  ")])
    return lines + note(failure.next_action, width, "dim", "→")
