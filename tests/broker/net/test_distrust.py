"""What a broker does with envelopes that no honest link would bring it."""

import asyncio
import subprocess

import msgpack

from comms.net import contents, jetstream, pieces, pipe, relay
from comms.net.contents import Beat, Body, Item, Mail, Member
from comms.net.sequence import ORIGIN
from comms.protocol import limits
from comms.protocol.operations.net import RemoveMachine
from comms.system.home import Home
from support.machines import needs_server, reaches, until

SENDER = Member("them", "them", "shell", "/work", "", "online")


class Script:
    """A paired machine that is played by the test, through the real `comms net stdio`."""

    def __init__(self, machine, target):
        self.keys, self._target, self._last = machine.keys, target, ORIGIN
        self._process = target.start(None, "net", "stdio", stdin=subprocess.PIPE, encoding=None)
        self.write(keys=self.keys.public.raw)
        assert self._process.stdout.read(len(pipe.GREETING)) == pipe.GREETING
        self._frames = msgpack.Unpacker()
        self._assembly = pieces.Assembly()
        assert "keys" in self._frame()

    def write(self, **frame):
        self._process.stdin.write(msgpack.packb(frame))
        self._process.stdin.flush()

    def envelope(self, *items, beat=None):
        prev, numbered = self._last, []
        for item in items:
            self._last = (int.from_bytes(self._last) + 1).to_bytes(16)
            numbered.append(Item(self._last, **item))
        body = Body(b"round", ORIGIN, prev, ORIGIN, numbered, beat=beat)
        return self.keys.seal(self._target.keys.public, contents.pack(body))

    def send(self, *items, beat=None):
        self.write(envelope=self.envelope(*items, beat=beat))

    def bodies(self):
        while True:
            frame = self._frame()
            if "echo" in frame:
                self.write(echoed=True)
            elif "envelope" in frame and (envelope := self._assembly.add(frame["envelope"])):
                yield contents.parse(self.keys.open(self._target.keys.public, envelope))

    def outcomes(self, count):
        found = {}
        for body in self.bodies():
            for item in body.items:
                found |= {id: (state, reason) for id, state, reason in item.receipts or ()}
            if len(found) >= count:
                return found

    def _frame(self):
        while (frame := next(self._frames, None)) is None:
            self._frames.feed(data := self._process.stdout.read1())
            assert data
        return frame


def mail(number, sender=SENDER, to="me", text="Hello", **more):
    return {"mail": Mail(f"m-{number}", sender, to, "Subject", text, [], **more)}


async def test_replayed_altered_and_strangers_envelopes_change_nothing(machine):
    here, them, stranger = machine("here"), machine("them"), machine("stranger")
    here.add(them, "relay", trusted=True)
    here.add(them, "inbound")
    me, script = await here.join("me"), Script(them, here)
    first, second = script.envelope(mail(1, text="first")), script.envelope(mail(2, text="second"))
    altered = second[:-1] + bytes([second[-1] ^ 1])
    unpaired = stranger.keys.seal(here.keys.public, here.keys.open(them.keys.public, second))
    malformed = them.keys.seal(here.keys.public, b"\x81\xa5round\x01")
    for envelope in (second, first, first, altered, unpaired, malformed, b"", second, first):
        script.write(envelope=envelope)
    script.send(mail(1, text="an ID used again"), mail(3, text="third"))
    assert set(script.outcomes(3).values()) == {("stored", "")}
    assert [message.text for message in await me.take()] == ["first", "second", "third"]
    await until(lambda: here.network().rejected == 4)


