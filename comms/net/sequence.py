"""Order, duplicates and resending between two machines. No I/O, and no trust in the carrier.

The sender keeps a log of numbered items. An envelope carries a run of them, with `prev`, the number
before the run, and `base`, the last number that the sender has a receipt for. The receiver keeps
one number, `have`. It takes an item only if the one before it is the one that it has, and reports
`have` in whatever it sends back.

An envelope that does not fit is dropped, and reported with a verdict:

    verdict   because              which means                  the sender
    gap       base <= have < prev  an envelope is lost or late  resends from `have`
    lost      have < base          the receiver was restored    resends its history from `have`
    ahead     prev < have          a duplicate                  does nothing

Whatever the verdict, a sender that is told of a `have` that is not in its log was itself restored,
and renumbers its unreceipted items above that.

Two things keep this safe from a carrier that repeats and reorders:

- A number is a counter and eight random bytes. So `have` names one item, and a restored sender that
  counts to the same place again cannot mistake its new mail for receipted.
- Each pass over the log is a round, with a random name that its envelopes carry and a verdict
  repeats. A verdict on an earlier round is ignored, so one loss causes one resend.

Nothing is resent on a timer. A sender that hears nothing sends an empty envelope down the same
path, and the verdict on that says whether anything is missing or the path is only slow.
"""

import itertools
import os
import time
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

Seq = bytes  # 16 of them, which sort as the counter does
Verdict = Literal["gap", "lost", "ahead"]

ORIGIN: Seq = bytes(16)
CEILING: Seq = b"\x80" + bytes(15)  # no honest counter gets here, and none above it can overflow
# How much may be on its way, or waiting at the relay, without a receipt.
WINDOW_ITEMS = 10_000
WINDOW_BYTES = 16 << 20


class Fit(NamedTuple):
    start: int  # the index of the first item to take; all that follow it are taken too
    verdict: Verdict | None


def fit(have: Seq, base: Seq, prev: Seq, seqs: Sequence[Seq]) -> Fit:
    """The receiver's rule."""
    if have == prev:
        return Fit(0, None)
    if have in seqs:
        return Fit(seqs.index(have) + 1, None)
    if have < base:
        return Fit(len(seqs), "lost")
    if have < prev:
        return Fit(len(seqs), "gap")
    return Fit(len(seqs), "ahead")


class Log(Protocol):
    """The sender's items in order. Receipted ones stay in it, as its history."""

    def holds(self, seq: Seq) -> bool: ...

    def renumber(self, after: Seq, number: Callable[[], Seq]) -> None:
        """Give each item above `after` a new number, in order."""


class _Flight(NamedTuple):
    last: Seq
    items: int
    size: int


class Sender:
    """The sender's rules. Only `base` has to be stored, beside the log.

    It changes only by assignment, so that the broker can roll it back with a transaction.
    """

    def __init__(
        self, log: Log, base: Seq, last: Seq, clock: Callable[[], float] = time.time
    ) -> None:
        self._log, self._clock = log, clock
        self.base = base
        self.last = max(base, last)
        self.rewind()

    def rewind(self) -> None:
        """Begin a round: everything without a receipt is to be sent again."""
        self.round = os.urandom(8)
        self.sent = self.base
        self._flights: tuple[_Flight, ...] = ()
        self.items_in_flight = 0
        self.bytes_in_flight = 0

    def number(self) -> Seq:
        """The number for a new item, which the caller adds to the log."""
        counter = max(int.from_bytes(self.last[:8]) + 1, int(self._clock() * 1e6))
        self.last = counter.to_bytes(8) + os.urandom(8)
        return self.last

    @property
    def can_send(self) -> bool:
        """Whether there are items after `sent`, and the window has room."""
        has_room = self.items_in_flight < WINDOW_ITEMS and self.bytes_in_flight < WINDOW_BYTES
        return has_room and self.sent < self.last

    @property
    def awaits_receipt(self) -> bool:
        return self.base < self.sent

    def mark_sent(self, last: Seq, items: int, size: int) -> None:
        self.sent = last
        self._flights += (_Flight(last, items, size),)
        self.items_in_flight += items
        self.bytes_in_flight += size

    def hear(self, have: Seq, verdict: Verdict | None, judged: bytes | None) -> bool:
        """Take in the receiver's report on the round `judged`. True if it has lost mail."""
        if have > self.base and (have == self.sent or self._log.holds(have)):
            self._receipted(have)
        if verdict is None or judged != self.round:
            return False
        if have > self.base:
            self.last = max(self.last, have)
            self._log.renumber(self.base, self.number)
            self.base = have
        elif verdict == "lost":
            self.base = have
        elif verdict == "ahead":
            return False
        self.rewind()
        return verdict == "lost"

    def _receipted(self, have: Seq) -> None:
        self.base = have
        self.sent = max(self.sent, have)
        landed = list(itertools.takewhile(lambda flight: flight.last <= have, self._flights))
        self._flights = self._flights[len(landed) :]
        self.items_in_flight -= sum(flight.items for flight in landed)
        self.bytes_in_flight -= sum(flight.size for flight in landed)
