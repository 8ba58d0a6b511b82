"""What Pi shows. Its renderers cannot wait for Python, so a card is drawn once, in both forms."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from comms.agent.tools import ToolResult
from comms.protocol.inert import one_line
from comms.protocol.records import Card, Message, SessionState, Step

from ..render import cards, lists
from ..render.text import Line, clip, count, quote
from ..slash.commands import HOW, PREFIX

_COLLAPSED, _EXPANDED = 8, 400  # the most lines of one text
_AGE = re.compile(r"just now|\d+[smhd] ago")
_OBSTACLES = {
    "draft": "after your draft",
    "dialog": "after this dialog",
    "busy": "after this step",
    "bounced": "after your next prompt",
}


def details(collapsed: list[Line], expanded: list[Line] | None = None) -> dict[str, Any]:
    forms = {"collapsed": collapsed, "expanded": expanded}
    return {form: plain(map(_ageless, lines)) for form, lines in forms.items() if lines is not None}


def plain(lines: Iterable[Line]) -> list[Line]:
    """Pi passes escape sequences through, so none may be left in what it gets."""
    return [[(style, one_line(text)) for style, text in line] for line in lines]


def _ageless(line: Line) -> Line:
    """A heading without its "just now", which would stay in the transcript for ever."""
    if len(line) < 3 or line[-2] != ("", "  ") or not _AGE.fullmatch(line[-1][1]):
        return line
    return line[:-2] if line[-3][1].strip() else line[:-3]


def batch(messages: Sequence[Message], width: int) -> dict[str, Any]:
    return details(
        *([line for m in messages for line in _message(m, width, full)] for full in (False, True))
    )


def _message(record: Message, width: int, expanded: bool) -> list[Line]:
    most = _EXPANDED if expanded else _COLLAPSED
    start = Message(**{**vars(record), "text": record.text[: (most + 1) * width]})
    states = [Step(state="stored", at=record.sent_at, by="broker")] * expanded
    lines = cards.message(start, width, HOW * expanded, expanded=expanded, states=states)
    body = [index for index, line in enumerate(lines) if line[0][1].startswith("│")]
    if len(body) > most or start.text != record.text:
        way = f"{PREFIX} inspect {record.id}" if expanded else "expand to read on"
        lines[body[:most][-1] + 1 : body[-1] + 1] = [clip([("dim", f"├ … {way}")], width)]
    return lines


def _excerpt(text: str, width: int, most: int, style: str = "") -> list[Line]:
    lines = list(quote(text[: (most + 1) * width], width, [("dim", "│ ")], style))
    return lines[:most] + [[("dim", "…")]] * (len(lines) > most)


def _outgoing(arguments: Mapping[str, Any], width: int, expanded: bool) -> list[Line]:
    """What a call sends. The arguments are as the model wrote them, and may be wrong."""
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

    def outcome(expanded: bool) -> list[Line]:
        if result is None:
            return []
        if result.error:
            return cards.error(result.error, width)
        if result.receipt:
            outlook = cards.outlook(result.receipt)
            more = cards.note(outlook, width, "warn", "!") if outlook else []
            return cards.receipt(result.receipt, width) + more
        if not result.asks:
            return _excerpt(result.text, width, _EXPANDED if expanded else _COLLAPSED, "dim")
        if not expanded:
            return cards.ask(result.asks, width, collapsed=True)
        return [
            line
            for item in result.asks
            for line in (
                _message(item.reply, width, True) if item.reply else cards.ask([item], width)
            )
        ]

    return details(*(_outgoing(arguments, width, full) + outcome(full) for full in (False, True)))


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
    if waiting := state.ready or (state.hold and state.waiting - state.held):
        when = _OBSTACLES.get(obstacle or "") if state.ready else None
        parts.append(("key", f"{waiting:,} waiting" + f", {when}" * bool(when)))
    if state.held:
        parts.append(("warn", f"{state.held:,} held: {PREFIX} inspect"))
    if requests:
        parts.append(("warn", f"{count(requests, 'request')}: {PREFIX} approve"))
    line: Line = [("dim", "comms "), *clip([("dim", state.name)], 24)]
    return line + [span for part in parts for span in (("dim", " · "), part)]


def stopped(state: SessionState, width: int) -> list[Line]:
    notice = f"{lists.hold_notice(state, PREFIX)}, or type a prompt. No mail is lost."
    return cards.note(notice, width, "warn", "!")
