"""The last release's own code, beside today's on one home."""

import pytest

from support import repository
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


WORK = """
import asyncio, comms
async def yes(card):
    return True
async def main():
    async with comms.connect(session_id="a", approve=yes) as me:
        await me.tasks.add("echo first > one"), await me.tasks.add("echo rejected > two")
        await me.tasks.run("t-1", "editor", worktree=True, wait=True)
        worker = await me.tasks.run("t-2", "editor", worktree=True, wait=True)
        await me.tasks.verdict("t-2", "changes")
        await me.workers.followup(worker, "echo fixed > two", wait=True)
asyncio.run(main())
"""


def test_work_that_was_in_review_at_an_upgrade_lands_in_its_latest_version(box, released):
    repository.create(box.cwd)
    box.home.mkdir(exist_ok=True)
    profile = '[profiles.editor]\ncommand = ["sh", "-c", "head -n 1 | sh"]\nwrite = true\n'
    (box.home / "config.toml").write_text(profile)
    program = box.spawn(released, "-P", "-c", WORK)
    assert program.wait() == 0, program.stderr.read()

    assert "+fixed" in box.run("a", "task", "diff", "t-2").stdout
    box.run("a", "task", "accept", "t-1", "t-2", "--merge")
    assert [(box.cwd / name).read_text() for name in ("one", "two")] == ["first\n", "fixed\n"]
    assert repository.git(box.cwd, "branch") == "* main"
