"""The extension's child, with the test in Pi's place. tests/hosts has the real Pi."""

import asyncio
import json
import os
import sys

import pytest

from comms.hosts.extension.pipe import PROTOCOL
from comms.protocol.records import Card
from comms.ui.pi import drawing
from comms.ui.render.text import paint

CLEAR = {"busy": False, "dialog": False, "human_input": False, "draft": False}


class Child:
    def __init__(self, process):
        self.process, self._count = process, 0

    def write(self, **frame):
        self.process.stdin.write(json.dumps({**frame, "size": [80, 24]}).encode() + b"\n")

    async def next(self, **fields):
        while not fields.items() <= (frame := await self._read()).items():
            pass
        return frame

    async def _read(self):
        return json.loads(await self.process.stdout.readline())

    def begin(self, op, **args):
        self._count += 1
        self.write(op=op, args=args, id=self._count)
        return self._count

    async def ask(self, op, **args):
        return (await self.next(re=self.begin(op, **args)))["value"]


@pytest.fixture
async def start(box):
    started = []

    async def start(mode):
        pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "comms.ui", "pi", limit=1 << 20, **pipes
        )
        started.append(process)
        child = Child(process)
        hello = {"protocol": PROTOCOL, "session": "pi", "mode": mode, "pid": os.getpid()}
        assert (await child.ask("start", **hello))["tools"]
        return child

    yield start
    for process in started:
        process.stdin.close()
        assert await process.wait() == 0


@pytest.fixture
async def bob(join):
    return await join("bob")


async def state_of(bob, receipt):
    return (await bob.inspect(receipt.id)).messages[0].state


async def test_mail_is_admitted_by_a_read_and_put_back_by_a_run_that_ends_first(start, bob):
    child = await start("print")
    sent = await bob.send("pi", "mail-1")
    first = (await child.ask("boundary", facts=CLEAR, last=False))["details"]["parcel"]
    assert await child.ask("sending", keys=[first]) == [first]
    await child.ask("settled", aborted=True)

    batch = await child.ask("boundary", facts=CLEAR, last=False)
    assert "(Redelivered.)" in batch["content"]
    second = batch["details"]["parcel"]
    assert await child.ask("sending", keys=[first, second]) == [second]
    assert await state_of(bob, sent) == "offered"
    await child.ask("read", keys=[second])
    child.process.stdin.close()
    await child.process.wait()
    assert await state_of(bob, sent) == "admitted"


@pytest.mark.parametrize("fact", ["dialog", "human_input", "draft"])
async def test_the_person_holds_mail_at_a_boundary(start, bob, fact):
    child = await start("print")
    sent = await bob.send("pi", "mail-1")
    assert await child.ask("boundary", facts={**CLEAR, fact: True}, last=False) is None
    assert await state_of(bob, sent) == "stored"


async def test_a_wake_that_pi_turns_down_comes_again_unmarked(start, bob):
    child = await start("tui")
    await bob.send("pi", "mail-1")
    wakes = []
    while len(wakes) < 2:
        frame = await child.next()
        if frame["op"] == "look":
            child.write(re=frame["id"], value=CLEAR)
        elif frame["op"] == "wake":
            wakes.append(frame["args"]["content"])
            child.write(re=frame["id"], value=False)
    assert "mail-1" in wakes[0]
    assert wakes[0] == wakes[1]


async def test_a_run_that_fails_while_pi_is_being_looked_at_is_not_started_again(start, bob):
    child = await start("tui")
    for _ in range(2):  # too long for one batch
        await bob.send("pi", "word " * 8000, subject="long")
    wakes, failed = 0, False
    while "after your next prompt" not in str(frame := await child.next()):
        if frame.get("op") == "wake":
            wakes += 1
            assert wakes == 1
            child.write(re=frame["id"], value=True)
        elif frame.get("op") == "look":
            if wakes and not failed:
                child.begin("settled", aborted=False)
                failed = True
            child.write(re=frame["id"], value=CLEAR)
    assert failed


async def test_a_yes_after_the_call_was_stopped_approves_nothing(start, bob):
    child = await start("tui")
    send = {"name": "comms_message", "arguments": {"to": "bob", "text": "x"}, "nested": False}
    call = child.begin("tool", **send)
    card = await child.next(op="choose")
    child.write(cancel=call)
    await child.next(cancel=card["id"])
    child.write(re=card["id"], value=card["args"]["options"][1])
    assert (await child.next(re=call))["value"]["content"][0]["text"].startswith("INTERRUPTED")
    await child.ask("tool", name="comms_peers", arguments={}, nested=False)
    assert not (await bob.peers())[0].approved
    assert not await bob.take()


def test_run_by_hand_it_points_to_setup(box):
    process = box.start(None, "pi")
    assert "comms setup pi" in process.communicate()[1]
    assert process.returncode == 2


def test_a_low_dialog_drops_the_preview_but_no_fact():
    facts = {"command": ["rm", "a b"], "facts": [["In", "/work\x1b[2J"]], "preview": "word " * 80}
    card = Card(id="r", title="Start a worker?", yes="It starts.", no="Nothing.", **facts)
    lines = drawing.approval(card, 60, 4)
    assert "\x1b" not in "".join(text for line in lines for _, text in line)
    shown = paint(lines, colour=False)
    assert "rm 'a b'" in shown
    assert r"/work\x1b[2J" in shown
    assert "word" not in shown
