"""Tasks as lines: pure, like cards."""

from __future__ import annotations

from comms.protocol.task_records import Attempt, Change, Merged, Need, Task

from . import body, cards
from .text import Line, Span, ago, clip, flow, folder, spread, table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from comms.protocol.hints import Hint

# state: its style and its mark
_LOOKS = {
    "open": ("", "○"),
    "blocked": ("dim", "◌"),
    "claimed": ("key", "◐"),
    "running": ("key", "●"),
    "review": ("warn", "?"),
    "accepted": ("ok", "✓"),
    "cancelled": ("dim", "✗"),
}
_VERDICTS: dict[str, Span] = {"approve": ("ok", "approved"), "changes": ("warn", "changes asked")}
# an action in the history: how it reads before "by"
_DONE = {
    "add": "added",
    "edit": "edited",
    "claim": "claimed",
    "assign": "assigned",
    "release": "released",
    "review": "put up for review",
    "accept": "accepted",
    "merge": "merged",
    "cancel": "cancelled",
    "follow up": "followed up",
    "run review": "given to a reviewer",
    "verdict approve": "approved",
    "verdict changes": "sent back for changes",
}
_BAR: Line = [("dim", "│ ")]


def lines(tasks: Sequence[Task], width: int, ages: bool = True) -> list[Line]:
    """One line for each. Their repositories are named only if they differ."""
    mixed = len({task.project for task in tasks}) > 1
    rows = []
    for task in tasks:
        style, mark = _LOOKS.get(task.state, ("", "?"))
        title: Span = ("warn", "withheld") if task.withheld else ("", task.title)
        row: list[list[Span]] = [
            [(style, f"{mark} "), ("key", task.id)],
            [(style, task.state)],
            clip([title], max(width * 2 // 5, min(30, width - 22))),
            _standing(task),
        ]
        if ages:
            row += [[("dim", ago(task.updated_at))], [("dim", _place(task, mixed))]]
        rows.append(row)
    return table(rows, width)


def _standing(task: Task) -> Line:
    """Who has it, and what it waits for."""
    parts: Line = []
    if task.assignee:
        parts.append(("name", task.assignee.name))
    if task.assignee_gone:
        parts.append(("bad", "gone"))
    if task.verdict in _VERDICTS:
        parts.append(_VERDICTS[task.verdict])
    if task.scheduled:
        parts.append(("key", "scheduled"))
    if task.state == "blocked":
        parts.append(("dim", f"after {_some(task.blocked_by)}"))
    spaced: Line = []
    for part in parts:
        spaced += [part, ("", " ")]
    return spaced[:-1]


def _some(ids: Sequence[str]) -> str:
    if len(ids) > 4:
        return f"{', '.join(ids[:3])} and {len(ids) - 3} more"
    return ", ".join(ids)


def _place(task: Task, with_project: bool) -> str:
    words = []
    if with_project and task.project:
        words.append(task.project.rpartition("/")[2])
    if task.scope:
        words.append(f"[{task.scope}]")
    return " ".join(words)


def card(task: Task, width: int) -> list[Line]:
    style = _LOOKS.get(task.state, ("", ""))[0]
    heading: Line = [("dim", "╭ "), ("key", task.id), (style, f" {task.state}")]
    shown = [spread(heading, [("dim", f"revision {task.revision}")], width)]
    if task.withheld:
        why = "Its text is withheld: a session that is not your contact wrote it."
        shown += flow([("warn", why)], width, _BAR, _BAR)
    else:
        shown += flow([("bold", task.title)], width, _BAR, _BAR)
    if task.description:
        shown += body.whole(task.description, width, _BAR)
    for label, value in _fields(task):
        shown += flow(value, width, [("dim", f"├ {label:<9}")], [("dim", f"│ {'':<9}")])
    for change in task.history:
        shown += _change(change, width)
    return [*shown, [("dim", "╰")]]


def _fields(task: Task) -> list[tuple[str, Line]]:
    fields: list[tuple[str, Line]] = [("must", [("", each)]) for each in task.criteria]
    for other in task.depends_on:
        mark = ("warn", " not accepted") if other in task.blocked_by else ("ok", " ✓")
        fields.append(("after", [("key", other), mark]))
    if task.project:
        fields.append(("in", [("", folder(task.project))]))
    if task.scheduled:
        fields.append(("starts", [("", "by itself, once it is ready")]))
    if task.assignee:
        who = [("name", task.assignee.name), ("dim", f" ({task.assignee.id})")]
        if task.assignee_gone:
            who.append(("bad", f" is gone. To free the task: comms task release {task.id}"))
        fields.append(("assignee", who))
    for attempt in task.attempts:
        fields.append(("review" if attempt.review else "attempt", _attempt(attempt)))
    if task.branch:
        fields.append(("branch", [("", task.branch)]))
    if task.verdict in _VERDICTS:
        fields.append(("verdict", [_VERDICTS[task.verdict]]))
    return fields


def _attempt(attempt: Attempt) -> Line:
    style = "ok" if attempt.outcome == "completed" else "warn"
    return [
        ("name", attempt.worker.name),
        ("dim", f" ({attempt.worker.id}, generation {attempt.generation}) "),
        (style, attempt.outcome or attempt.state),
    ]


def _change(change: Change, width: int) -> list[Line]:
    by = change.by.name if change.by else "a person"
    line = [("dim", f"{_DONE.get(change.action, change.action)} by {by}, {ago(change.at)}")]
    note = "note withheld" if change.note is None else change.note
    if "\n" in note:
        return flow(line, width, [("dim", "├ ")], _BAR) + body.whole(note, width, _BAR)
    if note:
        line.append(("", f": {note}"))
    return flow(line, width, [("dim", "├ ")], _BAR)


def changed(task: Task, action: str = "") -> str:
    """What a change has led to."""
    if action == "comment":
        return f"Commented on {task.id}."
    state: str = task.state
    if state == "review":
        state = "in review"
    if task.verdict == "approve":
        state += ", approved"
    if task.assignee and task.state == "claimed":
        state += f" by {task.assignee.name}"
    if task.assignee and task.state == "blocked":
        state += f", and assigned to {task.assignee.name}"
    return f"{task.id} is {state} (revision {task.revision})."


def merged(task: Task, merge: Merged) -> str:
    if not merge.changed:
        return f"{task.id} is accepted. It has no change that {merge.into} lacks."
    where = f"{merge.into} in {folder(merge.tree)}"
    return f"{task.id} is accepted, and merged into {where} ({merge.commit[:10]})."


def unscheduled(ids: Sequence[str]) -> str:
    if not ids:
        return "No task was scheduled."
    return f"No longer scheduled: {_some(ids)}. Workers that have started go on."


def needs(found: Sequence[Need], width: int, words: Callable[[Hint | str], str]) -> list[Line]:
    shown: list[Line] = []
    for need in found:
        style, mark = ("ok", "✓") if need.good else ("warn", "!")
        shown += cards.note(need.detail, width, style, mark)
        if need.next_action:
            shown += flow([("dim", words(need.hint or need.next_action))], width, [("", "  ")])
    return shown
