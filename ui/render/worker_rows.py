"""Workers as the hub and Pi's widget list them: what each is about comes first."""

from collections.abc import Mapping, Sequence

from comms.protocol.worker_records import Worker

from . import task_panel, worker_lines
from .text import Line, clip, columns


def rows(
    workers: Sequence[Worker], titles: Mapping[str, str], width: int
) -> list[tuple[Worker, Line]]:
    """`titles` are those of their tasks."""
    placed = worker_lines.placed(workers)
    lines = columns([_cells(*each, titles) for each in placed], width, numbers=(3, 4))
    return [(worker, line) for (worker, _), line in zip(placed, lines, strict=True)]


def _cells(worker: Worker, lead: str, titles: Mapping[str, str]) -> list[Line]:
    status = worker_lines.status(worker)
    if worker.trouble:
        status = [("warn", f"! {worker.trouble.kind.replace('_', ' ')}")]
    doing = worker.detail if worker.state == "queued" else worker.tool
    return [
        [("dim", lead), ("", titles.get(worker.task or "", worker.subject))],
        clip([("name", worker.name)], 20),
        status,
        [("", worker_lines.elapsed(worker))],
        [("", task_panel.tokens(worker.usage))],
        [("dim", worker.task or "")],
        clip([("dim", doing or "")], 24),
    ]
