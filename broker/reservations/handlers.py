"""Reserving, releasing and listing, and the question that an adapter asks before an edit."""

import os
import time

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.reservations import (
    ListReservations,
    Paths,
    Released,
    ReleaseReservations,
    ReservationList,
    Reserve,
    Reserved,
    Warned,
    Writing,
)
from comms.protocol.reservation_records import PATHS, Edit, Reservation

from ..consent.projection import Projection, Viewer
from ..server.changes import Changes
from ..server.connection import Call
from ..server.router import handles
from ..server.session import Session
from ..server.steps import answer_in_steps
from ..store import undo
from . import patterns
from .edits import Edits
from .patterns import Pattern
from .register import Held, Register
from .warnings import Warnings

_LISTED_EDITS = 100
_OVERLAPS = 20
_COMPARISONS = 1000  # in one cycle: a few milliseconds


class ReservationHandlers:
    def __init__(
        self,
        changes: Changes,
        projection: Projection,
        register: Register,
        edits: Edits,
        warnings: Warnings,
    ) -> None:
        self._changes, self._projection = changes, projection
        self._register, self._edits, self._warnings = register, edits, warnings

    @handles(Reserve)
    def reserve(self, call: Call, request: Reserve) -> None:
        me, viewer = call.session, self._projection.of(call)
        if me.presence == "offline":
            cause = "A reservation ends with its session, and this one is offline."
            raise CommsError("PEER_OFFLINE", cause, "Reserve from a shell, or as a receiver.")
        if request.why:
            limits.check_label("reason", request.why)
        wanted, mine = _patterns(call, request), self._register.of(me)
        if len({*wanted, *mine}) > PATHS:
            cause = f"A session holds {PATHS} reservations at most."
            raise CommsError("TOO_LARGE", cause, "Reserve their folder or a glob, or release some.")
        made = Reserved(reservations=[], overlaps=[])
        for pattern in wanted:
            held = self._register.reserve(
                me, pattern, request.why, request.seconds, mine.get(pattern)
            )
            made.reservations.append(_shown(viewer, held))

        def overlap(held: Held) -> Held | None:
            return held if any(map(held.pattern.may_overlap, wanted)) else None

        def answer(overlaps: list[Held]) -> Reserved:
            made.overlaps = [_shown(viewer, held) for held in overlaps[:_OVERLAPS]]
            return made

        others = [held for held in self._register.in_force(me.scope) if held.session is not me]
        answer_in_steps(call, others, overlap, answer, _COMPARISONS // max(1, len(wanted)))

    @handles(ReleaseReservations)
    def release(self, call: Call, request: ReleaseReservations) -> Released:
        if request.id:
            call.require_human("end another session's reservation")
            ending = [held for held in self._register.in_force(None) if held.id == request.id]
        else:
            named, ending = _patterns(call, request), []
            for pattern, held in self._register.of(call.session).items():
                if not named or pattern in named or any(n.covers(pattern.base) for n in named):
                    ending.append(held)
        for held in ending:
            self._register.release(held.id)
        viewer = self._projection.of(call)
        return Released(released=[_shown(viewer, held) for held in ending])

    @handles(ListReservations)
    def reservations(self, call: Call, request: ListReservations) -> ReservationList:
        viewer, sessions = self._projection.of(call), self._projection.directory.sessions
        scope = None if request.everywhere and call.human else call.connection.scope
        listed = ReservationList(reservations=[], edits=[])
        listed.reservations = [_shown(viewer, held) for held in self._register.in_force(scope)]
        recent = sorted(self._edits.recent(time.time()), key=lambda edit: -edit[2])
        for session_id, path, when in recent:
            editor = sessions.get(session_id)
            if editor and editor.presence != "offline" and scope in (None, editor.scope):
                shown = path if viewer.knows(editor) else Pattern(path).existing()
                listed.edits.append(Edit(by=viewer.who(session_id), path=shown, at=when))
            if len(listed.edits) == _LISTED_EDITS:
                break
        return listed

    @handles(Writing)
    def writing(self, call: Call, request: Writing) -> Warned:
        start = _start(call, request)
        paths = [patterns.real(os.path.join(start, path)) for path in request.paths if path]
        self._changes.touch()
        return Warned(warning=self._warnings.before_writing(call.session, paths))

    def went_offline(self, session: Session) -> None:
        self._register.went_offline(session)
        undo.on_commit(self._edits.forget, session.id)


def _start(call: Call, request: Paths) -> str:
    return os.path.join(call.session.cwd or "/", request.cwd)


def _patterns(call: Call, request: Paths) -> list[Pattern]:
    if "" in request.paths:
        raise CommsError("BAD_INPUT", "A path is empty.", "Give . for this whole folder.")
    start = _start(call, request)
    return list(dict.fromkeys(patterns.parse(path, start) for path in request.paths))


def _shown(viewer: Viewer, held: Held) -> Reservation:
    known = viewer.knows(held.session)
    return Reservation(
        id=held.id,
        holder=viewer.who(held.session.id),
        path=str(held.pattern) if known else held.pattern.existing(),
        why=held.why if known else "",
        created_at=held.created_at,
        expires_at=held.expires_at,
        withheld=not known,
    )
