"""Tasks as lines: pure, like cards."""

from __future__ import annotations

from comms.protocol import durations
from comms.protocol.hints import Do, Hint
from comms.protocol.task_records import STATES, Attempt, Change, Need, Task

from . import body, cards, worker_lines
from .text import Line, Span, ago, clip, count, flow, folder, measure, quote, spread, table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, Sequence

    from comms.protocol.work_records import Execution, Snapshot

    Words = Callable[[Hint | str], str]  # how the front end words a hint

# state: its style and its mark
LOOKS = {
    "open": ("", "○"),
    "blocked": ("dim", "◌"),
    "claimed": ("key", "◐"),
    "running": ("key", "●"),
    "review": ("warn", "?"),
    "accepted": ("ok", "✓"),
    "cancelled": ("dim", "✗"),
}
# The stages that say more than the state does.
STAGES = {
    "prepare": "preparing",
    "check": "checking",
    "review": "reviewing",
    "fix": "going back",
    "paused": "paused",
    "attached": "attached",
    "land": "landing",
}
PROBLEMS = {
    "failed": "failed",
    "check": "check failed",
    "fault": "cannot land",
    "conflict": "conflicts",
    "changes": "changes asked",
    "unclear": "no verdict",
    "refused": "stuck",
}
NO_CHECK = {
    "unchecked": "Unchecked: no check has run on this commit.",
    "passed": "Passed.",
    "failed": "Failed.",
}
_VERDICTS: dict[str, Span] = {"approve": ("ok", "approved"), "changes": ("warn", "changes asked")}
# an action in the history: how it reads before "by"
DONE = {
    "add": "added",
    "edit": "edited",
    "claim": "claimed",
    "assign": "assigned",
    "release": "released",
    "review": "put up for review",
    "accept": "accepted",
    "merge": "merged",
    "cancel": "cancelled",
    "verdict approve": "approved",
    "verdict changes": "sent back for changes",
}
_BAR: Line = [("dim", "│ ")]
_UNDER: Line = [("dim", f"│ {'':<9}")]  # below a label, in line with its value
_REPORT_LINES = 24
TAIL_LINES = 12


def state(task: Task) -> str:
    return STAGES.get(task.stage or "", task.state)


