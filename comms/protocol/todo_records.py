"""What needs a person."""

from __future__ import annotations

from comms.protocol.hints import Hint
from comms.protocol.records import Card, Record, Who


class Item(Record):
    """One thing that will go no further without a person. What a viewer may not read is empty."""

    kind: str  # card, question, held, guard or mail; or why a task or a run has stopped
    id: str  # goes into notifications, so it never holds anybody's words
    summary: str  # one sentence, in comms' own words
    hint: Hint  # the next action
    since: float  # when it came to need a person; a later one makes it news again
    seen: bool = False
    title: str = ""  # a task's title, or a message's subject
    text: str = ""  # the start of a worker's question
    task: str | None = None
    worker: str | None = None
    session: Who | None = None  # whom it is for
    peer: Who | None = None  # whom it is from
    card: Card | None = None

    @property
    def key(self) -> str:
        """What is marked when a person has seen it."""
        return f"{self.kind} {self.id} {self.since:.3f}"

    def public(self) -> dict[str, object]:
        """What `--json` shows."""
        return {
            "kind": self.kind,
            "id": self.id,
            "summary": self.summary,
            "next_action": str(self.hint),
            "since": self.since,
            "seen": self.seen,
            "task": self.task,
            "worker": self.worker,
        }
