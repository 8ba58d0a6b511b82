"""Tasks as the hub shows them: a row for each, the totals of their runs, and all about one."""

import functools
import re
import time
from collections.abc import Iterator, Sequence

from comms.protocol import amounts
from comms.protocol.task_records import FINISHED, Attempt, Task
from comms.protocol.worker_records import Charter, Usage

from . import body, cards, patches, task_cards
from .text import Line, Span, ago, clip, columns, count, flow, folder, quote, span_of

_CHECKS = {"passed": ("ok", "✓"), "failed": ("bad", "✗"), "unchecked": ("warn", "-")}
_VERDICTS = {"approve": ("ok", "✓ approved"), "changes": ("warn", "✗ changes asked")}
_LABEL_CELLS = 9
_BAR_CELLS = 16
_DOT: Span = ("dim", " · ")


def looks(task: Task) -> tuple[str, str, str]:
    """Its style, its mark, and where it stands in a word or two."""
    if task.need and task.need.reason == "question":
        return "warn", "?", "has a question"
    if task.stage == "stuck":
        return "bad", "✗", task_cards.PROBLEMS[task.problem or "refused"]
    if task.unmerged:
        return "warn", "!", "not landed"
    if task.landed:
        return "ok", "✓", "landed"
    if task.assignee_gone:
        return "bad", "✗", "abandoned"
    if task.state == "review" and task.stage in ("ready", None):
        return "warn", "?", "ready for you"
    if task.state == "blocked" and len(task.blocked_by) < 3:
        return "dim", "◌", f"after {', '.join(task.blocked_by)}"
    if task.state == "open" and task.scheduled and not task.stage:
        return "", "○", "scheduled"
    if task.stage in ("paused", "attached"):
        return "warn", "◐", task_cards.state(task)
    style, mark = task_cards.LOOKS["running" if task.stage in task_cards.STAGES else task.state]
    return style, mark, task_cards.state(task)


def amount(tokens: int) -> str:
    if tokens >= 999_500:
        return f"{tokens / 1e6:.3g}M"
    return f"{tokens / 1e3:.0f}k" if tokens >= 1000 else str(tokens)


def tokens_of(usage: Usage | None) -> int:
    return (usage.input_tokens or 0) + (usage.output_tokens or 0) if usage else 0


def tokens(usage: Usage | None) -> str:
    return amount(tokens_of(usage)) if tokens_of(usage) else ""


def _cost_cell(task: Task) -> str:
    """A column has room only for a sign that the figure leaves something out."""
    figure = amounts.dollars(task.usage.cost_usd or 0, 0) if task.usage else ""
    return f"{figure}+" if figure and task.unpriced_tokens else figure


def _took(task: Task) -> str:
    return span_of((task.ended_at or time.time()) - task.started_at) if task.started_at else ""


def _round(task: Task) -> str:
    return f"round {task.round}/{task.terms.rounds}" if task.round and task.terms else ""


def rows(tasks: Sequence[Task], width: int) -> list[Line]:
    """One line for each. Their repositories are named only if they differ."""
    mixed = len({task.project for task in tasks}) > 1
    cells = []
    for task in tasks:
        style, mark, words = looks(task)
        finished = task.state in FINISHED
        place = (task.project or "").rpartition("/")[2] if mixed else ""
        holder = task.assignee.name if task.assignee and task.state == "claimed" else ""
        cells.append(
            [
                [(style, f"{mark} "), ("dim" if finished else "", task.title)],
                [(style, words)],
                [("dim", task.id)],
                [("", _took(task))],
                [("", tokens(task.usage))],
                [("warn", "" if finished else _round(task))],
                [("", _cost_cell(task))],
                [("name", holder)],
                [("dim", f"{place} [{task.scope}]" if task.scope else place)],
            ]
        )
    return columns(cells, width, numbers=(3, 4, 6))


def totals(tasks: Sequence[Task], width: int) -> list[Line]:
    """How far each run of these tasks is and what it has used, the newest last."""
    runs: dict[str, tuple[Charter, list[Task]]] = {}
    for task in tasks:
        if task.charter:
            runs.setdefault(task.charter.id, (task.charter, []))[1].append(task)
    several = [run for run in runs.values() if len(run[1]) > 1 or run[0].halt]
    drawn = [line for charter, own in several[-3:] for line in _run(charter, own, width)]
    used = sum(tokens_of(task.usage) for task in tasks)
    if used and sum(len(own) for _, own in several[-3:]) < sum(bool(t.usage) for t in tasks):
        spent = sum(task.usage.cost_usd or 0 for task in tasks if task.usage)
        usage = Usage(input_tokens=used, cost_usd=spent)
        unpriced_tokens = sum(task.unpriced_tokens for task in tasks)
        drawn += flow([("dim", "In all "), *_dotted(_spending(usage, unpriced_tokens))], width)
    return drawn


def _run(charter: Charter, tasks: list[Task], width: int) -> list[Line]:
    done = sum(task.state in FINISHED for task in tasks)
    filled = _BAR_CELLS * done // len(tasks)
    bar = [("ok", "━" * filled), ("dim", "─" * (_BAR_CELLS - filled) + " ")]
    terms = tasks[0].terms
    target = terms and terms.checkout and terms.checkout.target
    used = amount(charter.tokens) if charter.tokens or charter.max_tokens else ""
    if charter.max_tokens:
        used += f" of {amount(charter.max_tokens)}"
    facts = [
        ("bold", f"{done} of {len(tasks)} done"),
        ("key", f"on {target}" if target else ""),
        ("", used and f"{used} tokens"),
        ("", amounts.dollars(charter.cost_usd, charter.unpriced_tokens, charter.max_cost)),
    ]
    if charter.halt:
        facts.append(("bad", f"halted: {charter.halt.replace('_', ' ')}"))
    elif charter.paused_until:
        until = time.strftime("%H:%M", time.localtime(charter.paused_until))
        facts.append(("warn", f"paused until {until}"))
    return flow(_dotted(facts), width, bar if width > 3 * _BAR_CELLS else [])


