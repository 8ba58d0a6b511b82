"""The messages of a generation: its assignment, directions on the way, and its result."""

import dataclasses
from collections.abc import Sequence

from comms.protocol import limits, message_ids
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.records import Draft

from ..consent.contacts import Contacts
from ..mail import rows
from ..mail.mailbox import Mailbox
from ..mail.post import Letter, Post
from ..mail.rows import BARE, Row, Stub
from ..sessions.directory import Directory
from ..store.database import Store
from .runs import Run


class WorkerMail:
    def __init__(
        self, store: Store, directory: Directory, contacts: Contacts, mailbox: Mailbox, post: Post
    ) -> None:
        self._store = store
        self._directory = directory
        self._contacts = contacts
        self._mailbox = mailbox
        self._post = post

    def assign(self, run: Run, text: str) -> None:
        self._post.send(self._letter(run, run.recipient, run.assignment, run.subject, text))

    def steer(self, run: Run, by: str | None, message_id: str, subject: str, text: str) -> Row:
        """A person's directions go in the name of whoever gave the assignment."""
        sender = run.parent if by == run.parent else run.recipient
        letter = self._letter(run, sender, message_id, subject, text)
        if assignment := self._assignment(run):
            letter.exchange = assignment.exchange
        return self._post.send(letter)

    def answer(self, run: Run, text: str, refs: Sequence[str], quiet: bool) -> Row:
        subject = f"{run.outcome} ({run.id}, generation {run.generation}): {run.subject}"
        subject = subject[: limits.LABEL_CHARS]
        letter = Letter(
            id=message_ids.new(),
            sender=self._directory.sessions[run.id],
            recipient=self._directory.sessions[run.recipient],
            draft=Draft(to=run.recipient, subject=subject, text=text, refs=refs, automatic=True),
            request=self._assignment(run),
            owed=True,
        )
        letter.draft.quiet = quiet
        return self._post.send(letter)

    def result_text(self, run: Run) -> str:
        """Or the start of it, if it is long."""
        row = rows.find(self._store, "id", run.result)
        return row.text if row else ""

    def withdraw_result(self, run: Run) -> None:
        """It is no longer news. It stays in the store, and a wait for it still gets it."""
        row = rows.find(self._store, "id", run.result, BARE)
        unread = row and row.state == "stored" and not row.offers
        if row and unread and row.seq not in self._mailbox.reserved:
            self._mailbox.cancel(row)

    def withdrawn(self, run: Run) -> bool:
        """Whether the assignment was cancelled, or is held by a revoke."""
        request = self._assignment(run)
        return request is None or request.state in ("cancelled", "held")

    def drop_unread(self, run: Run) -> int:
        """Keep what was meant for this generation from the next. Returns how many directions."""
        if not (request := self._assignment(run)):
            return 0
        if supervisor := self._directory.receivers.get(run.id):
            self._mailbox.release(supervisor, lambda claim: True, unseen=True)
        unread = rows.read(
            self._store,
            f"{BARE} WHERE exchange = :exchange AND recipient = :id"
            " AND state IN ('stored', 'held')",
            exchange=request.exchange,
            id=run.id,
        )
        for row in unread:
            # An offer to a dead supervisor reached nobody.
            self._mailbox.cancel(dataclasses.replace(row, offers=0))
        return sum(row.id != run.assignment for row in unread)

    def _letter(self, run: Run, sender: str, message_id: str, subject: str, text: str) -> Letter:
        if self._post.earlier(message_id):
            raise CommsError("ID_REUSED", f"Another message already has the ID {message_id}.")
        # Held mail would never reach a worker: it has no person to release it.
        sides = (sender, run.id), (run.id, sender)
        if any(self._contacts.stance(*side) != "open" for side in sides):
            cause = f"The contact between {run.id} and {sender} was revoked."
            fix = Hint("A person runs {}.", Do("approve", run.id), person="Run {}.")
            raise CommsError("APPROVAL_REQUIRED", cause, fix)
        sessions = self._directory.sessions
        draft = Draft(to=run.id, subject=subject, text=text)
        return Letter(message_id, sessions[sender], sessions[run.id], draft)

    def _assignment(self, run: Run) -> Stub | None:
        return rows.find_stub(self._store, "id", run.assignment)