async def test_a_paired_machine_reaches_only_what_consent_and_its_limits_allow(machine):
    here, them = machine("here"), machine("them")
    here.add(them, "inbound")
    me, local = await here.join("me"), await here.join("local")
    with here.client(session="w-1", kind="worker") as worker:
        worker.call("ping")
    asking = asyncio.create_task(me.ask("local", "For you only"))
    (request,) = await local.take(wait=60)

    script = Script(them, here)
    theirs = next(body.beat for body in script.bodies() if body.beat)
    script.send(beat=Beat(b"token", theirs.token, 1, b"", b"1", ORIGIN, [SENDER]))
    roster = next(body.beat.roster for body in script.bodies() if body.beat and body.beat.roster)
    assert {(member.id, member.cwd) for member in roster} >= {("me", "project")}
    assert "w-1" not in [member.id for member in roster]

    elsewhere = Member("scoped", "scoped", "shell", "", "other", "online")
    script.send(
        mail(1, to="w-1"),
        mail(2, to="nobody"),
        mail(3, to=f"them@{them.id}"),
        mail(4, sender=elsewhere),
        mail(5, text="x" * (limits.TEXT_BYTES + 1)),
        mail(6, reply_to=request.id),
        {"receipts": [(request.id, "cancelled", "")]},
        {"withdraw": request.id},
    )
    assert script.outcomes(7) == {
        **{f"m-{number}": ("refused", "unknown") for number in (1, 2, 3, 4)},
        "m-5": ("refused", "invalid"),
        "m-6": ("held", ""),
        request.id: ("too_late", ""),
    }
    held = await reaches(me, f"m-6@{them.id}", "held")
    assert held.message is None
    await local.reply(request.respond_to, "The real answer")
    assert (await asking).reply.text == "The real answer"

    crowd = [Member(f"s-{n}", "crowd", "shell", "", "", "online") for n in range(100)]
    script.send(*(mail(f"c{n}", sender=member) for n, member in enumerate(crowd)))
    outcomes = script.outcomes(100)
    assert (outcomes["m-c98"], outcomes["m-c99"]) == (("held", ""), ("refused", "crowded"))
    assert len(await me.requests(human=True)) == 100


async def test_one_machine_cannot_store_more_than_a_mailbox_across_all_sessions(machine):
    here, them = machine("here"), machine("them")
    here.add(them, "relay", trusted=True)
    here.add(them, "inbound")
    await here.join("me"), await here.join("other")
    script = Script(them, here)
    for start in range(0, limits.WAITING_MESSAGES, 250):
        script.send(*(mail(number) for number in range(start, start + 250)))
    script.send(mail("last", to="other"))
    outcomes = script.outcomes(limits.WAITING_MESSAGES + 1)
    assert outcomes.pop("m-last") == ("refused", "full")
    assert set(outcomes.values()) == {("stored", "")}


async def denied(client, what):
    await until(lambda: f"permissions violation for {what.lower()}" in str(client.last_error))


@needs_server
async def test_a_login_reads_only_its_own_mail_and_a_removed_machine_is_not_heard(machine):
    host, guest, third = machine("host"), machine("guest"), machine("third")
    host.run_relay()
    for each in (guest, third):
        each.use_relay(host)
        host.pair(each)
    guest.pair(third, trusted=True)
    me, you = await guest.join("me"), await third.join("you")
    await guest.sees("you@third")

    settings = relay.load(Home(guest.home))
    async with relay.connect(settings, guest.id) as client:
        await jetstream.prepare(client, settings, guest.id)
        for subject in (f"comms.mail.{third.id}.*", f"comms.live.{third.id}.*", "_INBOX.>"):
            await client.subscribe(subject)
            await denied(client, f'subscription to "{subject}"')
        for subject in (
            f"$JS.API.CONSUMER.MSG.NEXT.COMMS.{third.id}",
            f"$JS.API.CONSUMER.CREATE.COMMS.{guest.id}.comms.mail.{third.id}.*",
            f"comms.mail.{host.id}.{third.id}",
            "$JS.API.STREAM.PURGE.COMMS",
        ):
            await client.publish(subject)
            await denied(client, f'publish to "{subject}"')

    # Only the relay's machine can end a login, so here the removed machine can still publish.
    third.request(RemoveMachine(machine="guest"))
    sent = await me.send("you@third", "Let me back in")
    await reaches(me, sent.id, "relayed")
    await until(lambda: third.network().rejected)
    assert (await you.status()).session.waiting == 0
