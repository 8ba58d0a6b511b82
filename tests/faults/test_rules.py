"""Hypothesis drives a real broker and the model through the same steps, and they must agree."""

import itertools
import os

from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from .model import Model
from .rig import Probe, new_id
from .seeded import seeded

SESSIONS = "abc"
sessions = st.sampled_from(SESSIONS)
# Most steps concern a and b, so that rules meet each other.
pairs = st.sampled_from([("a", "b"), ("b", "a")] * 4 + list(itertools.permutations(SESSIONS, 2)))
picks = st.integers(0, 5)
ops = st.sampled_from(["send", "ask"])


def pick(items, number):
    """Counting from the newest, where most can still happen."""
    return items[-1 - number % len(items)]


class Rules(RuleBasedStateMachine):
    def __init__(self, box):
        super().__init__()
        # The broker is shared between examples, so each has a scope and IDs of its own.
        self.box, self.scope = box, os.urandom(4).hex()
        self.model, self.restarts = Model(), 0
        self.probes, self.calls, self.listening = {}, {}, {}
        for session in SESSIONS:
            self.connect(session)

    def connect(self, session, claims=()):
        """The same `client` takes the seat over, so the session is never offline."""
        old = self.probes.get(session)
        self.listening.pop(session, None)
        hello = {"scope": self.scope, "name": session, "client": session, "receiver": True}
        self.probes[session] = Probe(self.box, self.id_of(session), claims=list(claims), **hello)
        if old:
            old.close()

    def id_of(self, session):
        return f"{session}-{self.scope}"

    def teardown(self):
        for probe in self.probes.values():
            probe.close()

    def post(self, op, sender, recipient, request=None):
        probe, model = self.probes[sender], self.model
        address = {"respond_to": request.handle} if request else {"to": self.id_of(recipient)}
        frame = {"id": new_id(), "text": f"text {len(model.mail)}", **address}
        if not model.may_send(sender, recipient):
            brief = {"timeout": 0.1} if op == "ask" else {}
            assert probe.refusal(op, **frame, **brief)["code"] == "APPROVAL_REQUIRED"
            return
        mail = model.store(sender, recipient, frame, request)
        if op == "ask":
            model.ask(mail)
            self.wait_for(mail)
        else:
            assert probe.ok("send", **frame)["state"] == (
                "held" if mail.state == "held" else "stored"
            )

    def wait_for(self, mail):
        probe = self.probes[mail.sender]
        self.calls[mail.sender, probe.begin("ask", timeout=600, **mail.frame)] = mail.id
        probe.ok("ping")

    def received(self, mail, message):
        said = mail.id, mail.frame["text"], self.id_of(mail.sender), mail.offered
        assert said == (
            *map(message.get, ("id", "text")),
            message["sender"]["id"],
            message["redelivered"],
        )
        assert mail.handle in (None, message["respond_to"])
        mail.offered, mail.handle = True, message["respond_to"]

    @initialize(pair=pairs)
    def first_contact(self, pair):
        self.approve(pair)
        self.post("ask", *pair)
        self.post("send", *pair)
        self.listen(pair[0], 2)

    @rule(op=ops, pair=pairs)
    def send(self, op, pair):
        self.post(op, *pair)

    @precondition(lambda self: any(mail.handle for mail in self.model.mail))
    @rule(op=ops, number=picks)
    def reply(self, op, number):
        request = pick([mail for mail in self.model.mail if mail.handle], number)
        self.post(op, request.recipient, request.sender, request)

    @rule(number=picks)
    def repeat(self, number):
        mail = pick(self.model.mail, number)
        assert self.probes[mail.sender].ok("send", **mail.frame)["state"] == mail.state

    @rule(number=picks, limit=st.integers(1, 3), admit=st.booleans())
    def take(self, number, limit, admit):
        session = pick(self.model.mail, number).recipient
        messages = self.probes[session].ok("take", limit=limit)["messages"]
        for mail, message in zip(self.model.take(session, limit), messages, strict=True):
            self.received(mail, message)
        if admit:
            self.settle_claims(session, "admit")

    @rule(session=sessions, limit=st.integers(1, 3))
    def listen(self, session, limit):
        if session not in self.listening:
            probe = self.probes[session]
            self.listening[session] = probe.begin("take", limit=limit, wait=None), limit
            probe.ok("ping")

    def check_listener(self, session):
        n, limit = self.listening[session]
        if due := self.model.take(session, limit):
            del self.listening[session]
            probe = self.probes[session]
            probe.ok("ping")
            (answer,) = [frame for frame in probe.unasked if frame["n"] == n]
            probe.unasked.remove(answer)
            for mail, message in zip(due, answer["ok"]["messages"], strict=True):
                self.received(mail, message)

    @rule(session=sessions, op=st.sampled_from(["admit", "release"]))
    def settle_claims(self, session, op):
        claims = self.model.of(session, "offered")
        self.probes[session].ok(op, ids=[mail.id for mail in claims])
        if op == "release":
            return self.model.requeue(claims)
        for mail in claims:
            mail.state = "admitted"

    @rule(number=picks)
    def cancel(self, number):
        mail = pick(self.model.mail, number)
        answer = self.probes[mail.sender].call("cancel", id=mail.id)
        if self.model.cancel(mail):
            assert answer["ok"]["state"] == "cancelled"
        else:
            assert answer["error"]["code"] == "TOO_LATE"

    @rule(pair=pairs)
    def approve(self, pair):
        self.probes[pair[0]].approve(self.id_of(pair[1]))
        self.model.approve(*pair)

    @rule(pair=pairs, then=st.none() | ops)
    def revoke(self, pair, then):
        self.probes[pair[0]].ok("revoke", peer=self.id_of(pair[1]))
        self.model.revoke(*pair)
        if then:  # the revoked peer goes on regardless
            self.post(then, *reversed(pair))

    @rule(session=sessions)
    def pause_or_resume(self, session):
        if session in self.model.paused:
            self.probes[session].ok("resume", human=True)
            self.model.paused.remove(session)
        else:
            self.probes[session].ok("pause")
            self.model.pause(session)

    @rule(session=sessions)
    def replace_receiver(self, session):
        self.connect(session)
        self.model.asks = [ask for ask in self.model.asks if ask.sender != session]
        self.model.requeue(self.model.of(session, "offered"))

    @precondition(lambda self: not self.restarts and len(self.model.mail) > 3)
    @rule()
    def restart(self):
        """As a real client does, each comes back with its claims and repeats its open asks."""
        self.restarts += 1
        self.box.crash()
        for session in SESSIONS:
            claims = self.model.of(session, "offered")
            self.connect(session, [mail.id for mail in claims])
            self.model.requeue([m for m in claims if not self.model.may_send(session, m.sender)])
        for ask in self.model.asks:
            self.wait_for(ask)

    @invariant()
    def they_agree(self):
        model = self.model
        for session in list(self.listening):
            self.check_listener(session)
        for session, probe in self.probes.items():
            state = probe.ok("status")["session"]
            stored, held, offered = (
                len(model.of(session, s)) for s in ("stored", "held", "offered")
            )
            ready = 0 if session in model.paused else stored
            expected = stored + held + offered, held, ready
            assert (state["waiting"], state["held"], state["ready"]) == expected
            while probe.unasked:
                answer = probe.unasked.pop()
                ending = model.endings.pop(self.calls.pop((session, answer["n"])))
                if isinstance(ending, str):
                    assert answer["error"]["code"] == ending
                else:
                    self.received(ending, answer["ok"]["reply"])
        assert model.endings == {}

    @rule(number=picks, reader=sessions)
    def inspect(self, number, reader):
        mail, model = pick(self.model.mail, number), self.model
        (entry,) = self.probes[reader].ok("inspect", id=mail.id)["messages"]
        kept_back = (
            mail.state in ("held", "cancelled")
            or not model.may_send(mail.recipient, mail.sender)
            or (mail.state == "stored" and mail.recipient in model.paused)
        )
        readable = reader == mail.sender or (reader == mail.recipient and not kept_back)
        assert (entry["state"], mail.frame["text"] in str(entry)) == (mail.state, readable)


def test_mail_that_the_loop_guard_held_keeps_its_place_when_the_limit_is_raised(box):
    a, b = box.probe("a"), box.probe("b", receiver=True, kind="pi", agent=True)
    a.approve("b")
    (box.home / "config.toml").write_text("loop_limit = 1")
    a.send("b", "first")
    b.drain()
    a.send("b", "second")
    listening = b.begin("take", wait=None)
    b.ok("ping")
    (box.home / "config.toml").write_text("loop_limit = 100")
    a.send("b", "third")
    assert b.answer(listening)["ok"]["messages"][0]["text"] == "second"


def test_the_broker_follows_the_model(box):
    run_state_machine_as_test(lambda: Rules(box), settings=seeded(40, stateful_step_count=50))
