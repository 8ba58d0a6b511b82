"""Work that is set off from outside the loop: by a process's exit, or by the end of a thread."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable
from typing import Any, TypeVar

from ..store import undo
from ..store.database import Store
from .connection import Call
from .cycle import Action, Cycle, Trigger
from .processes import Exits

T = TypeVar("T")


class Watches:
    def __init__(self, cycle: Cycle, store: Store) -> None:
        self._cycle, self._store = cycle, store
        self._exits = Exits(cycle.loop)

    def on_exit(self, process: str | None, action: Action, *args: Any) -> Trigger | None:
        """Act when the process exits. Returns None, and never acts, if it is already gone."""
        trigger = Trigger(self._cycle, action, *args)
        unwatch = self._exits.watch(process, trigger.fire)
        return trigger.armed(unwatch) if unwatch else None

    def in_thread(self, work: Callable[[], T], then: Callable[[T], object]) -> None:
        """Start slow work once this cycle has committed. It must not touch the broker's state."""

        self._start(work, lambda future: self._cycle.run(lambda: then(future.result())))

    def slow_read(
        self, call: Call, sql: str, values: dict[str, Any], then: Callable[[list[Any]], object]
    ) -> None:
        """Park the call while a query runs beside the mail. `then` goes on as its handler."""

        def read() -> list[Any]:
            with contextlib.closing(sqlite3.connect(self._store.path)) as db:
                return db.execute(sql, values).fetchall()

        def go_on(future: asyncio.Future[list[Any]]) -> object:
            if not call.is_parked:
                return None
            if isinstance(error := future.exception(), sqlite3.Error):
                raise self._store.explain(error)
            call.if_unsaved = None  # that was for what the call did before the query
            return then(future.result())

        call.park()
        self._start(read, lambda future: call.run(go_on, future))

    def _start(self, work: Callable[[], T], done: Callable[[asyncio.Future[T]], object]) -> None:
        loop = self._cycle.loop
        undo.on_commit(lambda: loop.run_in_executor(None, work).add_done_callback(done))
