"""The warning that an agent gets, once, before it writes where another session is at work.

The text goes to a model unasked. Of a session that is not its contact it has only the ID, and the
only paths in it are those that the agent itself gave.
"""

import time
from collections.abc import Iterator, Sequence

from comms.protocol import durations
from comms.protocol.inert import one_line
from comms.system import folders

from ..consent.projection import Projection, Viewer
from ..server.session import Session
from ..workers.runs import Runs
from .edits import Edits
from .register import Held, Register

_LINES = 8


class Warnings:
    def __init__(
        self, projection: Projection, register: Register, edits: Edits, runs: Runs
    ) -> None:
        self._projection, self._sessions = projection, projection.directory.sessions
        self._register, self._edits, self._runs = register, edits, runs

    def before_writing(self, me: Session, paths: Sequence[str]) -> str:
        """The warning, or nothing. A write that gets none is taken to happen."""
        viewer, now = self._projection.for_session(me), time.time()
        others = [held for held in self._register.in_force(me.scope) if held.session is not me]
        lines: list[str] = []
        for path in paths:
            lines += self._about_the_file(viewer, me, path, others, now)
            lines += self._about_the_tree(viewer, me, path)
        if not lines:
            for path in paths:
                self._edits.note(me.id, path, now)
            return ""
        if len(lines) > _LINES:
            lines[_LINES:] = [f"And {len(lines) - _LINES} more: see comms reservations."]
        return "\n".join(
            [
                "comms: this edit was not made, because others are at work here.",
                *map(one_line, lines),
                "Ask them or do something else first, or repeat the edit to go ahead.",
            ]
        )

    def _about_the_file(
        self, viewer: Viewer, me: Session, path: str, others: Sequence[Held], now: float
    ) -> Iterator[str]:
        holders = {me}  # one line for each session is enough
        for held in others:
            if not held.pattern.covers(path):
                continue
            is_news = self._edits.is_news(me.id, held.id, path)
            if is_news and held.session not in holders:
                who, left = _named(viewer, held.session), _rounded(held.expires_at - now)
                why = f": {held.why}" if held.why and viewer.knows(held.session) else "."
                yield f"{path} is reserved by {who} for another {left}{why}"
            holders.add(held.session)
        for editor_id, when in self._edits.editors(path, now):
            editor = self._sessions.get(editor_id)
            if not editor or editor.scope != me.scope or editor.presence == "offline":
                continue
            if self._edits.is_news(me.id, editor_id, path) and editor not in holders:
                yield f"{_named(viewer, editor)} edited {path} {_rounded(now - when)} ago."

    def _about_the_tree(self, viewer: Viewer, me: Session, path: str) -> Iterator[str]:
        for run in self._runs.unparked.values():
            holder = self._sessions[run.id]
            holds = run.state != "queued" and run.plan.write and folders.below(path, run.plan.tree)
            if not holds or holder is me or holder.scope != me.scope:
                continue
            if self._edits.is_news(me.id, f"{run.id}/{run.generation}", ""):
                who = _named(viewer, holder)
                yield f"{who} holds the write lease of the tree around {path}, and still runs."


def _named(viewer: Viewer, session: Session) -> str:
    if viewer.knows(session):
        return f"{session.name} ({session.id})"
    return f"the session {session.id}"


def _rounded(seconds: float) -> str:
    if seconds < 60:
        return f"{max(1, round(seconds))}s"
    return durations.spell(round(seconds / 60) * 60)
