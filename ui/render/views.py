"""The broker's views as rows of lines, for the inspector and for plain output alike."""

from __future__ import annotations

from comms.protocol.records import Entry, Exchange, Progress, View

from . import cards, lists
from .text import Line, ago, count, flow, spread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    # The ID that a row opens, if any, and its lines.
    Item = tuple[str | None, list[Line]]

_PROGRESS_STYLES = {"replied": "ok", "no_reply": ""}


def heading(text: str, first: bool = False, number: int = 0) -> Item:
    line = [("bold", text), ("dim", f" {number:,}" if number else "")]
    return None, [line] if first else [[], line]


def entry_lines(entry: Entry, width: int, ident: str = "", extra: str = "") -> list[Line]:
    """Two lines: who and what state, then what it is about."""
    state = (cards.STATE_STYLES.get(entry.state, ""), entry.state)
    route = cards.route(entry.sender.name, entry.recipient.name, width)
    return [
        spread(
            [*route, ("", "  "), state, ("dim", extra)], [("dim", ago(entry.states[0].at))], width
        ),
        spread([("", "  "), *_gist(entry)], [("dim", ident or entry.id)], width),
    ]


def _gist(entry: Entry) -> Line:
    if not (message := entry.message):
        return [("warn", f"withheld: {entry.withheld}")]
    if entry.offset:
        return [("", f"…{message.text.strip()}")]
    if not cards.about(message):
        return [("", message.subject)]
    answers = "re: " if message.reply_to else ""
    return [("dim", answers), ("", message.subject), ("dim", f" — {message.text.strip()}")]


def exchange_item(exchange: Exchange, width: int) -> Item:
    extra = ""
    if exchange.count > 1:
        extra = f" · {exchange.count} messages" if width >= 60 else f" · {exchange.count}"
    return exchange.id, entry_lines(exchange.latest, width, exchange.id, extra)


def _whole(entry: Entry, width: int, how: str, every_state: bool) -> list[Line]:
    if not entry.message:
        return entry_lines(entry, width)
    entry.message.ask &= entry.state != "admitted"
    # The latest step need not be the present state: held or offered mail can go back to waiting.
    present = [step for step in entry.states if step.state == entry.state][-1:]
    states = entry.states if every_state else present
    lines = cards.message(entry.message, width, how, expanded=True, states=states)
    if every_state and entry.state != entry.states[-1].state:
        lines += cards.note(f"  It is {entry.state} again now.", width, "warn")
    if entry.cut:
        lines += cards.note(f"  Cut short; open {entry.id} for all of it.", width)
    return lines


def _progress(progress: Progress, width: int) -> Item:
    replies = f" · {count(progress.replies, 'reply', 'replies')}" if progress.replies else ""
    line: Line = [(_PROGRESS_STYLES.get(progress.status, "warn"), progress.status)]
    lines = flow([*line, ("dim", f" · {progress.id} · {progress.detail}{replies}")], width)
    if latest := progress.latest:
        return latest.id, lines + entry_lines(latest, width)
    return None, lines


def printed(view: View, width: int, prefix: str) -> list[Line]:
    """The whole view, for where there is nothing to select."""
    lines: list[Line] = []
    for _, part in items(view, width, prefix):
        lines += part
    return lines


def items(view: View, width: int, prefix: str) -> Iterator[Item]:
    """`prefix` is how commands are typed here: `comms` or `/comms`."""
    if view.kind == "overview":
        yield from _overview(view, width, prefix)
        return
    if view.peer:
        yield None, [*lists.peer_lines([view.peer], width, consent=False), []]
    how = f"{prefix} reply {{}} TEXT"
    for entry in view.messages:
        if view.kind == "message":
            yield None, _whole(entry, width, how, every_state=True)
        elif view.kind == "exchange":
            yield entry.id, _whole(entry, width, how, every_state=False)
        else:
            yield entry.id, entry_lines(entry, width)
    for exchange in view.exchanges:
        yield exchange_item(exchange, width)
    for progress in view.progress:
        yield _progress(progress, width)
    if not (view.messages or view.exchanges or view.progress):
        nothing = "Nothing matches." if view.kind == "search" else "Nothing here."
        yield None, cards.note(nothing, width)


def _overview(view: View, width: int, prefix: str) -> Iterator[Item]:
    if session := view.session:
        yield None, flow([("name", session.name), ("dim", f" · {lists.mail(session)}")], width)
        if session.hold:
            yield None, cards.note(lists.hold_notice(session, prefix), width, "warn")
    if view.messages:
        yield heading("Waiting")
        yield from ((entry.id, entry_lines(entry, width)) for entry in view.messages)
    if view.more_waiting:
        yield "waiting", cards.note(f"More wait: {prefix} inspect --waiting", width)
    if view.progress:
        yield heading("Sends that ended uncertain")
        yield from (_progress(progress, width) for progress in view.progress)
    yield heading("Exchanges")
    yield from (exchange_item(exchange, width) for exchange in view.exchanges)
    if not view.exchanges:
        yield None, cards.note(f"None yet. Start one with: {prefix} ask PEER TEXT", width)
