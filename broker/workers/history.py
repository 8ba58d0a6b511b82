"""Pruning workers. A tree goes whole, once all of it is parked, old, read and named by no task."""

from __future__ import annotations

from typing import TYPE_CHECKING

from comms.protocol.worker_records import folder_of

if TYPE_CHECKING:
    from ..core import Core


def prune(core: Core, before: float, needed: set[str]) -> None:
    import shutil  # not at the top, which every broker's start pays for

    runs = core.workers.runs
    needed = needed | {
        sender
        for (sender,) in core.store.read(
            "SELECT DISTINCT sender FROM messages WHERE ended_at IS NULL"
            " AND recipient NOT IN (SELECT id FROM workers)"
        )
    }
    for top in (run for run in runs.latest() if run.depth == 1):
        family = runs.subtree(top)
        over = all(r.state == "parked" and (r.ended_at or 0) <= before for r in family)
        if over and needed.isdisjoint(run.id for run in family):
            for run in family:
                core.store.write("DELETE FROM workers WHERE id = ?", (run.id,))
                shutil.rmtree(folder_of(core.home, run.id), ignore_errors=True)
