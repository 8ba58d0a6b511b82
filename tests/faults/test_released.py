"""The last release's own code, beside today's on one home."""

import json
import subprocess

import pytest

from comms.protocol import wire
from support.python import python_with
from support.released import RELEASE, copy_of
from support.sandbox import PATIENCE

from .rig import eventually, is_gone

CONFIG = """
[profiles.patient]
command = ["sh", "-c", "touch started; read go < gate; tr a-z A-Z"]
"""
PROGRAM = """
import asyncio, comms
async def main():
    async with comms.connect(session_id="b") as me:
        print(comms.wire.REVISION, flush=True)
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


def test_released_commands_and_programs_work_with_todays_broker(box, released):
    a, _ = box.contacts()
    broker = box.broker()
    program = box.spawn(released, "-P", "-c", PROGRAM)
    assert int(program.stdout.readline()) < wire.REVISION
    assert box.run("a", "ask", "b", "ready?", python=released).stdout.strip() == "READY?"
    box.run("a", "task", "add", "Tidy up", python=released)
    for command in (["peers"], ["status"], ["inspect"], ["requests"], ["workers"], ["task"]):
        box.run("a", *command, python=released)
        assert box.json("a", *command, python=released)
    assert box.broker() == broker and a.ok("ping") == {}


def test_an_upgrade_keeps_the_released_brokers_mail_listener_and_running_worker(box, released):
    box.home.mkdir()
    (box.home / "config.toml").write_text(CONFIG)
    subprocess.run(["mkfifo", box.cwd / "gate"], check=True)
    box.run("c", "status", python=released)
    old = box.broker()
    program = box.spawn(released, "-P", "-c", PROGRAM)
    program.stdout.readline()
    a = box.probe("a")
    a.approve("b"), a.approve("c")
    a.send("c", "before")
    spawn = "a", "spawn", "patient", "go on", "--name", "old-hand"
    request = box.json(*spawn, status=3, python=released)["error"]["request"]
    a.ok("decide", request=request, answer="yes", human=True)
    box.run(*spawn, python=released)
    eventually((box.cwd / "started").exists, "the worker to start")

    assert box.texts("c") == ["before"]
    eventually(lambda: is_gone(old), "the released broker to leave")
    assert box.run("a", "ask", "b", "still there?").stdout.strip() == "STILL THERE?"
    (box.cwd / "gate").write_text("\n")
    assert box.probe("a").ok("worker_wait", worker="old-hand")["result"] == "GO ON"


def test_the_command_lines_of_a_released_plugin_still_run(box):
    event = json.dumps({"hook_event_name": "Stop", "session_id": "one"})
    for words, typed in (
        (["hook"], event),
        (["hook", "--wait"], event),
        (["mcp", "--host", "codex"], ""),
    ):
        process = box.spawn(box.python, "-P", "-m", "comms.ui", *words, stdin=subprocess.PIPE)
        assert (process.communicate(typed, PATIENCE), process.returncode) == (("", ""), 0)
