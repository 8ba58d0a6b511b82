"""What is known of a run's end while the store cannot record it, as on a full disk.

A worker may be what fills the disk, so stopping it must need no write. The order to stop, and its
supervisor's word that the processes are gone, are kept here until the end can be stored.
"""

from ..store.undo import UndoableDict
from .runs import Run


class Halts:
    def __init__(self) -> None:
        self.orders: UndoableDict[int, str] = UndoableDict()  # by the run's `seq`: why it stops
        self._gone: UndoableDict[int, None] = UndoableDict()

    def __contains__(self, run: Run) -> bool:
        return run.seq in self.orders or run.seq in self._gone

    def confirm(self, run: Run) -> None:
        self._gone[run.seq] = None

    def is_over(self, run: Run) -> bool:
        """Whether none of its processes runs. Without a supervisor, none ever did."""
        return not run.live or not run.supervisor or run.seq in self._gone

    def forget(self, run: Run) -> str | None:
        """Returns why it was told to stop, if it was."""
        self._gone.pop(run.seq, None)
        why: str | None = self.orders.pop(run.seq, None)
        return why

    def detail(self, run: Run) -> str:
        fact = "Its processes are gone." if self.is_over(run) else "It has been told to stop."
        return f"{fact} Its outcome is recorded once the home's disk can be written again."
