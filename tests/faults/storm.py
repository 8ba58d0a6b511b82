"""Kill the broker, senders and receivers in a seeded order while mail and asks flow."""

import random
import subprocess
import sys
import time
from collections import Counter

from . import ledger
from .rig import HERE, eventually

ROLES = {
    "reader": "reader",  # iterates over messages(), which claims ahead
    "taker": "taker",  # takes and admits, as an agent host does
    "sender1": "sender",
    "sender2": "sender",
    "stranger": "intruder",  # nobody ever approved it
    "revoked": "intruder",  # both receivers have revoked it
}
EDGES = ("before-commit", "after-commit")
# One round, which is shuffled. An edge is a kill of the broker at that very instant.
ROUND = ("broker", "broker", *EDGES, "reader", "taker", "reader", "taker", "sender1", "sender2")


class Storm:
    def __init__(self, rig, seed):
        self.rig, self.random = rig, random.Random(seed)
        self.kills, self._lives, self._actors = Counter(), Counter(), {}
        probes = {session: rig.probe(session) for session in ROLES}
        for receiver in ("reader", "taker"):
            for peer in ("sender1", "sender2", "revoked"):
                probes[peer].approve(receiver)
            probes[receiver].ok("revoke", peer="revoked")
        for session in ROLES:
            self._journal(session).touch()
            self._start(session)

    def rage(self, kills, report=lambda done: None):
        self._await_progress()
        victims = []
        for done in range(1, kills + 1):
            if not victims:
                victims = self.random.sample(ROUND, len(ROUND))
            time.sleep(self.random.uniform(0, 0.1))  # the random moment
            self._kill(victims.pop())
            # Otherwise the next kill comes in the middle of the recovery from this one.
            if self.random.random() < 0.6:
                self._await_progress()
            report(done)

    def settle(self):
        """End the load, take what still waits, and return the breaches and the counts."""
        self._await_progress()
        for session in ROLES:
            self._end(session)
        self.rig.crash()  # it may yet be reading what the dead had written
        journals = {session: self._journal(session).read_text() for session in ROLES}
        for session in ROLES:
            for message in self.rig.probe(session).drain():
                key = message["text"].partition(" ")[0]
                journals[session] += f"\ngot {key} {message['id']} {message['redelivered']:d} ."
        self.rig.stop()
        for (text,) in self.rig.query("SELECT text FROM messages WHERE state = 'held'"):
            journals["revoked"] += f"\nkept {text.partition(' ')[0]} ."
        breaches, counts = ledger.audit(journals)
        if (verdict := self.rig.query("PRAGMA integrity_check")) != [("ok",)]:
            breaches.append(f"the store is damaged: {verdict}")
        if log := (self.rig.home / "broker.log").read_text():
            breaches.append(f"a broker failed by itself: {log[:2000]}")
        return breaches, counts

    def _journal(self, session):
        return self.rig.root / f"{session}.journal"

    def _start(self, session):
        self._lives[session] += 1
        argv = HERE / "actor.py", ROLES[session], session, str(self._lives[session])
        self._actors[session] = self.rig.spawn(
            sys.executable, "-P", *argv, self._journal(session), stdout=subprocess.DEVNULL
        )

    def _end(self, session):
        self._check_alive()
        actor = self._actors.pop(session)
        actor.kill()
        actor.communicate()

    def _check_alive(self):
        for session, actor in self._actors.items():
            assert actor.poll() is None, f"{session} ended by itself:\n{actor.stderr.read()}"

    def _await(self, condition, what):
        return eventually(lambda: self._check_alive() or condition(), what)

    def _kill(self, victim):
        self.kills[victim] += 1
        if victim == "broker":
            self._await(self.rig.brokers, "a broker to kill")
            self.rig.kill_broker()
        elif victim in EDGES:
            self.rig.switch(victim)
            self._await(lambda: self.rig.has_fired(victim), f"the kill {victim}")
        else:
            self._end(victim)
            self._start(victim)

    def _await_progress(self):
        sizes = {self._journal(s): self._journal(s).stat().st_size for s in ROLES}
        self._await(lambda: all(j.stat().st_size > n for j, n in sizes.items()), "mail to flow")
