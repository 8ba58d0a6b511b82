"""Taking mail, giving it back, and cancelling. `sending.py` has the handlers that store it."""

from comms.protocol.errors import CommsError
from comms.protocol.operations import Done
from comms.protocol.operations.connection import Abandon
from comms.protocol.operations.mail import Admit, Cancel, Release, Take, Taken
from comms.protocol.records import Receipt

from ..server.connection import Call
from ..server.router import handles
from ..sessions.directory import Directory
from ..store.database import Store
from . import rows
from .mailbox import Mailbox
from .post import Post
from .takers import Takers


class MailHandlers:
    def __init__(
        self, store: Store, directory: Directory, mailbox: Mailbox, takers: Takers, post: Post
    ) -> None:
        self._takers = takers
        self._store, self._directory, self._mailbox, self._post = store, directory, mailbox, post

    @handles(Take)
    def take(self, call: Call, take: Take) -> Taken | None:
        if take.wait == 0:
            return Taken(messages=self._mailbox.take(call, take.limit))
        is_receiver = self._directory.receivers.get(call.session.id) is call.connection
        # A worker's receiver is its supervisor, which leaves the mail to the worker's own command.
        if not is_receiver and call.session.kind != "worker":
            cause = "Only the session's receiver can wait for mail."
            raise CommsError("BAD_INPUT", cause, "Connect as its receiver.")
        self._takers.await_mail(call, take.limit, take.wait)
        return None

    @handles(Admit)
    def admit(self, call: Call, admit: Admit) -> Done:
        self._mailbox.admit(call.connection, call.session, admit.ids)
        return Done()

    @handles(Release)
    def release(self, call: Call, release: Release) -> Done:
        ids = set(release.ids)
        self._mailbox.release(call.connection, lambda claim: claim.row.id in ids, release.unseen)
        return Done()

    @handles(Abandon)
    def abandon(self, call: Call, abandon: Abandon) -> Done:
        call.connection.drop(abandon.call)
        self._mailbox.release(call.connection, lambda c: c.call == abandon.call, abandon.unseen)
        return Done()

    @handles(Cancel)
    def cancel(self, call: Call, cancel: Cancel) -> Receipt | None:
        row = rows.find(self._store, "id", cancel.id, rows.BARE)
        if not row or row.sender != call.session.id:
            raise CommsError("NOT_FOUND", f"This session sent no message {cancel.id!r}.")
        if self._directory.sessions[row.recipient].machine and self._post.remote:
            self._post.remote.withdraw(call, row)
            return None
        self._mailbox.cancel(row)
        return self._mailbox.receipt(row, "cancelled")
