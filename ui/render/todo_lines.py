"""What needs a person, as lines: pure, like cards."""

from __future__ import annotations

from comms.protocol.hints import Do, Hint
from comms.protocol.todo_records import Item

from .cards import narrowed, note
from .text import Line, ago, clip, flow, measure, quote, spread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

NOTHING = "Nothing needs you."
_QUESTION_LINES = 6
_INDENT = [("", "  ")]
# kind: its style and its mark. Any other is something that went wrong.
_MARKS = {
    "card": ("warn", "?"),
    "question": ("warn", "?"),
    "review": ("ok", "✓"),
    "held": ("warn", "✉"),
    "mail": ("warn", "✉"),
    "guard": ("warn", "!"),
    "unmerged": ("warn", "!"),
}


def how_many(items: Sequence[Item]) -> str:
    return "1 thing needs you" if len(items) == 1 else f"{len(items):,} things need you"


def item(record: Item, width: int) -> list[Line]:
    """A task's title comes first. For anything else, comms' own words do."""
    style, mark = _MARKS.get(record.kind, ("bad", "✗"))
    is_task = record.title and record.id == record.task
    heading = [("" if record.seen else "bold", record.title if is_task else record.summary)]
    when = [("dim", ago(record.since or None))]
    first, *lines = flow(heading, width, [(style, f"{mark} ")])
    lines.insert(0, spread(first, when, width) if measure(first + when) + 2 <= width else first)
    if is_task:
        lines += flow([("dim", record.summary)], width, _INDENT)
    if record.text:
        asked = list(quote(record.text, width, [("dim", "  │ ")]))
        if len(asked) > _QUESTION_LINES:
            asked[_QUESTION_LINES:] = [[("dim", f"  … {_whole(record)}")]]
        return lines + asked
    if record.title and not is_task:
        lines.append(clip([("dim", f"  {record.title}")], width))
    return lines


def _whole(record: Item) -> Do:
    """The command that shows all of a question."""
    if record.id == record.task:
        return Do("workers", record.id, transcript=True)
    return Do("inspect", record.id)


def listing(items: Sequence[Item], width: int, words: Callable[[Hint], str]) -> list[Line]:
    width = narrowed(width)
    lines: list[Line] = []
    for each in items:
        lines += item(each, width)
        lines += flow([("key", words(each.hint))], width, [("dim", "  → ")], commands=True)
    return lines or note(NOTHING, width, "ok", "✓")
