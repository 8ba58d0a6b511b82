"""What a worker is told of a task.

An assignment is made of parts, and each part knows which sessions wrote it. An agent can hand on
only the parts that it may read. A person can hand on all, and is shown who wrote them.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from comms.protocol.worker_records import INLINE_BYTES, file_of
from comms.system.home import Home

from ..consent.projection import Projection
from ..mail import rows as messages
from ..server.session import Session
from ..store.database import Store
from ..workers.runs import Run
from . import rows
from .attempts import Attempts
from .rows import Row
from .rules import Rules

_NOTES = {"release": "Sent back", "verdict changes": "Sent back", "comment": "Comment"}
_NOTES_CHARS = 100_000  # the latest are kept
_RESULTS_BYTES = 256 << 10  # beyond this a result is only named, by its file


class Part(NamedTuple):
    text: str
    authors: Sequence[str] = ()


def joined(parts: Iterable[Part]) -> str:
    return "\n\n".join(part.text for part in parts if part.text)


class Assignments:
    def __init__(
        self, home: Home, store: Store, projection: Projection, rules: Rules, attempts: Attempts
    ) -> None:
        self._home, self._store, self._projection = home, store, projection
        self._rules, self._attempts = rules, attempts

    def whole(self, me: Session, human: bool, row: Row, review: bool) -> list[Part]:
        parts = self.own(me, human, row) + self.foundations(me, human, row)
        if review:
            parts = [Part(f"Review the work on {row.id}."), *parts, *self._work(me, human, row)]
        return parts

    def own(self, me: Session, human: bool, row: Row) -> list[Part]:
        """The task's own text, and what has been said of it."""
        parts = [Part(row.title, row.authors), Part(row.description, row.authors)]
        if row.criteria:
            parts.append(Part("\n- ".join(["It will be accepted if:", *row.criteria]), row.authors))
        notes, room = [], _NOTES_CHARS
        for action, author, by_a_person, note in self._store.read(
            "SELECT action, session, human, note FROM task_changes"
            f" WHERE task = :task AND note != '' AND action IN {tuple(_NOTES)} ORDER BY seq DESC",
            task=row.number,
        ):
            authors = () if by_a_person else (author,)
            if (room := room - len(note)) < 0:
                break
            if human or self._rules.trusts(me, authors):
                notes.append(Part(f"{_NOTES[action]}: {note}", authors))
        return parts + notes[::-1]

    def foundations(self, me: Session, human: bool, row: Row, unseen: bool = False) -> list[Part]:
        """The tasks that it depends on, each with its result.

        `unseen`: no person will read this, so a stranger's title is left out even for them.
        """
        parts, room = [], _RESULTS_BYTES
        for other in row.depends_on:
            earlier = rows.find(self._store, other)
            trusted = self._rules.trusts(me, earlier.authors)
            part = Part(f"It builds on {earlier.id}")
            if trusted or (human and not unseen):
                part = Part(f"{part.text}: {earlier.title}", earlier.authors)
            work = self._attempts.work(earlier)
            if work and self._may_pass_on(me, human and (trusted or not unseen), work):
                result = self._result(work, inline=room > 0)
                room -= len(result.encode())
                part = Part(f"{part.text}\n{result}".rstrip(), part.authors)
            parts.append(part)
        return parts

    def strangers(self, me: Session, parts: Iterable[Part]) -> list[str]:
        """The authors of these parts that `me` has not approved, as a card names them."""
        authors = dict.fromkeys(author for part in parts for author in part.authors)
        sessions = self._projection.directory.sessions
        return [
            f"{sessions[author].name} ({author})"
            for author in authors
            if not self._rules.trusts(me, [author])
        ]

    def _work(self, me: Session, human: bool, row: Row) -> list[Part]:
        """For a reviewer: what there is to look at."""
        parts = []
        work = self._attempts.work(row)
        if work and self._may_pass_on(me, human, work):
            parts.append(Part(f"Its worker reported:\n{self._result(work, inline=True)}"))
        if work and (worktree := work.worktree):
            commits = f"{worktree.base[:12]}..{worktree.branch}"
            parts.append(Part(f"Its change is {commits}, checked out in {worktree.path}."))
        closing = (
            "Change nothing. End your report with your verdict: approve, or what has to change."
            f" If you can, record it too: comms task verdict {row.id} approve|changes TEXT"
        )
        return [*parts, Part(closing)]

    def _may_pass_on(self, me: Session, human: bool, run: Run) -> bool:
        """A result is mail to the worker's parent, and to nobody else but a person."""
        stance = self._projection.contacts.stance(me.id, run.id)
        return human or (me.id == run.parent and stance == "open")

    def _result(self, run: Run, inline: bool) -> str:
        if run.outcome != "completed" or not run.result_bytes:
            return ""
        path = file_of(self._home, run.id, run.generation, "result")
        message = messages.find(self._store, "id", run.result) if inline else None
        if not message:
            return f"Its result is in {path}"
        if run.result_bytes > INLINE_BYTES:
            return f"{message.text.rstrip()}\nThe whole result is in {path}"
        return message.text.rstrip()