def _spending(usage: Usage | None, unpriced_tokens: int) -> list[Span]:
    cost = amounts.dollars(usage.cost_usd or 0, unpriced_tokens) if usage else ""
    return [("", tokens(usage) and f"{tokens(usage)} tokens"), ("", cost)]


def _dotted(spans: Sequence[Span]) -> Line:
    return [part for span in spans if span[1] for part in (_DOT, span)][1:]


def headline(task: Task, width: int) -> list[Line]:
    """Its title, and what is known of its work, in two lines."""
    style, mark, words = looks(task)
    facts = [(style, f"{mark} {words}"), ("warn", _round(task))]
    if task.check:
        check_style, sign = _CHECKS[task.check]
        said = task.check if task.check == "unchecked" else f"{sign} check {task.check}"
        facts.append((check_style, "" if words == "check failed" else said))
    if task.verdict and words != "changes asked":
        facts.append(_VERDICTS[task.verdict])
    facts += [("", _took(task)), *_spending(task.usage, task.unpriced_tokens)]
    title = flow([("bold", task.title), ("dim", f"  {task.id}")], width)
    return title + flow(_dotted(facts), width)


def panel(task: Task, width: int) -> list[Line]:
    drawn = headline(task, width)
    work = task.work
    if task.need and (question := task.need.question):
        drawn += [[], [("bold", "Its worker asks")], *_prose(question.text, width)]
    elif work and work.problem:
        if work.problem.kind != "check":  # which its command shows
            drawn += [[], *cards.note(work.problem.detail, width, "bad", "!")]
    elif task.need and not task.need.good and task.state not in FINISHED:
        drawn += [[], *cards.note(task.need.detail, width, "warn", "!")]
    if fields := list(_fields(task, width)):
        drawn += [[], *fields]
    asked = "\n".join([task.description, *(f"- {each}" for each in task.criteria)]).strip()
    review = re.sub(r"\A(approve|changes)\n", "", work.verdict_note) if work else ""
    texts = {"Review": review, "Report": task.report, "Task": asked}
    for heading, text in texts.items():
        if text:
            drawn += [[], [("bold", heading)], *_prose(text, width)]
    drawn += [[], [("bold", "History")]]
    for change in reversed(task.history):
        by = f" by {change.by.name}" if change.by else ""
        note = [("dim", f": {change.note}")] if change.note else []
        done = task_cards.DONE.get(change.action, change.action)
        drawn.append(clip([("dim", f"{ago(change.at):<9}"), ("", done), ("dim", by), *note], width))
    return drawn


@functools.lru_cache(8)  # the panel of a task at work is drawn every second
def _prose(text: str, width: int) -> list[Line]:
    return body.whole(text, cards.narrowed(width), [("dim", "│ ")])


def _fields(task: Task, width: int) -> Iterator[Line]:
    def field(label: str, value: Line) -> list[Line]:
        return flow(value, width, [("dim", label.ljust(_LABEL_CELLS))])

    if work := task.work:
        for number, command in enumerate(work.commands):
            sign = ("ok", "✓ ") if command.status == 0 else ("bad", "✗ ")
            yield from field("" if number else "Check", [sign, ("", task_cards.outcome(command))])
            tail = "\n".join(command.tail.rstrip().split("\n")[-task_cards.TAIL_LINES :])
            if tail:
                yield from quote(tail, width, [("dim", " " * _LABEL_CELLS + "│ ")])
                yield from field("Log", [("", folder(command.log))])
        yield from _change(task, work, width)
        if work.snapshot and work.snapshot.left_out:
            yield from field("Left out", [("warn", ", ".join(work.snapshot.left_out))])
        if work.snapshot and work.snapshot.ignored:
            yield from field("Ignored", [("warn", ", ".join(work.snapshot.ignored))])
    if task.assignee:
        yield from field("By", [("name", task.assignee.name)])
    elif work:
        yield from field("By", [("name", work.worker.name)])
    if task.depends_on:
        ids = [("warn" if each in task.blocked_by else "ok", each) for each in task.depends_on]
        yield from field("After", _dotted(ids))
    if task.dependents:
        yield from field("Unblocks", _dotted([("", each) for each in task.dependents]))
    if task.project:
        yield from field("In", [("", folder(task.project))])


def _change(task: Task, work: Attempt, width: int) -> Iterator[Line]:
    if not (snapshot := work.snapshot):
        return
    line = [("", f"{count(snapshot.files, 'file')} ")]
    line += patches.size(snapshot.insertions, snapshot.deletions)
    line += [_DOT, ("dim", (task.landed or snapshot.commit)[:10])]
    if target := task.terms and task.terms.checkout and task.terms.checkout.target:
        line += [("dim", " on " if task.landed else " for "), ("key", target)]
    yield from flow(line, width, [("dim", "Change".ljust(_LABEL_CELLS))])
    for text in snapshot.stat.rstrip().split("\n")[:-1]:  # the last has the totals
        start = text.rstrip("+-")
        bars = text[len(start) :]
        added = bars.rstrip("-")
        indent = ("", " " * _LABEL_CELLS)
        yield clip([indent, ("", start[1:]), ("ok", added), ("bad", bars[len(added) :])], width)
