"""What Pi shows. Its renderers cannot wait for Python, so a card is drawn once, in both forms."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from comms.agent.tools import ToolResult
from comms.protocol.inert import one_line
from comms.protocol.records import Card, Message, SessionState, Transition

from ..render import cards, lists
from ..render.host_mail import ageless
from ..render.text import Line, clip, count, quote
from ..slash.commands import HOW, PREFIX
from . import team

_COLLAPSED, _EXPANDED = 8, 400  # the most lines of one text
_OBSTACLES = {
    "draft": "after your draft",
    "dialog": "after this dialog",
    "busy": "after this step",
    "bounced": "after your next prompt",
    "quiet": "with your next prompt",
}


def details(collapsed: list[Line], expanded: list[Line] | None = None) -> dict[str, Any]:
    forms = {"collapsed": collapsed, "expanded": expanded}
    return {form: plain(map(ageless, lines)) for form, lines in forms.items() if lines is not None}


def plain(lines: Iterable[Line]) -> list[Line]:
    """Pi passes escape sequences through, so none may be left in what it gets."""
    return [[(style, one_line(text)) for style, text in line] for line in lines]


def batch(messages: Sequence[Message], width: int) -> dict[str, Any]:
    collapsed: list[Line] = []
    expanded: list[Line] = []
    for message in messages:
        collapsed += cards.message(message, width, fold=_COLLAPSED, unfold="expand to read on")
        expanded += _expanded(message, width)
    return details(collapsed, expanded)


def _expanded(record: Message, width: int) -> list[Line]:
    states = [Transition(state="stored", at=record.sent_at, by="broker")]
    return cards.message(record, width, HOW, expanded=True, states=states, fold=_EXPANDED)


def note(text: str, width: int) -> dict[str, Any]:
    return details(cards.note(text, width, "warn", "!"))


def _excerpt(text: str, width: int, most: int, style: str = "") -> list[Line]:
    lines = list(quote(text[: (most + 1) * width], width, [("dim", "│ ")], style))
    if len(lines) > most:
        return [*lines[:most], [("dim", "…")]]
    return lines


def _outgoing(arguments: Mapping[str, Any], width: int, expanded: bool) -> list[Line]:
    """What a call sends. The arguments are as the model wrote them, and may be wrong."""
    if "action" in arguments:  # only the team tools have one
        return team.call_lines(arguments, width, expanded)
    requests = arguments.get("requests")
    lines: list[Line] = []
    for request in requests if isinstance(requests, list) else [arguments]:
        if isinstance(request, dict) and isinstance(text := request.get("text"), str):
            to = request.get("to") or f"reply to {request.get('respond_to')}"
            head: Line = [("dim", "→ "), *clip([("name", str(to))], max(12, width // 3))]
            if expanded:
                lines += [head, *_excerpt(text, width, _EXPANDED)]
            else:
                lines.append(clip([*head, ("dim", " · "), ("", text[: 2 * width])], width))
    return lines


def call(arguments: Mapping[str, Any], result: ToolResult | None, width: int) -> dict[str, Any]:
    """A tool call's card: while it runs, and then with its result."""
    collapsed, expanded = _outgoing(arguments, width, False), _outgoing(arguments, width, True)
    if result:
        collapsed += _outcome(result, width, False)
        expanded += _outcome(result, width, True)
    return details(collapsed, expanded)


def _outcome(result: ToolResult, width: int, expanded: bool) -> list[Line]:
    if result.error:
        return cards.error(result.error, width)
    lines: list[Line] = []
    if result.receipt:
        lines += cards.receipt(result.receipt, width)
        if outlook := cards.outlook(result.receipt):
            lines += cards.note(outlook, width, "warn", "!")
        return lines
    if not result.asks:
        return _excerpt(result.text, width, _EXPANDED if expanded else _COLLAPSED, "dim")
    if not expanded:
        return cards.ask(result.asks, width, collapsed=True)
    for item in result.asks:
        lines += _expanded(item.reply, width) if item.reply else cards.ask([item], width)
    return lines


def approval(card: Card, width: int, height: int) -> list[Line]:
    """The card for a dialog. In a low terminal the preview gives way; what Yes does never does."""
    lines = cards.approval(card, width)
    while len(lines) > height and card.preview:
        half = card.preview[: len(card.preview) // 2]
        card = Card(**{**vars(card), "preview": f"{half}…" if len(half) > 20 else ""})
        lines = cards.approval(card, width)
    return plain(lines)


def status(state: SessionState, requests: int, obstacle: str | None) -> Line:
    """The footer. What needs the person comes first, as a narrow terminal cuts the end off."""
    parts: Line = []
    if state.hold:
        label = "paused" if state.paused else "stopped by the loop guard"
        parts.append(("warn", f"{label}: {PREFIX} resume"))
    if state.ready and obstacle in _OBSTACLES:
        parts.append(("key", f"{state.ready:,} waiting, {_OBSTACLES[obstacle]}"))
    elif state.ready:
        parts.append(("key", f"{state.ready:,} waiting"))
    elif state.hold and state.waiting > state.held:
        parts.append(("key", f"{state.waiting - state.held:,} waiting"))
    if state.held:
        parts.append(("warn", f"{state.held:,} held: {PREFIX} inspect"))
    if requests:
        parts.append(("warn", f"{count(requests, 'request')}: {PREFIX} approve"))
    line: Line = [("dim", "comms "), *clip([("dim", state.name)], 24)]
    return line + [span for part in parts for span in (("dim", " · "), part)]


def stopped(state: SessionState, width: int) -> list[Line]:
    notice = f"{lists.hold_notice(state, PREFIX)}, or type a prompt. No mail is lost."
    return cards.note(notice, width, "warn", "!")
