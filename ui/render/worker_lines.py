"""Workers and profiles as styled lines: pure, like cards."""

from __future__ import annotations

import shlex
import time

from comms.commands.spawning import unconfirmed
from comms.protocol import amounts
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import LIVE, Plan, Usage, Worker

from . import cards
from .text import Line, flow, folder, table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence


_LOOKS = {
    "queued": ("dim", "○"),
    "running": ("key", "●"),
    "stopping": ("warn", "◐"),
    "completed": ("ok", "✓"),
    "stopped": ("dim", "■"),
}
_TROUBLES = {"usage_limit": "usage limit", "login": "not logged in", "retry": "retrying"}


def status(worker: Worker) -> Line:
    word = worker.outcome or worker.state
    style, mark = _LOOKS.get(word, ("bad", "✗"))
    if worker.trouble:  # in the column that never gives way
        return [("warn", f"{mark} {trouble(worker)}")]
    line = [(style, f"{mark} {word}")]
    if worker.state == "unconfirmed":
        line.append(("bad", ", cleanup unconfirmed"))
    return line


def elapsed(worker: Worker) -> str:
    if worker.started_at is None:
        return ""
    minutes, seconds = divmod(int(max(0, (worker.ended_at or time.time()) - worker.started_at)), 60)
    if minutes > 59:
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return f"{minutes}:{seconds:02}"


def usage(record: Usage | None, unpriced_tokens: int = 0) -> str:
    if not record:
        return ""
    parts = (
        record.input_tokens and f"{record.input_tokens:,} tokens in",
        record.output_tokens and f"{record.output_tokens:,} out",
        amounts.dollars(record.cost_usd or 0, unpriced_tokens, places=4),
    )
    return ", ".join(part for part in parts if part)


def tokens(record: Usage | None) -> str:
    """In and out together, short enough for a column."""
    total = sum(filter(None, (record.input_tokens, record.output_tokens))) if record else 0
    return f"{amounts.spell(total)} tok" if total else ""


def trouble(worker: Worker) -> str:
    if not worker.trouble:
        return ""
    said = _TROUBLES[worker.trouble.kind]
    if worker.trouble.resets_at:
        said += time.strftime(" until %H:%M", time.localtime(worker.trouble.resets_at))
    return said


def placed(workers: Sequence[Worker]) -> list[tuple[Worker, str]]:
    """Each worker under its parent, with the lines that lead to it.

    At the top, those still at work come first, then the newest.
    """
    below: dict[str | None, list[Worker]] = {}
    ids = {worker.id for worker in workers}
    for worker in workers:
        below.setdefault(worker.parent if worker.parent in ids else None, []).append(worker)
    roots = below.get(None, [])
    roots.sort(key=lambda w: (True, -w.queued_at) if w.state == "parked" else (False, w.queued_at))

    def walk(worker: Worker, lead: str, indent: str) -> Iterator[tuple[Worker, str]]:
        yield worker, lead
        children = below.get(worker.id, [])
        for child in children[:-1]:
            yield from walk(child, f"{indent}├ ", f"{indent}│ ")
        for child in children[-1:]:
            yield from walk(child, f"{indent}└ ", f"{indent}  ")

    return [each for root in roots for each in walk(root, "", "")]


def tree(workers: Sequence[Worker], width: int) -> list[tuple[Worker, Line]]:
    def cells(worker: Worker, lead: str) -> list[Line]:
        doing = worker.detail if worker.state == "queued" else worker.tool
        return [
            [("dim", lead), ("name", worker.name)],
            status(worker),
            [("", elapsed(worker))],
            [("dim", worker.id)],
            [("key", worker.task or "")],
            [("", tokens(worker.usage))],
            [("dim", f"gen {worker.generation}" if worker.generation > 1 else "")],
            [("warn", f"{doing} " if doing else ""), ("", worker.subject)],
        ]

    ordered = placed(workers)
    lines = table([cells(*each) for each in ordered], width)
    return [(worker, line) for (worker, _), line in zip(ordered, lines, strict=True)]


def nobody(width: int, prefix: str = "comms") -> list[Line]:
    said = f"No workers yet. See {prefix} profiles, then: {prefix} spawn PROFILE TEXT"
    return cards.note(said, width)


def headline(worker: Worker, width: int) -> list[Line]:
    facts = [f"{worker.id} generation {worker.generation}", elapsed(worker), usage(worker.usage)]
    line = [*status(worker), ("name", f" {worker.name}")]
    return flow([*line, *(("dim", f" · {fact}") for fact in facts if fact)], width)


def result(worker: Worker, width: int) -> list[Line]:
    return cards.message(worker.reply, width) if worker.reply else []


def worktree(worker: Worker) -> str:
    if not worker.worktree:
        return ""
    return f"{worker.worktree.branch} in {folder(worker.worktree.path)}"


def details(worker: Worker, width: int) -> list[Line]:
    from comms.plans import terms

    plan = worker.plan
    fields = {
        "Why": worker.detail,
        "Host": worker.trouble and worker.trouble.detail != worker.detail and worker.trouble.detail,
        "Cleanup": unconfirmed(worker),
        "About": worker.subject,
        "Task": worker.task,
        "Profile": worker.profile,
        "Parent": worker.parent,
        "Runs": plan and shlex.join(plan.argv),
        "In": plan and folder(plan.cwd),
        "Branch": worker.worktree and f"{worker.worktree.branch}, from {worker.worktree.base[:12]}",
        "May": plan and terms.authority(plan),
        "Output": worker.result_file and folder(worker.result_file),
        "Result": worker.withheld and worker.state not in LIVE and f"withheld ({worker.withheld})",
    }
    return headline(worker, width) + _fields(fields, width)


def profiles(found: Mapping[str, Plan | CommsError], width: int) -> list[Line]:
    from comms.plans import terms

    lines: list[Line] = []
    warnings: dict[str, None] = {}  # every profile has the same
    for name, plan in found.items():
        if lines:
            lines.append([])
        if isinstance(plan, CommsError):
            lines += [[("name", name)], *cards.error(plan, width)]
            continue
        lines.append([("name", name), ("dim", f" · {plan.host or 'command'}")])
        fields = {
            "Runs": shlex.join(plan.argv),
            "May": terms.authority(plan, as_profile=True),
        }
        lines += _fields(fields, width)
        warnings |= dict.fromkeys(plan.warnings)
    for warning in warnings:
        lines += [[], *cards.note(warning, width, "warn", "!")]
    return lines


def _fields(fields: Mapping[str, object], width: int) -> list[Line]:
    room = max(len(label) for label, value in fields.items() if value)
    return [
        line
        for label, value in fields.items()
        if value
        for line in flow([("", str(value))], width, [("dim", f"  {label:<{room}}  ")])
    ]
