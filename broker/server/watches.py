"""Work that is set off from outside the loop: by a process's exit, or by the end of a thread."""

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

        def start() -> None:
            future = self._cycle.loop.run_in_executor(None, work)
            future.add_done_callback(lambda _: self._cycle.run(lambda: then(future.result())))

        undo.on_commit(start)

    def slow_read(
        self, call: Call, sql: str, values: dict[str, Any], then: Callable[[list[Any]], object]
    ) -> None:
        """Park the call while a query runs beside the mail. `then` goes on as its handler."""

        def read() -> list[Any] | sqlite3.Error:
            try:
                with contextlib.closing(sqlite3.connect(self._store.path)) as db:
                    return db.execute(sql, values).fetchall()
            except sqlite3.Error as error:
                return error

        def go_on(rows: list[Any] | sqlite3.Error) -> object:
            if isinstance(rows, sqlite3.Error):
                raise self._store.explain(rows)
            return then(rows)

        def resume(rows: list[Any] | sqlite3.Error) -> None:
            if call.is_parked:
                call.run(go_on, rows)

        call.park()
        self.in_thread(read, resume)
