"""The envelopes between this broker and one machine: when to send, and what to do on arrival.

`comms.net.sequence` has the rules. Envelopes are made at the end of a cycle and leave after its
commit, so whatever a busy cycle added travels together. Mail goes at once. Receipts, and the bare
word that an envelope was taken, wait a moment for mail that is going the same way.

A relay passes an envelope on much sooner than it stores one, and the outbox holds the mail either
way. So a little mail for a machine that is reachable goes live, as beats do. If no receipt follows,
it is sent again for the relay to keep.
"""

from collections.abc import Callable

from comms.net import contents, sequence
from comms.net.contents import Beat, Body, Item
from comms.net.sequence import ORIGIN, Seq, Verdict

from ..server.cycle import Trigger
from ..store.undo import Undoable
from .inbound import Inbound
from .links import Links
from .machines import Machine, Machines
from .outbound import Outbound
from .outbox import Outbox
from .parts import Parts
from .presence import Presence
from .rosters import OwnRoster, RemoteSessions

_RECEIPT_SECONDS = 0.05
_TAKEN_SECONDS = 0.2
_ROSTER_SECONDS = 0.1
_PROBE_SECONDS = (1.0, 2.0, 4.0, 8.0)
_ENVELOPES = 4  # in one cycle, so that a backlog does not hold up local mail
_LITTLE_BYTES = 16 << 10  # on the way at once; nothing slows live mail down for a slow receiver
_FIRST_BEAT_SECONDS = 2.0
_RECONNECT_SECONDS = 3.0
# A machine that sends mail and takes no receipts is not listened to beyond this many entries.
_UNRECEIPTED = 50_000


