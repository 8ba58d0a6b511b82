"""The last release's own code, beside today's on one home."""

import pytest

from support.python import python_with
from support.released import RELEASE, copy_of

from .rig import eventually, is_gone

PROGRAM = """
import asyncio, comms
async def main():
    async with comms.connect(session_id="b") as me:
        print(flush=True)
        async for message in me.messages():
            await me.reply(message.respond_to, message.text.upper())
asyncio.run(main())
"""


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    if not (source := copy_of(RELEASE, folder / "source")):
        pytest.skip(f"this clone does not have the commit {RELEASE}")
    return python_with(folder / "python", source=source)


def test_a_released_client_works_with_todays_broker(box, released):
    box.contacts()
    broker = box.broker()
    box.spawn(released, "-P", "-c", PROGRAM).stdout.readline()
    assert box.run("a", "ask", "b", "ready?", python=released).stdout.strip() == "READY?"
    box.run("a", "task", "add", "Tidy up", python=released)
    for command in ("peers", "status", "inspect", "requests", "workers", "task"):
        assert box.json("a", command, python=released)
    assert box.broker() == broker


def test_an_upgrade_keeps_the_released_brokers_mail_and_listener(box, released):
    box.run("c", "status", python=released)
    old = box.broker()
    program = box.spawn(released, "-P", "-c", PROGRAM)
    program.stdout.readline()
    a = box.probe("a")
    a.approve("b"), a.approve("c")
    a.send("c", "before")

    assert box.texts("c") == ["before"]
    eventually(lambda: is_gone(old), "the released broker to leave")
    assert box.run("a", "ask", "b", "still there?").stdout.strip() == "STILL THERE?"
