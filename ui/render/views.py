"""The broker's views as rows of lines, for the inspector and for plain output alike."""

from __future__ import annotations

from comms.protocol.records import Entry, Exchange, Progress, View

from . import cards, lists
from .text import Line, ago, clip, count, flow, spread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    # The ID that a row opens, if any, and its lines.
    Item = tuple[str | None, list[Line]]

_PROGRESS_STYLES = {"replied": "ok", "no_reply": ""}


def heading(text: str, first: bool = False) -> Item:
    return None, [[("bold", text)]] if first else [[], [("bold", text)]]


def entry_lines(entry: Entry, width: int, ident: str = "", extra: str = "") -> list[Line]:
    """Two lines: who and what state, then what it is about."""
    state = (cards.STATE_STYLES.get(entry.state, ""), entry.state)
    side = max(10, width // 3)
    route = [*clip([("name", entry.sender.name)], side), ("dim", " → ")]
    route += [*clip([("", entry.recipient.name)], side), ("", "  "), state, ("dim", extra)]
    if message := entry.message:
        about: Line = [("", f"  {message.subject}")]
        if not message.text.lstrip().startswith(message.subject.rstrip("…")):
            about.append(("dim", f" — {message.text.strip()}"))
    else:
        about = [("warn", f"  withheld: {entry.withheld}")]
    return [
        spread(route, [("dim", ago(entry.states[0].at))], width),
        spread(about, [("dim", ident or entry.id)], width),
    ]


def exchange_item(exchange: Exchange, width: int) -> Item:
    extra = f" · {exchange.count}{' messages' * (width >= 60)}" if exchange.count > 1 else ""
    return exchange.id, entry_lines(exchange.latest, width, exchange.id, extra)


def _whole(entry: Entry, width: int, how: str, steps: int) -> list[Line]:
    if not entry.message:
        return entry_lines(entry, width)
    entry.message.ask &= entry.state != "admitted"
    lines = cards.message(entry.message, width, how, expanded=True, states=entry.states[-steps:])
    return lines + (
        cards.note(f"  Cut short; open {entry.id} for all of it.", width) if entry.cut else []
    )


def _progress(progress: Progress, width: int) -> Item:
    replies = f" · {count(progress.replies, 'reply', 'replies')}" if progress.replies else ""
    line: Line = [(_PROGRESS_STYLES.get(progress.status, "warn"), progress.status)]
    lines = flow([*line, ("dim", f" · {progress.id} · {progress.detail}{replies}")], width)
    latest = progress.latest
    return (latest.id, lines + entry_lines(latest, width)) if latest else (None, lines)


def items(view: View, width: int, prefix: str) -> Iterator[Item]:
    """`prefix` is how commands are typed here: `comms` or `/comms`."""
    if view.kind == "overview":
        yield from _overview(view, width, prefix)
        return
    if view.peer:
        yield None, [*lists.peer_lines([view.peer], width, consent=False), []]
    for entry in view.messages:
        if view.kind in ("exchange", "message"):
            alone = view.kind == "message"
            lines = _whole(entry, width, f"{prefix} reply {{}} TEXT", steps=0 if alone else 1)
            yield None if alone else entry.id, lines
        else:
            yield entry.id, entry_lines(entry, width)
    yield from (exchange_item(exchange, width) for exchange in view.exchanges)
    yield from (_progress(progress, width) for progress in view.progress)
    if not (view.messages or view.exchanges or view.progress):
        yield (
            None,
            cards.note("Nothing matches." if view.kind == "search" else "Nothing here.", width),
        )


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
