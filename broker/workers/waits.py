"""Calls that wait on workers.

A result wakes its parent once. So while the parent waits for it, the result is reserved for that
call and kept from the parent's receiver, across a broker restart too, as an ask's reply is.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..mail.asks import RESUME_SECONDS
from ..mail.messages import BARE, Row, find
from ..server.connection import Call
from ..server.processes import identify, pid_of
from .runs import Run, Runs

if TYPE_CHECKING:
    from ..core import Core


class Waits:
    def __init__(self, core: Core, runs: Runs) -> None:
        self._core, self._runs = core, runs
        self._calls: dict[Call, Callable[[], object]] = {}
        self._claiming: dict[Call, Run] = {}
        unread = (
            "SELECT workers.id, generation FROM messages INDEXED BY waiting JOIN workers"
            " ON parent = recipient AND result = messages.id"
            " WHERE messages.ended_at IS NULL AND waiter IS NOT NULL"
        )
        if core.store.one("SELECT 1 FROM workers"):
            for key in core.store.read(unread).fetchall():
                self.reserve(runs.get(*key))

    def until(self, call: Call, answer: Callable[[], object]) -> None:
        """Park the call until `answer` gives something."""
        self._calls[call] = answer
        call.park(lambda: self._leave(call))
        self._try(call)

    def for_result(
        self, call: Call, run: Run, over: Callable[[], bool], answer: Callable[[bool], object]
    ) -> None:
        """As `until`. If the call is the parent's, `answer` is told that it claimed the result."""
        if call.connection.session and call.connection.session.id == run.parent:
            self._claiming[call] = run
            if run.live:
                self._runs.save(run, waiter=call.connection.process)
        self.until(call, lambda: answer(self._claim(call)) if over() else None)

    def reserve(self, run: Run | None) -> None:
        if not run or not (result := self._result(run)):
            return
        if any(other.seq == run.seq for other in self._claiming.values()):
            self._core.mailbox.reserved[result.seq] = run.parent
        elif run.waiter and identify(pid_of(run.waiter)) == run.waiter:  # it is reconnecting
            self._core.mailbox.reserved[result.seq] = run.parent
            self._core.turn.later(RESUME_SECONDS, self._unreserve, run)

    def review(self) -> None:
        for call in list(self._calls):
            self._try(call)

    def _try(self, call: Call) -> None:
        if (answer := self._calls[call]()) is not None:
            del self._calls[call]
            call.run(lambda: answer)

    def _result(self, run: Run) -> Row | None:
        row = find(self._core.store, "id", run.result, BARE)
        return row if row and row.state == "stored" else None

    def _claim(self, call: Call) -> bool:
        if not (run := self._claiming.pop(call, None)):
            return False
        self._unreserve(run)
        if not (result := self._result(run)) or self._core.mailbox.hold(call.session):
            return False
        return bool(self._core.mailbox.offer(call, [result]))

    def _leave(self, call: Call) -> None:
        del self._calls[call]
        if run := self._claiming.pop(call, None):
            if run.live:
                self._runs.save(run, waiter=None)
            self._unreserve(run)

    def _unreserve(self, run: Run) -> None:
        row = find(self._core.store, "id", run.result, BARE)
        if row and self._core.mailbox.reserved.pop(row.seq, None):
            self._core.mailbox.stir(run.parent)
