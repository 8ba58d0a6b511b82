"""Which hosts have said nothing for so long that a person should look."""

import time
from collections.abc import Iterator

from ..server.changes import Changes
from ..server.cycle import Cycle
from ..store import undo
from .runs import Run, Runs

SILENT_SECONDS = 20 * 60.0


class Silences:
    def __init__(self, cycle: Cycle, changes: Changes, runs: Runs) -> None:
        self._cycle = cycle
        self._changes = changes
        self._runs = runs
        self._heard: dict[int, float] = {}  # by `seq`; it is no matter if a report rolls back
        self._armed = False

    def heard(self, run: Run) -> None:
        if run.plan.host:
            self._heard[run.seq] = time.time()
            self._arm(SILENT_SECONDS)

    def silent(self) -> Iterator[tuple[Run, float]]:
        """Each, with when it came to count as that. One that waits for a child does not."""
        waiting = {run.parent for run in self._runs.unparked.values()}
        for run, due in self._due():
            if due <= time.time() and run.id not in waiting:
                yield run, due

    def _due(self) -> Iterator[tuple[Run, float]]:
        for run in self._runs.unparked.values():
            if run.state == "running" and run.seq in self._heard and not run.preparing:
                yield run, self._heard[run.seq] + SILENT_SECONDS

    def _arm(self, seconds: float) -> None:
        if not self._armed:
            undo.assign(self, "_armed", True)
            self._cycle.later(seconds, self._ring)

    def _ring(self) -> None:
        undo.assign(self, "_armed", False)
        live = {run.seq for run in self._runs.unparked.values()}
        self._heard = {seq: at for seq, at in self._heard.items() if seq in live}
        self._changes.touch()
        if later := [due - time.time() for _, due in self._due() if due > time.time()]:
            self._arm(min(later))
