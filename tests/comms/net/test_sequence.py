"""The sequencing rules against a carrier that loses, repeats and reorders, and against restores."""

import copy
import random

import pytest

from comms.net import sequence
from comms.net.sequence import ORIGIN, Sender, fit


class Log(list):
    def holds(self, seq):
        return any(row[0] == seq for row in self)

    def renumber(self, after, number):
        self[:] = [(number() if seq > after else seq, mail) for seq, mail in self]


class World:
    """One sender and one receiver. Whatever either has ever sent can arrive at any time."""

    def __init__(self, chance):
        self.chance, self.now = chance, 1000.0
        self.log, self.base = Log(), ORIGIN
        self.have, self.taken = ORIGIN, []
        self.envelopes, self.reports = [], []
        self.written = self.resent = 0
        self.saved_sender, self.saved_receiver = (Log(), ORIGIN), (ORIGIN, [])
        self.restart()

    def restart(self):
        last = self.log[-1][0] if self.log else ORIGIN
        self.sender = Sender(self.log, self.base, last, lambda: self.now)

    def write(self):
        self.written += 1
        self.log.append((self.sender.number(), self.written))

    def send(self):
        """The next few items, or if there are none the empty envelope that asks for a verdict."""
        sender = self.sender
        items = [row for row in self.log if row[0] > sender.sent][: self.chance.randint(1, 3)]
        self.envelopes.append((sender.round, sender.base, sender.sent, items))
        if items:
            sender.mark_sent(items[-1][0], len(items), 1)

    def deliver(self, envelope=None):
        round_, base, prev, items = (
            envelope or self.pick(self.envelopes) or (b"", *[ORIGIN] * 2, [])
        )
        start, verdict = fit(self.have, base, prev, [seq for seq, _ in items])
        for seq, mail in items[start:]:
            self.have = seq
            if mail in self.taken:  # storing is idempotent on the message's ID
                self.resent += 1
            else:
                self.taken.append(mail)
        self.reports.append((self.have, verdict, round_))

    def report(self, report=None):
        self.sender.hear(*(report or self.pick(self.reports) or (ORIGIN, None, None)))
        self.base = self.sender.base

    def pick(self, sent):
        return sent and self.chance.choice(sent[-3:] if self.chance.random() < 0.7 else sent)

    def set_clock(self):
        self.now = self.chance.choice([0.0, 1000.0, 1000.0, 4e9])

    def back_up_sender(self):
        self.saved_sender = copy.copy(self.log), self.base

    def restore_sender(self):
        self.log, self.base = copy.copy(self.saved_sender[0]), self.saved_sender[1]
        self.restart()

    def back_up_receiver(self):
        self.saved_receiver = self.have, list(self.taken)

    def restore_receiver(self):
        self.have, self.taken = self.saved_receiver[0], list(self.saved_receiver[1])

    def run(self, faults, check=lambda: None):
        steps = [self.write, self.send, self.deliver, self.report] * 6
        steps += [self.restart, self.set_clock, *faults]
        for _ in range(150):
            self.chance.choice(steps)()
            check()
        for _ in range(len(self.log) + 4):  # the carrier mends
            self.send()
            self.deliver(self.envelopes[-1])
            self.report(self.reports[-1])
        assert self.sender.base == self.sender.last == self.have

    def receipted_mail_is_stored(self):
        assert {mail for seq, mail in self.log if seq <= self.base} <= set(self.taken)


@pytest.fixture
def worlds(monkeypatch):
    def each():
        for seed in range(200):
            chance = random.Random(seed)
            monkeypatch.setattr(sequence.os, "urandom", chance.randbytes)
            yield World(chance)

    return each()


def test_a_faulty_carrier_costs_only_time(worlds):
    for world in worlds:
        world.run([], world.receipted_mail_is_stored)
        assert world.taken == list(range(1, world.written + 1))
        assert world.resent == 0


def test_a_restored_receiver_is_sent_the_history_in_order(worlds):
    for world in worlds:
        world.run([world.back_up_receiver, world.restore_receiver])
        assert world.taken == list(range(1, world.written + 1))


def test_a_restored_senders_new_mail_is_never_taken_for_a_duplicate(worlds):
    for world in worlds:
        world.run([world.back_up_sender, world.restore_sender], world.receipted_mail_is_stored)
        kept = [mail for _, mail in world.log]
        assert [mail for mail in world.taken if mail in kept] == kept


def test_both_restored_still_deliver_all_that_the_sender_holds(worlds):
    for world in worlds:
        world.run(
            [
                world.back_up_sender,
                world.restore_sender,
                world.back_up_receiver,
                world.restore_receiver,
            ]
        )
        assert {mail for _, mail in world.log} <= set(world.taken)


def test_one_lost_envelope_causes_one_resend():
    world = World(random.Random(0))
    for _ in range(12):
        world.write()
        world.send()
    for envelope in world.envelopes[1:]:
        world.deliver(envelope)
    rounds = set()
    for report in world.reports:
        world.report(report)
        rounds.add(world.sender.round)
    assert len(rounds) == 1
    assert world.sender.sent == ORIGIN


def test_the_window_closes_until_a_receipt_comes():
    log = Log()
    sender = Sender(log, ORIGIN, ORIGIN)
    log += [(sender.number(), "large"), (sender.number(), "next")]
    sender.mark_sent(log[0][0], 1, sequence.WINDOW_BYTES)
    assert not sender.can_send
    sender.hear(log[0][0], None, None)
    assert sender.can_send
