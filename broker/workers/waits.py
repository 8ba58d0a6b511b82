"""Calls that wait on workers.

A result wakes its recipient once. So while the recipient waits for it, the result is reserved for
that call and kept from the session's receiver, as an ask's reply is. The waiting process is stored
with the run, so that a new broker keeps the result for it too, until it is back or has gone.

A worker may ask whoever waits for it. An agent or a person can answer, so their waits end with the
question. A script cannot, so its wait goes on, and the ask fails as one that would deadlock.
"""

from collections.abc import Callable

from comms.protocol.operations.sessions import Hello
from comms.protocol.records import Message

from ..consent.holds import Holds
from ..mail import rows
from ..mail.asks import RESUME_SECONDS
from ..mail.mailbox import Mailbox
from ..mail.rows import BARE, Row
from ..mail.takers import Takers
from ..server.connection import Call, Connection
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.session import Session
from ..server.watches import Watches
from ..sessions.directory import Directory
from ..store.database import Store
from ..store.undo import UndoableDict
from .runs import Run, Runs

RETURN_SECONDS = 60.0  # the longest that a result is kept for a living waiter that stays away
Answer = Callable[[], object]
# Told whether the call has claimed the message that it gets, and of the question if that is one.
Result = Callable[[bool, Message | None], object]
_QUESTIONS = (
    f"{rows.WHOLE} WHERE seq IN (SELECT seq FROM asks) AND recipient = :id AND NOT EXISTS ("
    "SELECT 1 FROM messages AS reply"
    " WHERE reply.exchange = messages.exchange AND reply.reply_to = messages.id) ORDER BY seq"
)


class Waits:
    def __init__(
        self,
        store: Store,
        cycle: Cycle,
        watches: Watches,
        directory: Directory,
        holds: Holds,
        mailbox: Mailbox,
        takers: Takers,
        runs: Runs,
    ) -> None:
        self._store = store
        self._cycle = cycle
        self._watches = watches
        self._directory = directory
        self._holds = holds
        self._mailbox = mailbox
        self._runs = runs
        self.blocked: Event[Session] = Event(cycle)  # it has begun to wait for a worker
        self.asked: Event[()] = Event(cycle)  # a worker has a question
        self._takers = takers
        self._calls: UndoableDict[Call, Answer] = UndoableDict()
        self._claiming: UndoableDict[Call, Run] = UndoableDict()
        self._yielding: UndoableDict[Call, Result] = UndoableDict()  # these end on a question
        self._kept: UndoableDict[int, Run] = UndoableDict()  # by `seq`, for waiters that are away
        unread = (
            "SELECT workers.id, generation FROM messages INDEXED BY waiting JOIN workers"
            " ON workers.id = sender AND result = messages.id"
            " WHERE messages.ended_at IS NULL AND waiter IS NOT NULL"
        )
        if runs.any:
            for key in store.read(unread).fetchall():
                self.reserve(runs.get(*key))

    def until(
        self, call: Call, answer: Answer, at_the_latest: tuple[float, Answer] | None = None
    ) -> None:
        """Park the call until `answer` gives something, or for so many seconds."""
        call.park(lambda: self._leave(call))
        self._calls[call] = answer
        if at_the_latest:
            self._cycle.later(at_the_latest[0], self._give_up, call, at_the_latest[1])
        self._try(call)

    def for_result(
        self, call: Call, run: Run, over: Callable[[], bool], answer: Result, yields: bool
    ) -> None:
        """As `until`. The recipient's call claims the result, or if it `yields` a question."""
        session = call.connection.session
        if session and session.id == run.recipient:
            self._claiming[call] = run
            # Also for a result that is there already: a kill may come between claim and admission.
            if run.waiter != call.connection.process and (run.live or self._result(run)):
                self._runs.save(run, waiter=call.connection.process)
        self.until(call, lambda: answer(self._claim(call), None) if over() else None)
        if not session or call not in self._claiming:
            return
        if yields and (session.agent or call.human):
            self._yielding[call] = answer
            if waiting := self.questions(session.id):
                return self._yield(call, waiting[0])
        self.blocked.emit(session)

    def questions(self, session_id: str) -> list[Row]:
        """The asks of its own workers that wait for this session's reply."""
        return [row for row in rows.read(self._store, _QUESTIONS, id=session_id) if self._asks(row)]

    def mail_stored(self, row: Row) -> None:
        if not (row.ask and self._asks(row)):
            return
        self.asked.emit()
        for call in list(self._yielding):
            if call.session.id == row.recipient:
                question = rows.find(self._store, "seq", row.seq)
                assert question
                self._yield(call, question)

    def _asks(self, row: Row) -> bool:
        run = self._runs.unparked.get(row.sender)
        if not run or row.state in ("held", "cancelled"):
            return False
        return row.recipient in (run.parent, run.recipient)

    def _yield(self, call: Call, question: Row) -> None:
        if self._holds.of(call.session):
            return
        answer = self._yielding[call]
        self._leave(call)
        if question.state == "stored":
            return call.reply(answer(True, self._mailbox.offer(call, [question])[0]))
        asker = self._directory.sessions[question.sender]
        call.reply(answer(False, question.message(asker.who, call.session.who, False)))

    def awaited_by(self, session: Session) -> list[Session]:
        """The workers that the session waits for, unless it could answer them meanwhile."""
        if not session.agent and self._takers.is_listening(session):
            return []
        receiver = self._directory.receivers.get(session.id)
        return [
            self._directory.sessions[run.id]
            for call, run in self._claiming.items()
            if run.recipient == session.id
            and run.state == "running"
            and (session.agent or receiver in (None, call.connection))
        ]

    def reserve(self, run: Run | None) -> None:
        if not run or not (result := self._result(run)):
            return
        if any(other.seq == run.seq for other in self._claiming.values()):
            self._mailbox.reserved[result.seq] = run.recipient
        elif self._watches.on_exit(run.waiter, self._unreserve, run):
            self._mailbox.reserved[result.seq] = run.recipient
            self._kept[run.seq] = run
            self._cycle.later(RETURN_SECONDS, self._unreserve, run)

    def entered(self, connection: Connection, session: Session, hello: Hello) -> None:
        """A waiter that is back repeats its call at once, unless it has given that up."""
        for run in self._kept.values():
            if run.waiter == connection.process:
                self._cycle.later(RESUME_SECONDS, self._unreserve, run)

    def review(self) -> None:
        for call in list(self._calls):
            self._try(call)

    def _try(self, call: Call) -> None:
        if (answer := self._calls[call]()) is not None:
            del self._calls[call]
            self._yielding.pop(call, None)
            call.reply(answer)

    def _give_up(self, call: Call, answer: Answer) -> None:
        if call in self._calls:
            self._calls[call] = answer
            self._try(call)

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
        self._yielding.pop(call, None)
        if run := self._claiming.pop(call, None):
            if run.live:
                self._runs.save(run, waiter=None)
            self._unreserve(run)

    def _unreserve(self, run: Run) -> None:
        self._kept.pop(run.seq, None)
        row = rows.find(self._store, "id", run.result, BARE)
        if row and self._mailbox.reserved.pop(row.seq, None):
            self._mailbox.recheck(run.recipient)
