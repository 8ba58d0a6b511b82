"""Pruning workers. A tree goes whole, once all of it is parked, old, read and needed by no task.

A worker stays for as long as its worktree does, since that may hold work that nobody has merged.
"""

import os
from collections.abc import Callable

from comms.protocol.worker_records import folder_of
from comms.system.home import Home

from ..store import undo
from ..store.database import Store
from . import numbers
from .runs import Run, Runs

_UNUSED_CHARTERS = """
    DELETE FROM charters WHERE runner IS NULL
    AND NOT EXISTS (SELECT 1 FROM workers WHERE charter = charters.id)
    AND NOT EXISTS (SELECT 1 FROM pins WHERE charter = charters.id)"""


class WorkerHistory:
    def __init__(
        self, home: Home, store: Store, runs: Runs, on_the_board: Callable[[], set[str]]
    ) -> None:
        self._home = home
        self._store = store
        self._runs = runs
        self._on_the_board = on_the_board

    def prune(self, before: float) -> None:
        import shutil  # not at the top, which every broker's start pays for

        for worker_id in self.prunable(before):
            self._forget(worker_id)
            undo.on_commit(shutil.rmtree, folder_of(self._home, worker_id), True)
        self._store.write(_UNUSED_CHARTERS)

    def prunable(self, before: float) -> list[str]:
        unread = self._store.read(
            "SELECT DISTINCT sender FROM messages WHERE ended_at IS NULL"
            " AND recipient NOT IN (SELECT id FROM workers)"
        )
        needed = self._on_the_board() | {sender for (sender,) in unread}
        found: list[str] = []
        for top in (run for run in self._runs.latest() if run.depth == 1):
            family = self._runs.subtree(top)
            over = all(_is_over(run, before) for run in family)
            if over and needed.isdisjoint(run.id for run in family):
                found += [run.id for run in family]
        return found

    def _forget(self, worker_id: str) -> None:
        its_runs = "SELECT seq FROM workers WHERE id = :id"
        self._store.write(f"DELETE FROM attempts WHERE run IN ({its_runs})", id=worker_id)
        self._store.write("DELETE FROM workers WHERE id = :id", id=worker_id)
        numbers.release(self._store, worker_id)


def _is_over(run: Run, before: float) -> bool:
    if run.worktree and os.path.isdir(run.worktree.path):
        return False
    return run.state == "parked" and (run.ended_at or 0) <= before
