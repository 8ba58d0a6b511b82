"""Tasks as lines: pure, like cards."""

from __future__ import annotations

from comms.protocol.task_records import Task

from .text import Line, ago, clip, flow, quote, spread, table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_LOOKS = {
    "open": ("", "○"),
    "blocked": ("dim", "◌"),
    "claimed": ("key", "◐"),
    "running": ("key", "●"),
    "review": ("warn", "?"),
    "accepted": ("ok", "✓"),
    "cancelled": ("dim", "✗"),
}
EMPTY = "No tasks here. Add one with: comms task add TITLE"
_DONE = {
    "add": "added",
    "edit": "edited",
    "claim": "claimed",
    "release": "released",
    "review": "put up for review",
    "accept": "accepted",
    "cancel": "cancelled",
    "follow up": "followed up",
}


def _title(task: Task) -> Line:
    return [("warn", "withheld")] if task.withheld else [("", task.title)]


def lines(tasks: Sequence[Task], width: int) -> list[Line]:
    def cells(task: Task) -> list[Line]:
        style, mark = _LOOKS.get(task.state, ("", "?"))
        waits = f"after {', '.join(task.blocked_by)}" if task.state == "blocked" else ""
        return [
            [(style, f"{mark} "), ("key", task.id)],
            [(style, task.state)],
            clip(_title(task), max(width // 2, min(40, width - 22))),
            [("name", task.assignee.name)] if task.assignee else [("dim", waits)],
            [("dim", ago(task.updated_at))],
            [("dim", f"[{task.scope}]" if task.scope else "")],
        ]

    return table([cells(task) for task in tasks], width)


def card(task: Task, width: int) -> list[Line]:
    bar: Line = [("dim", "│ ")]

    def field(label: str, *value: tuple[str, str]) -> list[Line]:
        return flow(value, width, [("dim", f"├ {label:<9}")], [("dim", f"│ {'':<9}")])

    style = _LOOKS.get(task.state, ("", ""))[0]
    heading: Line = [("dim", "╭ "), ("key", task.id), (style, f" {task.state}")]
    shown = [spread(heading, [("dim", f"revision {task.revision}")], width)]
    if task.withheld:
        why = "Its text is withheld: a session that is not your contact wrote it."
        shown += flow([("warn", why)], width, bar, bar)
    else:
        shown += flow([("bold", task.title)], width, bar, bar)
    shown += quote(task.description, width, bar) if task.description else []
    for criterion in task.criteria:
        shown += field("must", ("", criterion))
    for other in task.depends_on:
        waits = other in task.blocked_by
        shown += field(
            "after", ("key", other), ("warn", " not accepted") if waits else ("ok", " ✓")
        )
    if task.assignee:
        shown += field("assignee", ("name", task.assignee.name), ("dim", f" ({task.assignee.id})"))
    for attempt in task.attempts:
        which = f" ({attempt.worker.id}, generation {attempt.generation}) "
        result = (
            "ok" if attempt.outcome == "completed" else "warn",
            attempt.outcome or attempt.state,
        )
        shown += field("attempt", ("name", attempt.worker.name), ("dim", which), result)
    for change in task.history:
        done = _DONE.get(change.action, change.action)
        by = f"{done} by {change.by.name if change.by else 'a person'}, {ago(change.at)}"
        note = "note withheld" if change.note is None else change.note
        shown += flow([("dim", by), ("", note and f": {note}")], width, [("dim", "├ ")], bar)
    return [*shown, [("dim", "╰")]]


def changed(task: Task) -> str:
    """What a change has led to."""
    state = "in review" if task.state == "review" else task.state
    holder = f" by {task.assignee.name}" if task.assignee and task.state == "claimed" else ""
    return f"{task.id} is {state}{holder} (revision {task.revision})."
