"""A worker's question that only a person can answer, and answering it from any terminal.

A worker asks whoever gave it its work. If that is an agent or a program that is listening, it is
theirs to answer. If it is a terminal, or has gone, the question needs a person: for as long as the
worker waits for the reply, or is still at work and nobody has read the question.
"""

from collections.abc import Iterator

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.todo import AnswerWorker
from comms.protocol.records import Draft, Receipt
from comms.protocol.todo_records import Item

from ..consent.projection import Projection, Viewer
from ..mail import projection, rows
from ..mail.mailbox import Mailbox
from ..mail.post import Letter, Post
from ..mail.rows import WAITING, Row
from ..server.connection import Call
from ..server.router import handles
from ..store.database import Store
from ..workers.runs import Runs

_TEXT_CHARS = 4_000
_OPEN = (
    f"{rows.select(_TEXT_CHARS)} WHERE seq IN (SELECT seq FROM asks UNION"
    " SELECT seq FROM messages INDEXED BY waiting"
    f" WHERE recipient = :id AND state IN ('stored', 'offered') AND {WAITING})"
    " AND ask AND recipient = :id AND NOT EXISTS (SELECT 1 FROM messages AS reply"
    " WHERE reply.exchange = messages.exchange AND reply.reply_to = messages.id) ORDER BY seq"
)


class Questions:
    def __init__(
        self, store: Store, viewers: Projection, mailbox: Mailbox, post: Post, runs: Runs
    ) -> None:
        self._store = store
        self._sessions = viewers.directory.sessions
        self._mailbox = mailbox
        self._post = post
        self._runs = runs

    def items(self, viewer: Viewer) -> Iterator[Item]:
        for row in self._open():
            if not projection.exists_for(viewer, row):
                continue
            worker = viewer.who(row.sender)
            answer = Do("answer", row.handle, "TEXT")
            item = Item(
                kind="question",
                id=row.handle,
                summary=f"{worker.name} has a question.",
                hint=Hint("A person runs {}.", answer, person="{}"),
                since=row.stored_at,
                task=self._runs.unparked[worker.id].task,
                worker=worker.id,
                session=viewer.who(row.recipient),
                peer=worker,
            )
            if not projection.withheld(viewer, row):
                item.title = row.subject
                item.text = row.text
            yield item

    @handles(AnswerWorker)
    def answer(self, call: Call, request: AnswerWorker) -> Receipt:
        call.require_human("answer for another session")
        if earlier := self._post.earlier(request.id):  # the call is repeated
            return self._mailbox.receipt(earlier, earlier.state)
        question = self._named(request.question)
        draft = Draft(respond_to=question.handle, text=request.text)
        limits.check_draft(draft)
        asked = self._sessions[question.recipient]
        worker = self._sessions[question.sender]
        reply = self._post.send(Letter(request.id, asked, worker, draft, question.stub()))
        self._mailbox.admit_answered(call.connection, asked, question.id)
        return self._mailbox.receipt(reply, reply.state)

    def _named(self, name: str) -> Row:
        """By its own ID, or by its worker's or its task's if they have no other."""
        found = [
            row
            for row in self._open()
            if name in (row.handle, row.id, row.sender, self._runs.unparked[row.sender].task)
        ]
        if len(found) == 1:
            return found[0]
        see = Hint("Run {} for the IDs of those that wait.", Do("todo"))
        if found:
            raise CommsError("BAD_INPUT", f"{name} has {len(found)} questions.", see)
        cause = f"No question {name!r} waits. Has it been answered meanwhile?"
        raise CommsError("NOT_FOUND", cause, see)

    def _open(self) -> Iterator[Row]:
        at_work = {run.id: run for run in self._runs.unparked.values() if run.live}
        askable = {each for run in at_work.values() for each in (run.parent, run.recipient)}
        for session_id in sorted(askable):
            session = self._sessions[session_id]
            if session.presence == "online" and not session.is_persons:
                continue
            for row in rows.read(self._store, _OPEN, id=session_id):
                if (run := at_work.get(row.sender)) and row.stored_at >= run.queued_at:
                    yield row
