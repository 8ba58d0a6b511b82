"""Telling the session that a change to a task concerns.

A notice is a message from whoever made the change, stored in the same transaction, so it comes
once. Between contacts it carries the title and the note. From anyone else it has only IDs and
wakes nobody, so the board is no way around consent.
"""

import contextlib

from comms.protocol import message_ids
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft

from ..consent.projection import Projection
from ..mail.post import Letter, Post
from ..mail.rows import WAITING
from ..server.session import Session
from ..store.database import Store
from . import rows
from .attempts import Attempts
from .board import Move
from .rows import Row
from .rules import Rules
from .schedule import Schedule
from .stages import MOVING
from .waits import BoardWaits

_SAID = {
    "comment": "has a comment",
    "verdict approve": "is approved",
    "verdict changes": "needs changes",
}


class Notices:
    def __init__(
        self,
        store: Store,
        projection: Projection,
        post: Post,
        rules: Rules,
        attempts: Attempts,
        schedule: Schedule,
        waits: BoardWaits,
    ) -> None:
        self._store = store
        self._sessions = projection.directory.sessions
        self._contacts = projection.contacts
        self._post = post
        self._rules = rules
        self._attempts = attempts
        self._schedule = schedule
        self._waits = waits

    def task_moved(self, move: Move) -> None:
        row = move.row
        action = move.action
        if move.unattended and move.stage in MOVING and row.stage not in MOVING:
            self._came_to_rest(move)
        if action == "assign":
            self._tell(move.by, [row.assignee], row, "is assigned to you", move.note)
        elif action in _SAID and not move.unattended:
            self._tell(move.by, [move.assignee, row.creator], row, _SAID[action], move.note)
        elif action == "review" and move.state != "review":
            if not self._attempts.parent_of(move.by):  # of a worker, its end will tell
                self._tell(move.by, [row.creator], row, "is in review", move.note)
        elif row.state == "accepted" and move.state != "accepted":
            for later in rows.dependents(self._store, row):
                self._tell_if_unblocked(move.by, later)
        elif action == "edit" and move.blocked:
            self._tell_if_unblocked(move.by, row)

    def _came_to_rest(self, move: Move) -> None:
        """Its rounds woke nobody. A person's terminal is not told either: their list has it."""
        row = move.row
        if not (work := self._attempts.work(row)):
            return
        run = work.run
        said = "is in review"
        if row.state == "accepted":
            said = "has landed"
        elif row.state == "open":
            said = f"is open again ({move.action})"
        elif work.problem:
            said = f"is in review, and cannot land as it is ({move.action})"
        # From whoever gets the result: others may know that session, but not its worker.
        self._tell(run.recipient, [row.creator], row, said)
        waited = self._waits.will_tell(run.recipient, row.id)
        if run.quiet and not waited and not self._sessions[run.recipient].is_persons:
            quiet = run.terms.together and self._schedule.is_busy(run.charter)
            self._tell(run.id, [run.recipient], row, said, quiet=quiet)

    def _tell_if_unblocked(self, sender_id: str | None, row: Row) -> None:
        if not rows.unmet(self._store, row) and not self._schedule.has(row.number):
            self._tell(sender_id, [row.assignee or row.creator], row, "is unblocked")

    def _tell(
        self,
        sender_id: str | None,
        concerned: list[str | None],
        row: Row,
        said: str,
        note: str = "",
        quiet: bool = False,
    ) -> None:
        if sender_id is None:
            return
        sender = self._sessions[sender_id]
        for reader_id in dict.fromkeys(self._reader(each) for each in concerned if each):
            reader = self._sessions[reader_id]
            if reader is not sender and reader.scope == sender.scope:
                # A full mailbox must not keep the board from changing, and the board has it all.
                with contextlib.suppress(CommsError):
                    self._send(sender, reader, row, said, note, quiet)

    def _reader(self, session_id: str) -> str:
        """A parked worker reads no mail, and must not be revived by a notice."""
        while (run := self._attempts.runs.get(session_id)) and not run.live:
            session_id = run.parent
        return session_id

    def _send(
        self, sender: Session, reader: Session, row: Row, said: str, note: str, quiet: bool
    ) -> None:
        if self._contacts.stance(reader.id, sender.id) == "revoked":
            return
        subject = f"{row.id} {said}"
        contacts = self._are_contacts(sender, reader)
        if not contacts and self._is_waiting(reader, subject):
            return
        lines = [f"{subject}."]
        if contacts and self._rules.trusts(reader, row.authors):
            lines = [f"{subject}: {row.title}"]
        if contacts and note:
            lines.append(note)
        lines.append(f"For all of it: comms task show {row.id}")
        text = "\n".join(lines)
        draft = Draft(
            to=reader.id, subject=subject, text=text, automatic=True, quiet=quiet or not contacts
        )
        self._post.send(Letter(message_ids.new(), sender, reader, draft, notice=not contacts))

    def _are_contacts(self, one: Session, other: Session) -> bool:
        return self._contacts.approved(one, other) and self._contacts.approved(other, one)

    def _is_waiting(self, reader: Session, subject: str) -> bool:
        """A second such notice would say nothing new, and strangers must not fill a mailbox."""
        query = f"SELECT 1 FROM messages WHERE recipient = :id AND {WAITING} AND subject = :subject"
        return self._store.one(query, id=reader.id, subject=subject) is not None
