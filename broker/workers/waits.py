"""Calls that wait on workers.

A result wakes its parent once. So while the parent waits for it, the result is reserved for that
call and kept from the parent's receiver, across a broker restart too, as an ask's reply is.
"""

from collections.abc import Callable

from ..consent.holds import Holds
from ..mail import rows
from ..mail.asks import RESUME_SECONDS
from ..mail.mailbox import Mailbox
from ..mail.rows import BARE, Row
from ..server.connection import Call
from ..server.cycle import Cycle
from ..server.processes import lives
from ..store.database import Store
from ..store.undo import UndoableDict
from .runs import Run, Runs


class Waits:
    def __init__(
        self, store: Store, cycle: Cycle, holds: Holds, mailbox: Mailbox, runs: Runs
    ) -> None:
        self._store, self._cycle, self._holds = store, cycle, holds
        self._mailbox, self._runs = mailbox, runs
        self._calls: UndoableDict[Call, Callable[[], object]] = UndoableDict()
        self._claiming: UndoableDict[Call, Run] = UndoableDict()
        unread = (
            "SELECT workers.id, generation FROM messages INDEXED BY waiting JOIN workers"
            " ON parent = recipient AND result = messages.id"
            " WHERE messages.ended_at IS NULL AND waiter IS NOT NULL"
        )
        if store.one("SELECT 1 FROM workers"):
            for key in store.read(unread).fetchall():
                self.reserve(runs.get(*key))

    def until(self, call: Call, answer: Callable[[], object]) -> None:
        """Park the call until `answer` gives something."""
        call.park(lambda: self._leave(call))
        self._calls[call] = answer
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
            self._mailbox.reserved[result.seq] = run.parent
        elif run.waiter and lives(run.waiter):  # it is reconnecting
            self._mailbox.reserved[result.seq] = run.parent
            self._cycle.later(RESUME_SECONDS, self._unreserve, run)

    def review(self) -> None:
        for call in list(self._calls):
            self._try(call)

    def _try(self, call: Call) -> None:
        if (answer := self._calls[call]()) is not None:
            del self._calls[call]
            call.reply(answer)

    def _result(self, run: Run) -> Row | None:
        row = rows.find(self._store, "id", run.result, BARE)
        return row if row and row.state == "stored" else None

    def _claim(self, call: Call) -> bool:
        if not (run := self._claiming.pop(call, None)):
            return False
        self._unreserve(run)
        if not (result := self._result(run)) or self._holds.of(call.session):
            return False
        return bool(self._mailbox.offer(call, [result]))

    def _leave(self, call: Call) -> None:
        del self._calls[call]
        if run := self._claiming.pop(call, None):
            if run.live:
                self._runs.save(run, waiter=None)
            self._unreserve(run)

    def _unreserve(self, run: Run) -> None:
        row = rows.find(self._store, "id", run.result, BARE)
        if row and self._mailbox.reserved.pop(row.seq, None):
            self._mailbox.recheck(run.parent)