class Traffic(Undoable):
    def __init__(
        self,
        parts: Parts,
        machines: Machines,
        own: OwnRoster,
        remote: RemoteSessions,
        links: Links,
        machine: Machine,
        on_due: Callable[["Traffic"], None],
    ) -> None:
        """`on_due` asks for a call of `flush` at the end of this cycle."""
        store, cycle = parts.store, parts.cycle
        self._cycle, self._machines, self._links, self._on_due = cycle, machines, links, on_due
        self.machine = machine
        self.version = contents.VERSION  # in its latest envelope
        self.outbox = Outbox(store, machine, self._added)
        self.outbound = Outbound(parts, machines, own, machine, self.outbox)
        self.inbound = Inbound(parts, remote, machine, self.outbox)
        self.presence = Presence(cycle, machines, own, remote, machine, self._probe_soon)
        self._sender = self.outbox.sender
        self._have, self._handed = machine.have, machine.handed
        self._live_through = self._kept_through = ORIGIN  # the last item to have gone each way
        self._verdict: tuple[Verdict, bytes] | None = None
        self._owes_word = self._send_now = self._clogged = False
        self._timer: Trigger | None = None
        self._timer_at = 0.0
        self._probe: Trigger | None = None

    # Arrivals

    def receive(self, body: Body, size: int) -> None:
        self.version = body.version
        base, could_send = self._sender.base, self._sender.can_send
        round_before = self._sender.round
        self._sender.hear(body.have, body.verdict, body.judged)
        window_opened = self._sender.can_send and not could_send
        if body.verdict and self._sender.base > base and not self.outbox.holds(self._sender.base):
            self._handed = self._sender.last  # renumbered: any of it may have gone out before
        start, verdict = sequence.fit(self._have, body.base, body.prev, [i.seq for i in body.items])
        if body.beat:
            self.presence.hear(body.beat)
        if not self._clogged:
            self._take(body.items[start:])
        self.presence.caught_up(self._have)
        if verdict and (verdict != "ahead" or not self._verdict):
            self._verdict = verdict, body.round
        if body.items or verdict or body.prev != body.base:
            self._owes_word = True
            # A large envelope is likely to have more behind it, which waits for room in the window.
            urgent = verdict in ("gap", "lost") or size >= contents.BATCH_BYTES
            self._send_in(0 if urgent else _TAKEN_SECONDS)
        if self.presence.beat_due or window_opened or self._sender.round != round_before:
            self._send_in(0)
        self._on_due(self)

    def _take(self, items: list[Item]) -> None:
        receipts = []
        for item in items:
            if item.mail:
                item.mail.again |= item.seq <= self.machine.repeats_through
                self.inbound.take(item.mail)
            elif item.receipts:
                receipts += item.receipts
            elif item.withdraw:
                self.inbound.withdraw(item.withdraw)
            elif item.pruned:
                self._machines.save(self.machine, lost_here=self.machine.lost_here + 1)
        if receipts:
            self.outbound.take_receipts(receipts)
        if items:
            self._have = items[-1].seq

    # What the rest of the broker reports

    def carrier_changed(self, up: bool) -> None:
        if not up:
            self.presence.expect(_RECONNECT_SECONDS if self.presence.reachable else 0)
            return self.presence.fall_silent()
        if self.presence.is_expected:
            self.presence.expect(_FIRST_BEAT_SECONDS)
        self._sender.rewind()
        self.beat()

    def roster_changed(self) -> None:
        self.presence.roster_stale = True
        if self.presence.reachable:
            self._send_in(_ROSTER_SECONDS)

    def beat(self) -> None:
        self.presence.beat_due = True
        self._send_in(0)

    def tidy(self) -> None:
        self.presence.check_silence()
        self.inbound.expire()
        self.outbox.trim()
        self._clogged = self.outbox.notes_after(self._sender.base, _UNRECEIPTED) == _UNRECEIPTED

    def _added(self, urgent: bool) -> None:
        self._send_in(0 if urgent else _RECEIPT_SECONDS)
        self._on_due(self)

    # Sending

    def _send_in(self, seconds: float) -> None:
        if not seconds:
            self._send_now = True
            return self._on_due(self)
        at = self._cycle.loop.time() + seconds
        if self._timer and self._timer_at <= at:
            return
        self._stop_timer()
        self._timer, self._timer_at = self._cycle.later(seconds, self._send_in, 0), at

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def flush(self) -> None:
        self.outbox.close_receipts()
        if self._send_now:
            self._send_now = False
            self._stop_timer()
            if self._links.carries(self.machine):
                self._send_all()
            self.outbox.drop_at_hand()
        self._machines.save_numbers(self.machine, self._have, self._sender.base, self._handed)

    def _send_all(self) -> None:
        sender, beat = self._sender, self.presence.beat(self._sender.last)
        for _ in range(_ENVELOPES):
            items, size = self.outbound.next_items() if sender.can_send else ([], 0)
            if not items:
                break
            # The beat rides with the mail, so that its sender is known to be present on arrival.
            # Behind a backlog it would come too late, so then it goes by itself.
            riding = None
            if self._is_little(size):
                riding = beat
                beat = None
            last = items[-1].seq
            if self._can_go_live(size):
                self._live_through = last
                self._send(sender.sent, items, riding, through=None)
            else:
                self._kept_through = max(self._kept_through, last)
                self._send(sender.sent, items, riding, through=last)
            sender.mark_sent(last, len(items), size)
            self._handed = max(self._handed, sender.sent)
        else:
            self._send_in(0.001)
        if beat or self._owes_word:
            self._send(sender.base, [], beat, through=None)
        self._probe_soon()

    def _can_go_live(self, size: int) -> bool:
        """Never behind mail that the relay is keeping, which it would overtake."""
        if self.machine.route != "relay" or not self.presence.reachable or self._cycle.stopping:
            return False
        return self._is_little(size) and self._kept_through <= self._sender.base

    def _is_little(self, size: int) -> bool:
        return self._sender.bytes_in_flight + size < _LITTLE_BYTES

    def keep_at_relay(self) -> bool:
        """Send again what went live and has no receipt. False if there is no such mail."""
        if self._live_through <= self._sender.base:
            return False
        self._live_through, self._kept_through = ORIGIN, self._sender.sent
        self._sender.rewind()
        self._send_in(0)
        return True

    def _send(self, prev: Seq, items: list[Item], beat: Beat | None, through: Seq | None) -> None:
        """With `through`, the relay keeps it. Such envelopes stay in order among themselves."""
        body = Body(self._sender.round, self._sender.base, prev, self._have, items, beat=beat)
        body.version = contents.VERSION
        if self._verdict:
            body.verdict, body.judged = self._verdict
        self._verdict, self._owes_word = None, False
        span = None if through is None else (prev, through)
        self._links.send(self.machine, contents.pack(body), span)

    def _probe_soon(self, tries: int = 0) -> None:
        worth_it = self.presence.reachable or self._live_through > self._sender.base
        if self._probe is None and worth_it and self._sender.awaits_receipt:
            seconds = _PROBE_SECONDS[min(tries, len(_PROBE_SECONDS) - 1)]
            self._probe = self._cycle.later(seconds, self._send_probe, self._sender.base, tries)

    def _send_probe(self, base: Seq, tries: int) -> None:
        """If no receipt has come meanwhile, ask for a verdict on all that was sent."""
        self._probe, sender = None, self._sender
        if sender.base != base:
            return self._probe_soon()
        if self.keep_at_relay():
            return
        if sender.awaits_receipt and self._links.carries(self.machine):
            self._send(sender.sent, [], None, through=sender.sent)
            self._probe_soon(tries + 1)
