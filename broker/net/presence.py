"""Whether one machine is reachable, and the exchange of rosters with it.

Each roster has an edition, and a beat names both sides' editions. The roster itself goes only to a
machine that has another edition, so an idle beat is small however many sessions there are.
"""

import hashlib
import time
from collections.abc import Callable

from comms.net import beats, contents
from comms.net.contents import Beat, Member
from comms.net.sequence import CEILING, Seq

from ..server.connection import Call
from ..server.cycle import Action, Cycle, Trigger
from ..store.undo import Undoable, UndoableDict
from .machines import Machine, Machines
from .rosters import OwnRoster, RemoteSessions


class _Beats(beats.Beats, Undoable):
    pass


class Presence(Undoable):
    def __init__(
        self,
        cycle: Cycle,
        machines: Machines,
        own: OwnRoster,
        remote: RemoteSessions,
        machine: Machine,
        on_reachable: Callable[[], None],
    ) -> None:
        self._cycle, self._machines, self._own, self._remote = cycle, machines, own, remote
        self._machine, self._on_reachable = machine, on_reachable
        self._beats = _Beats()
        self.reachable = False
        self.seen_at = machine.seen_at
        self.beat_due = False
        self.roster_stale = True  # ours may have changed since it was last made
        self._answering = False
        self._heard_at = 0.0
        self._ours: list[Member] = []
        self._edition = self._they_know = self._we_know = b""
        self._early: tuple[list[Member], Seq] | None = None  # a roster that has overtaken mail
        self._expecting: Trigger | None = None
        self._deferred: UndoableDict[Call, Action] = UndoableDict()

    def beat(self, last: Seq) -> Beat | None:
        """The beat to send now, if one is due or the roster has changed."""
        listening = self.reachable or self._answering
        if self.roster_stale and listening:
            self.roster_stale, self._ours = False, self._own.shown_to(self._machine.id)
            self._edition = hashlib.sha256(contents.pack(self._ours)).digest()[:16]
        news = listening and self._edition != self._they_know
        if not (news or self.beat_due):
            return None
        beat = Beat(*self._beats.stamp(), self._we_know, self._edition, last)
        if news:
            beat.roster, self._they_know = self._ours, self._edition
        beat.leaving = self._cycle.stopping
        self.beat_due = self._answering = False
        return beat

    def hear(self, beat: Beat) -> None:
        fresh, answer = self._beats.hear(beats.Stamp(beat.token, beat.echo, beat.number))
        if beat.leaving:
            return self.fall_silent() if fresh else None
        if fresh and self._machine.repeats_through == CEILING:
            # This store was restored. What that machine sends from now on cannot be a repeat.
            self._machines.save(self._machine, repeats_through=beat.last)
        if fresh:
            self._heard_at, self.seen_at = self._cycle.loop.time(), time.time()
            if beat.roster is not None:
                self._we_know, self._early = beat.edition, (beat.roster, beat.last)
                self._remote.apply(self._machine, beat.roster, caught_up=False)
                self._reach()
            answer = answer or beat.edition != self._we_know or beat.knows != self._edition
        if answer:
            self._they_know = beat.knows
            self.beat_due = self._answering = True

    def caught_up(self, have: Seq) -> None:
        """Mail up to `have` is in, so a roster that was made after it can take full effect."""
        if self._early and have >= self._early[1]:
            self._remote.apply(self._machine, self._early[0], caught_up=True)
            self._early = None

    def _reach(self) -> None:
        if not self.reachable:
            self.reachable = True
            self._machines.save(self._machine, seen_at=self.seen_at)
            self._on_reachable()
        self.expect(0)

    def check_silence(self) -> None:
        if self.reachable and self._cycle.loop.time() - self._heard_at > beats.SILENT_SECONDS:
            self.fall_silent()

    def fall_silent(self) -> None:
        self._beats.forget()
        self._we_know, self._early = b"", None
        if self.reachable:
            self.reachable = False
            self._machines.save(self._machine, seen_at=self.seen_at)
            self._remote.fall_silent(self._machine)

    # While a link comes up, it is too early to call the machine unreachable, or a name unknown.

    @property
    def is_expected(self) -> bool:
        return self._expecting is not None

    def expect(self, seconds: float) -> None:
        """Let calls for this machine wait until it is heard from, for at most that long."""
        if self._expecting:
            self._expecting.cancel()
        if seconds or self._expecting:
            self._expecting = self._cycle.later(seconds, self._stop_expecting)

    def defer(self, call: Call, again: Action) -> None:
        self._deferred[call] = again
        call.park(lambda: self._deferred.pop(call))

    def _stop_expecting(self) -> None:
        self._expecting = None
        for call, again in list(self._deferred.items()):
            call.connection.drop(call.n)
            call.run(again)