def lines(tasks: Sequence[Task], width: int, ages: bool = True) -> list[Line]:
    """One line for each. A title gives way to its marks, and all else to both."""
    mixed = len({task.project for task in tasks}) > 1
    marks = [_marks(task) for task in tasks]
    taken = max((len(task.id) + 8 for task in tasks), default=0)
    taken += max(map(len, map(state, tasks)), default=0) + max(map(measure, marks), default=0)
    rows = []
    for task, marked in zip(tasks, marks, strict=True):
        style, sign = LOOKS["running" if task.stage in STAGES else task.state]
        title: Span = ("warn", "withheld") if task.withheld else ("", task.title)
        row: list[Line] = [
            [(style, f"{sign} "), ("key", task.id)],
            [(style, state(task))],
            clip([title], max(12, min(width - taken, max(36, width * 2 // 5)))),
            marked,
            [("name", task.assignee.name if task.assignee else "")],
        ]
        if ages:
            row += [[("dim", ago(task.updated_at))], [("dim", _place(task, mixed))]]
        rows.append(row)
    return table(rows, width)


def _marks(task: Task) -> Line:
    """What a person has to know before they accept it, or what it waits for."""
    marks: Line = []
    if task.need and task.need.reason == "question":
        marks.append(("warn", "asks you"))
    if task.assignee_gone:
        marks.append(("bad", "assignee gone"))
    if task.problem:
        marks.append(("bad", PROBLEMS[task.problem]))
    elif task.state == "review" and task.stage != "check":
        if task.check == "passed":
            marks.append(("ok", "checked"))
        elif task.check:
            marks.append(("warn", "unchecked"))
        if task.verdict:
            marks.append(_VERDICTS[task.verdict])
    if task.unmerged:
        marks.append(("warn", "unmerged"))
    if task.landed:
        marks.append(("dim", task.landed[:7]))
    if task.round and task.terms and task.stage in ("work", *STAGES):
        marks.append(("dim", f"round {task.round}/{task.terms.rounds}"))
    if task.state == "blocked":
        marks.append(("dim", f"after {_some(task.blocked_by)}"))
    elif task.scheduled and task.state == "open":
        marks.append(("key", "scheduled"))
    return [span for mark in marks for span in (("dim", ", "), mark)][1:]


def totals(counts: Mapping[str, int]) -> str:
    """`counts` is the number of tasks in each state."""
    parts = [
        f"{counts[each]:,} {'in review' if each == 'review' else each}"
        for each in STATES
        if counts.get(each)
    ]
    return f"{count(sum(counts.values()), 'task')}: {', '.join(parts)}"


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


def card(task: Task, width: int, words: Words = str) -> list[Line]:
    width = cards.narrowed(width)
    style = LOOKS[task.state][0]
    heading: Line = [("dim", "╭ "), ("key", task.id), (style, f" {state(task)}")]
    if marks := _marks(task):
        heading += [("dim", " · "), *marks]
    shown = [spread(heading, [("dim", f"revision {task.revision}")], width)]
    if task.withheld:
        why = "Its text is withheld: a session that is not your contact wrote it."
        shown += flow([("warn", why)], width, _BAR, _BAR)
    else:
        shown += flow([("bold", task.title)], width, _BAR, _BAR)
    if task.description:
        shown += body.whole(task.description, width, _BAR)
    for label, value in _terms(task):
        shown += _field(label, value, width)
    if task.work:
        shown += _evidence(task, task.work, width, words)
    if spent := cost(task):
        shown += _field("cost", [("", spent)], width)
    # The attempts above say what comms and its workers did.
    for change in task.history:
        if change.note or change.action in DONE:
            shown += _change(change, width)
    *others, last = [words(each) for each in _ways_on(task)] or [""]
    for way in others:
        shown += flow([("key", way)], width, [("dim", "├ ")], _BAR)
    return shown + flow([("key", last)], width, [("dim", "╰ " if last else "╰")])


def _ways_on(task: Task) -> Iterator[Hint | str]:
    if task.stage not in ("ready", "stuck") or not task.work:
        if task.need and task.need.next_action:
            yield task.need.hint or task.need.next_action
        return
    if task.work.problem and task.work.problem.kind == "refused" and task.work.problem.hint:
        yield task.work.problem.hint
        return
    if "diff" in task.offers:
        yield Hint("To read it: {}", Do("task diff", task.id))
    if "accept" in task.offers and task.problem in (None, "unclear"):
        yield Hint("To accept it: {}", Do("task accept", task.id, merge="merge" in task.offers))
    if "fix" in task.offers:
        yield Hint("To send it back: {}", Do("task fix", task.id, "TEXT"))


def _field(label: str, value: Line, width: int) -> list[Line]:
    return flow(value, width, [("dim", f"├ {label:<9}")], _UNDER)


def _terms(task: Task) -> Iterator[tuple[str, Line]]:
    for criterion in task.criteria:
        yield "must", [("", criterion)]
    for other in task.depends_on:
        mark = ("warn", " not accepted") if other in task.blocked_by else ("ok", " ✓")
        yield "after", [("key", other), mark]
    if task.project:
        yield "in", [("", folder(task.project))]
    if task.scheduled and task.state in ("open", "blocked"):
        yield "starts", [("", "by itself, once it is ready")]
    if task.assignee and all(each.worker.id != task.assignee.id for each in task.attempts):
        yield "assignee", [("name", task.assignee.name), ("dim", f" ({task.assignee.id})")]
    for attempt in task.attempts:
        yield "review" if attempt.review else "attempt", _attempt(attempt)


def _attempt(attempt: Attempt) -> Line:
    if attempt.made_by != "worker":
        line: Line = [("", f"changed by a {attempt.made_by}")]
    else:
        line = [
            ("name", attempt.worker.name),
            ("dim", f" ({attempt.worker.id}, generation {attempt.generation}) "),
            ("ok" if attempt.outcome == "completed" else "warn", attempt.outcome or attempt.state),
        ]
    if attempt.trouble:
        line.append(("dim", f": {attempt.trouble.detail}"))
    if attempt.problem and attempt.problem.kind != "failed" and not attempt.stands:
        line.append(("dim", f", {PROBLEMS[attempt.problem.kind]}"))
    return line


def _evidence(task: Task, work: Attempt, width: int, words: Words) -> Iterator[Line]:
    if task.report:
        yield [("dim", "├ report")]
        whole = words(Hint("{}", Do("workers", task.id)))
        yield from body.folded(task.report, width, [("dim", "│   ")], _REPORT_LINES, whole)
    if work.snapshot:
        yield from _snapshot(task, work.snapshot, width)
    if task.stage == "check":
        yield from _field("check", [("key", "It is running.")], width)
    elif work.check and not work.commands:
        style = "ok" if work.check == "passed" else "warn"
        yield from _field("check", [(style, NO_CHECK[work.check])], width)
    for command in work.commands:
        sign: Span = ("ok", "✓ ") if command.status == 0 else ("bad", "✗ ")
        label = "set-up" if command.kind == "setup" else command.kind
        yield from _field(label, [sign, ("", outcome(command))], width)
        if command.status != 0:
            if tail := "\n".join(command.tail.splitlines()[-TAIL_LINES:]):
                yield from quote(tail, width, [("dim", "│   ")])
            yield from _field("log", [("", folder(command.log))], width)
    if work.verdict:
        yield from _field("verdict", [_VERDICTS[work.verdict]], width)
        if work.verdict_note and all(each.note != work.verdict_note for each in task.history):
            yield from body.whole(work.verdict_note, width, [("dim", "│   ")])
    if work.problem and work.problem.kind not in ("changes", "check"):
        yield from _field("problem", [("bad", work.problem.detail)], width)
    if work.merged:
        landed = f"on {work.merged.into} as {work.merged.commit[:10]}"
        yield from _field("landed", [("ok", landed)], width)


def _snapshot(task: Task, snapshot: Snapshot, width: int) -> Iterator[Line]:
    where = snapshot.commit[:10] if snapshot.files else "none"
    if snapshot.files and not task.landed:  # or else its branch has most likely gone
        where += f" on {task.branch}"
        if task.terms and task.terms.checkout and task.terms.checkout.target:
            where += f", for {task.terms.checkout.target}"
    yield from _field("change", [("", where)], width)
    for line in snapshot.stat.splitlines():
        yield clip([("dim", "│   "), ("", line.strip())], width)
    if snapshot.left_out:
        links = f"links that lead out of the worktree: {', '.join(snapshot.left_out)}"
        yield from _field("left out", [("warn", links)], width)
    if snapshot.ignored:
        yield from _field("ignored", [("warn", ", ".join(snapshot.ignored))], width)


def outcome(command: Execution) -> str:
    length = durations.spell(round(command.seconds, 1))
    if command.status is None:
        return f"{command.line} ran out of time after {length}"
    if command.status:
        return f"{command.line} exited {command.status} after {length}"
    return f"{command.line} passed in {length}"


def cost(task: Task) -> str:
    """Of all its attempts and reviews."""
    parts = [worker_lines.usage(task.usage, task.unpriced_tokens)]
    if task.started_at and task.ended_at:
        parts.append(durations.spell(round(task.ended_at - task.started_at)))
    if task.round and task.terms:
        parts.append(f"round {task.round} of {task.terms.rounds}")
    return ", ".join(filter(None, parts))


def _change(change: Change, width: int) -> list[Line]:
    by = change.by.name if change.by else "a person"
    line = [("dim", f"{DONE.get(change.action, change.action)} by {by}, {ago(change.at)}")]
    note = "note withheld" if change.note is None else change.note
    if "\n" in note:
        return flow(line, width, [("dim", "├ ")], _BAR) + body.whole(note, width, _BAR)
    if note:
        line.append(("", f": {note}"))
    return flow(line, width, [("dim", "├ ")], _BAR)


def needs(found: Sequence[Need], width: int, words: Words) -> list[Line]:
    shown: list[Line] = []
    for need in found:
        style, mark = ("ok", "✓") if need.good else ("warn", "!")
        shown += cards.note(need.detail, width, style, mark)
        if need.question:
            shown += cards.message(need.question, width)
        if need.next_action:
            shown += flow([("dim", words(need.hint or need.next_action))], width, [("", "  ")])
    return shown
