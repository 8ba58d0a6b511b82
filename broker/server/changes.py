"""Who is told when something changes: the calls to `watch`."""

import time
from collections.abc import Callable

from .connection import Call

HOME = ""  # in place of a session's ID: everything in the home


class Changes:
    def __init__(self, answer: Callable[[Call, int], object]) -> None:
        self._answer = answer
        # Starting from the clock keeps a new broker's revisions apart from the last one's.
        self._first = self._latest = time.time_ns() // 1000
        self._revisions: dict[str, int] = {}
        self._watchers: dict[str, list[Call]] = {}
        self._due: set[str] = set()

    def touch(self, *session_ids: str) -> None:
        """Something changed in the home, and it concerns these sessions."""
        self._latest += 1
        for key in (HOME, *session_ids):
            self._revisions[key] = self._latest
            if key in self._watchers:
                self._due.add(key)

    def revision(self, key: str) -> int:
        return self._revisions.get(key, self._first)

    def watch(self, call: Call, key: str, after: int | None) -> None:
        watchers = self._watchers.setdefault(key, [])
        watchers.append(call)
        call.park(lambda: watchers.remove(call))
        if after != self.revision(key):
            self._due.add(key)

    def announce(self) -> None:
        while self._due:
            key = self._due.pop()
            for call in self._watchers.pop(key):
                call.run(self._answer, call, self.revision(key))
