"""The handlers of `send` and `ask`: from what a client wrote to a letter for the post.

Both are safe to repeat. A call whose message is stored already gets the outcome of that message,
and a call that needs a person's Yes is parked, and simply runs again after it.
"""

import time
from collections.abc import Callable

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.mail import Ask, Send, WaitOn
from comms.protocol.operations.sessions import Hello
from comms.protocol.records import Receipt
from comms.system.config import ConfigFile

from ..consent.projection import Projection
from ..consent.requests import Request, Requests
from ..server.connection import Call, Connection
from ..server.events import Event
from ..server.router import handles
from ..server.session import Session
from ..sessions.directory import ID_PREFIX
from ..store.database import Store, pack_words
from ..store.undo import UndoableDict
from . import rows
from .asks import Asks
from .mailbox import Mailbox
from .post import Letter, Post, Unapproved
from .rows import Row, Stub


class SendingHandlers:
    def __init__(
        self,
        store: Store,
        config: ConfigFile,
        projection: Projection,
        requests: Requests,
        mailbox: Mailbox,
        asks: Asks,
        post: Post,
        revives: Callable[[Call, Letter], bool],
    ) -> None:
        self._store, self._config, self._projection = store, config, projection
        self._requests, self._mailbox, self._asks, self._post = requests, mailbox, asks, post
        self._sessions = projection.directory.sessions
        # Whether this letter brings its offline recipient back, so that an ask can wait for it.
        self._revives = revives
        # A call's message is stored, now or by an earlier try. The call has no answer yet.
        self.posted: Event[Call, str] = Event(post.cycle)
        # For each reconnected client, what `rows.find_overtaken` said of its open sends.
        self._overtaken: UndoableDict[Connection, dict[str, frozenset[str]]] = UndoableDict()

    def entered(self, connection: Connection, session: Session, hello: Hello) -> None:
        """Take up where a client was when it lost its last connection."""
        if hello.claims:
            self._mailbox.reclaim(connection, session, hello.claims)
        if hello.unsettled:
            overtaken = rows.find_overtaken(self._store, session.id, list(hello.unsettled))
            self._overtaken[connection] = UndoableDict(overtaken)
            connection.at_end(lambda: self._overtaken.pop(connection))

    @handles(Send)
    def send(self, call: Call, send: Send) -> Receipt | None:
        size = limits.check_draft(send)
        earlier = self._repeated(call, send)
        row = earlier or self._post_it(call, send, size)
        if row is None:
            return None
        self.posted.emit(call, row.id)
        # That a receiver claimed it in the same statement is no news to its sender.
        claimed_at_once = not earlier and row.state == "offered"
        receipt = self._mailbox.receipt(row, "stored" if claimed_at_once else row.state)
        if isinstance(row, Row) and row.reply_to:
            receipt.reply_to, receipt.awaited = row.reply_to, bool(self._asks.settled_by(row))
        if call.session.agent:
            receipt.still_waiting = self._asks.handles_owed(call.session, row.recipient)
        return receipt

    @handles(Ask)
    def ask(self, call: Call, ask: Ask) -> None:
        size = limits.check_draft(ask)
        limits.check_ask(1, ask.timeout)
        earlier = self._repeated(call, ask)
        if isinstance(earlier, Stub):
            raise CommsError("NOT_FOUND", f"{ask.id} was pruned.")
        if row := earlier or self._post_it(call, ask, size):
            self.posted.emit(call, row.id)
            self._asks.wait(call, row.bare(), ask.timeout, ask.progress, again=row is earlier)

    @handles(WaitOn)
    def wait_on(self, call: Call, wait: WaitOn) -> None:
        limits.check_timeout(wait.timeout)
        request = rows.find(self._store, "id", wait.request, rows.BARE)
        if not request or request.sender != call.session.id:
            raise CommsError("NOT_FOUND", f"This session has sent no message {wait.request!r}.")
        self._asks.wait_on(call, request, wait.timeout)

    def _repeated(self, call: Call, said: Send | Ask) -> Row | Stub | None:
        """The message that an earlier call stored under this ID."""
        stub = self._post.earlier(said.id)
        if stub is None:
            return None
        row = rows.find(self._store, "seq", stub.seq)
        if stub.sender != call.session.id or (row and not _same_content(row, said)):
            raise CommsError("ID_REUSED", f"Another message already has the ID {said.id}.")
        return row or stub

    def _post_it(self, call: Call, said: Send | Ask, size: int) -> Row | None:
        """Store the message. Or else fail the call, or park it until a person has answered."""
        remote = self._post.remote
        if remote and remote.defer(call, said, lambda: self._again(call, said)):
            return None
        try:
            letter = self._letter(call, said)
            letter.size = size
            row = self._post.send(letter)
        except Unapproved:
            self._seek_approval(call, said, letter)
            return None
        except CommsError as error:
            self._refuse(call, said, error)
            return None
        if letter.request and letter.request.state != "admitted":
            self._mailbox.admit_answered(call.connection, letter.sender, letter.request.id)
        return row

    def _letter(self, call: Call, said: Send | Ask) -> Letter:
        me, request = call.session, None
        # Only the repeat itself can be overtaken. After a card, its sender waits in line again.
        overtaken = self._overtaken.get(call.connection)
        ahead = overtaken.pop(said.id, frozenset()) if overtaken else frozenset()
        if said.respond_to is None:
            to = ID_PREFIX + said.pinned if said.pinned else said.to
            peer = self._projection.of(call).resolve(to or "")
        else:
            request = self._answered(call, said.respond_to)
            peer = self._sessions[request.sender]
        letter = Letter(said.id, me, peer, said, request, ask=isinstance(said, Ask))
        if said.corrects is not None:
            letter.exchange = self._corrected(letter, said.corrects).exchange
        if letter.ask and peer.is_out_of_reach_of(me) and not self._revives(call, letter):
            label = self._projection.of(call).label(peer)
            raise CommsError("PEER_OFFLINE", f"{label} is offline. Nothing was sent.")
        if peer.id in ahead:
            cause = "The broker restarted, and a later message to that peer is stored."
            raise CommsError("OVERTAKEN", f"{cause} This one is not.")
        return letter

    def _answered(self, call: Call, handle: str) -> Stub:
        request = self._mailbox.answerable(call.connection, handle)
        if not request or request.recipient != call.session.id:
            cause = f"{handle!r} is not a return handle of this session ({call.session.id})."
            raise CommsError("UNKNOWN_HANDLE", cause)
        return request

    def _corrected(self, letter: Letter, message_id: str) -> Stub:
        stub = rows.find_stub(self._store, "id", message_id)
        if not stub or (stub.sender, stub.recipient) != (letter.sender.id, letter.recipient.id):
            cause = f"{message_id!r} is not a message that this session sent to that peer."
            raise CommsError("NOT_FOUND", cause)
        return stub

    def _seek_approval(self, call: Call, said: Send | Ask, letter: Letter) -> None:
        def resume(refusal: CommsError | None) -> object:
            if refusal:
                self._refuse(call, said, refusal)
                return None
            return self._again(call, said)

        self._config.strict()  # an invalid config would refuse the Yes, so say so now
        said.pinned = letter.recipient.id
        wanted = Request(letter.sender.id, letter.recipient.id, letter.subject, said.text)
        self._requests.seek(call, wanted, said.approval, resume)

    def _again(self, call: Call, said: Send | Ask) -> object:
        return self.ask(call, said) if isinstance(said, Ask) else self.send(call, said)

    def _refuse(self, call: Call, said: Send | Ask, error: CommsError) -> None:
        """An ask's result gives its ID even if nothing was stored, so keep the reason."""
        if isinstance(said, Ask) and error.outcome:
            self._store.write(
                "REPLACE INTO rejections VALUES (:id, :session, :code, :at)",
                id=said.id,
                session=call.session.id,
                code=error.code,
                at=time.time(),
            )
        call.fail(error)


def _same_content(row: Row, said: Send | Ask) -> bool:
    return (
        row.addressed == (said.to or said.respond_to)
        and (row.text, row.corrects, row.refs) == (said.text, said.corrects, pack_words(said.refs))
        and said.subject in (None, row.subject)
    )
