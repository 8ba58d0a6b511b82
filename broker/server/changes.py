"""Who is told when something changes: the calls to `watch`.

A revision only has to differ after a change. One that moves for a change that was rolled back
costs a watcher a needless look, so revisions do not roll back.
"""

import time
from collections.abc import Callable

from ..store.undo import UndoableDict
from .connection import Call

HOME = ""  # in place of a session's ID: everything in the home
Answer = Callable[[Call, int], object]  # gives the result, for a revision


class Changes:
    def __init__(self) -> None:
        # Starting from the clock keeps a new broker's revisions apart from the last one's.
        self._first = self._latest = time.time_ns() // 1000
        self._revisions: dict[str, int] = {}
        self._watchers: UndoableDict[str, UndoableDict[Call, Answer]] = UndoableDict()
        self._due: UndoableDict[str, None] = UndoableDict()

    def touch(self, *session_ids: str) -> None:
        """Something changed in the home, and it concerns these sessions."""
        self._latest += 1
        for key in (HOME, *session_ids):
            self._revisions[key] = self._latest
            if key in self._watchers and key not in self._due:
                self._due[key] = None

    def revision(self, key: str) -> int:
        return self._revisions.get(key, self._first)

    def watch(self, call: Call, key: str, after: int | None, answer: Answer) -> None:
        watchers = self._watchers.setdefault(key, UndoableDict())
        watchers[call] = answer
        call.park(lambda: watchers.pop(call))
        if after != self.revision(key):
            self._due[key] = None

    def announce(self) -> None:
        """Runs at the end of a cycle, so that a watcher hears of all its changes at once."""
        while self._due:
            key = next(iter(self._due))
            del self._due[key]
            for call, answer in self._watchers.pop(key).items():
                call.run(answer, call, self.revision(key))
