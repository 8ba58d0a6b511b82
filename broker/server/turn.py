"""One turn of the broker: run whatever is ready, commit once, and only then answer.

Nothing that the broker says can be seen before the state behind it is committed. If a turn fails,
memory and store may disagree, so the broker refuses that turn's calls and exits. Clients then
resume on a new broker, just as after a kill.
"""

from __future__ import annotations

import asyncio
import sqlite3
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from comms.protocol.errors import CommsError

from ..store.database import Store

if TYPE_CHECKING:
    from .connection import Call, Connection


class Turn:
    def __init__(self, store: Store) -> None:
        self.loop = asyncio.get_running_loop()
        self.stopped = asyncio.Event()
        self.before_commit: list[Callable[[], None]] = []
        self.calls: list[Call] = []  # those that this turn has worked on
        self.speakers: dict[Connection, None] = {}  # those with something to say after it
        self._store = store
        self._due = self._stopping = False

    def run(self, action: Callable[..., object], *args: Any) -> None:
        """Every event enters the broker through here."""
        if self.stopped.is_set():
            return
        try:
            action(*args)
        except Exception as error:
            return self._fail(error)
        if not self._due:
            self._due = True
            self.loop.call_soon(self._end)

    def later(self, seconds: float, action: Callable[..., object], *args: Any) -> asyncio.Handle:
        return self.loop.call_later(seconds, self.run, action, *args)

    def stop(self) -> None:
        """Finish this turn, then exit."""
        self._stopping = True

    def _end(self) -> None:
        self._due = False
        if self.stopped.is_set():
            return
        try:
            for step in self.before_commit:
                step()
            self._store.commit()
        except Exception as error:
            return self._fail(error)
        self.calls.clear()
        self._speak()
        if self._stopping:
            self.stopped.set()

    def _speak(self) -> None:
        speakers, self.speakers = self.speakers, {}
        for connection in speakers:
            connection.speak()

    def _fail(self, error: Exception) -> None:
        if isinstance(error, sqlite3.Error):
            refusal = self._store.explain(error)
        else:
            refusal = CommsError("INTERNAL", f"The broker failed with {type(error).__name__}.")
        self.stopped.set()
        for connection in self.speakers:
            connection.unsay()
        for call in dict.fromkeys(self.calls):
            call.fail(refusal)
        self._speak()
        # Without the exception's own words, which might quote a withheld message.
        trace = "".join(traceback.format_tb(error.__traceback__))
        try:
            with open(2, "w", closefd=False) as log:
                log.write(f"{refusal.code}: {refusal.message}\n{trace}")
        except OSError:
            pass  # the log is on the same full disk
