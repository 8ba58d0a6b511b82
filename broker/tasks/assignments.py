"""What a worker is told of a task.

An assignment is made of parts, and each part knows which sessions wrote it. An agent can hand on
only the parts that it may read. A person can hand on all, and is shown who wrote them.
"""

import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from comms.protocol.records import Card
from comms.protocol.worker_records import INLINE_BYTES, file_of
from comms.system.home import Home

from ..consent.projection import Projection
from ..mail import rows as messages
from ..server.session import Session
from ..store.database import Store
from ..workers.runs import Run
from . import rows
from .attempts import Attempts, Tried
from .rows import Row
from .rules import Rules

_NOTES = {"release": "Sent back", "verdict changes": "Sent back", "comment": "Comment"}
_NOTES_CHARS = 100_000  # the latest are kept
_RESULTS_BYTES = 256 << 10  # beyond this a result is only named, by its file
_AGAIN = "You were interrupted. Go on with this from where you were:\n\n"
_VERDICT = "Change nothing. Your first line is your verdict: approve, or changes."
_MERGING = (
    "comms has begun to merge the target into your worktree, and commits the result. Edit any files"
    " that conflict, so that they keep what both sides meant and hold no conflict marker."
)


class Part(NamedTuple):
    text: str
    authors: Sequence[str] = ()


def joined(parts: Iterable[Part]) -> str:
    return "\n\n".join(part.text for part in parts if part.text)


class Assignments:
    def __init__(
        self, home: Home, store: Store, projection: Projection, rules: Rules, attempts: Attempts
    ) -> None:
        self._home = home
        self._store = store
        self._projection = projection
        self._rules = rules
        self._attempts = attempts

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
        return parts + self._notes(me, human, row, since=0)

    def _notes(self, me: Session, human: bool, row: Row, since: float) -> list[Part]:
        notes = []
        room = _NOTES_CHARS
        for action, author, by_a_person, note in self._store.read(
            "SELECT action, session, human, note FROM task_changes WHERE task = :task"
            f" AND note != '' AND action IN {tuple(_NOTES)} AND at >= :since ORDER BY seq DESC",
            task=row.number,
            since=since,
        ):
            authors = () if by_a_person else (author,)
            if (room := room - len(note)) < 0:
                break
            if human or self._rules.trusts(me, authors):
                notes.append(Part(f"{_NOTES[action]}: {note}", authors))
        return notes[::-1]

    def pinned(self, me: Session, human: bool, row: Row, text: str) -> str:
        return joined([Part(text), *self.foundations(me, human, row, unseen=True)])

    # No person reads the next three first, so they hold no word of a stranger's that is new.

    def evidence(self, row: Row, work: Tried) -> str:
        """Why its work comes back to a worker."""
        parent = self._projection.directory.sessions[work.run.parent]
        parts = [Part(f"Your work on {row.id} needs another try.")]
        if problem := work.problem:
            parts.append(Part(problem.detail))
        if work.failed_on_the_target:
            parts.append(Part(_MERGING))
        if problem and problem.kind == "check" and work.commands:
            failed = work.commands[-1]
            output = textwrap.indent(failed.tail.rstrip(), "    ")
            parts.append(Part(f"The end of the output of {failed.line}:\n{output}"))
            parts.append(Part(f"All of it is in {failed.log}"))
        return joined(parts + self._notes(parent, False, row, since=work.run.queued_at))

    def again(self, run: Run) -> str:
        """For a run that was cut short. A command starts over, and a host has its conversation."""
        text = self._assignment(run).removeprefix(_AGAIN)
        return _AGAIN + text if run.plan.host else text

    def for_card_reviewer(self, work: Tried) -> str:
        """It is given what the worker was given, since the card covered that text."""
        parts = [
            Part(f"Review the work on t-{work.task}. Its worker was told:"),
            Part(self._assignment(self._attempts.first(work))),
            Part(f"It reported:\n{self._result(work.run, inline=True)}"),
            *_findings(work),
            Part(_VERDICT),
        ]
        return joined(parts)

    def _assignment(self, run: Run) -> str:
        message = messages.find(self._store, "id", run.assignment)
        return message.text if message else run.subject

    def foundations(self, me: Session, human: bool, row: Row, unseen: bool = False) -> list[Part]:
        """The tasks that it depends on, each with its result.

        `unseen`: no person will read this, so a stranger's title is left out even for them.
        """
        parts = []
        room = _RESULTS_BYTES
        for other in row.depends_on:
            earlier = rows.find(self._store, other)
            trusted = self._rules.trusts(me, earlier.authors)
            part = Part(f"It builds on {earlier.id}")
            if trusted or (human and not unseen):
                part = Part(f"{part.text}: {earlier.title}", earlier.authors)
            work = self._attempts.work(earlier)
            if work and self._may_pass_on(me, human and (trusted or not unseen), work.run):
                result = self._result(work.run, inline=room > 0)
                room -= len(result.encode())
                part = Part(f"{part.text}\n{result}".rstrip(), part.authors)
            parts.append(part)
        return parts

    def note_landed_elsewhere(self, card: Card, tasks: Iterable[Row], run: Run) -> None:
        """Add to the card what these depend on that the run's worktrees may lack."""
        checkout = run.terms.checkout
        if not (checkout and checkout.target and run.plan.worktree):
            return
        found: dict[str, list[str]] = {}
        for needed in dict.fromkeys(each for row in tasks for each in row.depends_on):
            work = self._attempts.work(rows.find(self._store, needed))
            if work and work.merged and work.merged.into != checkout.target:
                found.setdefault(work.merged.into, []).append(needed)
        for branch, ids in found.items():
            landed = f"landed on {branch}, not on {checkout.target}"
            card.facts = [*card.facts, ("Note", f"It builds on {', '.join(ids)}, which {landed}.")]
            card.gist = ()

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
        if work and self._may_pass_on(me, human, work.run):
            parts.append(Part(f"Its worker reported:\n{self._result(work.run, inline=True)}"))
        if work:
            parts += _findings(work)
        return [*parts, Part(_VERDICT)]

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


def _findings(work: Tried) -> list[Part]:
    """What comms itself knows of the work."""
    if not (worktree := work.run.worktree):
        return []
    start = work.snapshot.start if work.snapshot else worktree.base
    commits = f"{start[:12]}..{work.commit[:12] if work.commit else worktree.branch}"
    checks = "No check has been run on it."
    if work.check and work.commands:
        checks = f"Its checks {work.check}: {'; '.join(command.line for command in work.commands)}"
    return [Part(f"Its change is {commits}, checked out in {worktree.path}. {checks}")]
