"""A model leads delegated work, from a plan to landed commits, through its tools alone."""

import asyncio
import re

import pytest

from comms.agent.tools import Toolbox
from comms.protocol.hints import Do
from support import repository
from support.clients import arrival
from support.hosts import processes

CONFIG = """
team_tools = true
[profiles.editor]
command = ["sh", "-c", "sed -n 's/^ *do: //p' | sh"]
write = true
[profiles.critic]
command = ["echo", "approve"]
[profiles.sh]
command = ["sh"]
"""


@pytest.fixture
async def lead(box, join):
    box.home.mkdir(exist_ok=True)
    (box.home / "config.toml").write_text(CONFIG)
    repository.create(box.cwd)
    tools = Toolbox(await join("lead", agent=True), inbox=True)

    async def call(tool, **arguments):
        result = await tools.call(f"comms_{tool}", arguments)
        await tools.session.admit(result.claimed)
        return result.text

    call.session, call.word = tools.session, tools.word
    yield call
    processes.kill_working_in(box.root)


async def test_a_lead_plans_runs_waits_reads_fixes_and_lands(box, lead):
    plan = [
        {"title": "Write one", "text": "do: echo bad > one"},
        {"title": "Copy it", "text": "do: cp one two", "depends_on": [1]},
    ]
    assert "waits for t-1" in await lead("task", action="add", batch=plan)
    terms = {"worktree": True, "check": "grep good one", "rounds": "0"}
    assert "Scheduled t-1, t-2" in await lead("task", action="run", profile="editor", **terms)
    assert "comms_task action=fix id=t-1" in await lead("ask", wait_for=["t-1"])
    assert "t-1 (review" in await lead("inspect")
    evidence = await lead("task", action="show", id="t-1")
    assert re.search(r"check failed.*one \| 1 \+.*Ran `grep good one`: exit 1", evidence, re.S)

    fixed = await lead("task", action="fix", id="t-1", text="do: echo good > one", wait=True)
    assert "comms_task action=accept id=t-1 merge=true" in fixed
    assert "read-only `profile`" in await lead("task", action="review", id="t-1")
    assert "\napprove" in await lead("task", action="review", id="t-1", profile="critic", wait=True)
    assert "merged into main" in await lead("task", action="accept", id="t-1", merge=True)
    await lead("task", action="wait", id="t-2")
    await lead("task", action="accept", id="t-2", merge=True)
    assert (box.cwd / "two").read_text() == "good\n"
    subjects = repository.git(box.cwd, "log", "-2", "--format=%s")
    assert subjects.split("\n") == ["Copy it", "Write one"]


async def test_one_call_adds_and_runs_a_task_and_one_waits_out_a_run_that_lands(lead):
    terms = {"profile": "editor", "worktree": True, "check": "true", "land": True}
    first = await lead("task", action="run", title="One", text="do: touch one", wait=True, **terms)
    assert re.search(r"t-1 \(accepted.*check passed, landed as", first)
    plan = [{"title": "do: touch two"}, {"title": "do: touch three", "depends_on": [1]}]
    await lead("task", action="add", batch=plan)
    await lead("task", action="run", **terms)
    assert (await lead("task", action="wait")).count("landed as") == 2
    assert (await lead("task", action="show", id="t-2, t-3")).count("Ran `true`: exit 0") == 2


async def test_one_wait_ends_with_the_first_of_an_ask_and_some_workers(box, lead, join):
    peer = await join("peer")
    asked = re.search(r"m-\w+", await lead("ask", to="peer", text="Ready?", timeout=0.1))[0]
    batch = [{"text": "exec sleep 600"}, {"text": "echo quick-result"}]
    started = await lead("worker", action="spawn", profile="sh", batch=batch)
    slow, quick = re.findall(r"id (w-\w+)", started)
    first = await lead("ask", wait_for=[asked, slow, quick])
    assert "quick-result" in first and f'wait_for=["{asked}","{slow}"]' in first
    assert f'You run 1 workers (comms_ask wait_for=["{slow}"])' in await lead("inspect")
    waiting = asyncio.create_task(lead("ask", wait_for=[asked, slow]))
    await peer.reply((await arrival(peer)).respond_to, "Yes, ready")
    assert "Yes, ready" in await waiting
    assert "stopped" in await lead("worker", action="stop", id=slow)
    assert await lead("inbox") == "No messages."


async def test_a_workers_question_ends_its_parents_wait(lead):
    script = "comms ask lead 'Which port?' --timeout 5m"
    asked = await lead("worker", action="spawn", profile="sh", text=script, wait=True)
    assert "Which port?" in asked
    await lead("message", respond_to=re.search(r"respond_to=(h-\w+)", asked)[1], text="8080")
    assert "8080" in await lead("ask", wait_for=[re.search(r"id (w-\w+)", asked)[1]])


async def test_a_reply_to_a_result_gets_a_plain_subject(lead):
    result = await lead("worker", action="spawn", profile="sh", text="echo one", wait=True)
    await lead("message", respond_to=re.search(r"respond_to=(h-\w+)", result)[1], text="echo two")
    again = await arrival(lead.session)
    assert (again.text, again.subject.count("completed")) == ("two\n", 1)


async def test_a_lead_reserves_files_and_learns_who_else_has(lead, join):
    other = Toolbox(await join("other"))
    await other.call("comms_task", {"action": "reserve", "paths": ["src"]})
    reserved = await lead("task", action="reserve", paths=["src/a.py"], text="Moving it")
    assert "Reserved src/a.py" in reserved and "comms_message to=other" in reserved
    assert "Released src/a.py" in await lead("task", action="unreserve")


async def test_a_command_is_worded_as_a_call_only_if_this_caller_can_make_it(box, lead, join):
    ready = Do("task run", "PROFILE", ready=True, worktree=True)
    assert lead.word(ready) == "comms_task action=run profile=PROFILE worktree=true"
    assert lead.word(Do("task review", "t-1")) == "comms_task action=submit id=t-1"
    assert lead.word(Do("workers", "w-1", discard=True)) == "`comms workers w-1 --discard`"
    (box.home / "config.toml").write_text("")
    plain = Toolbox(await join("plain"))
    assert plain.word(Do("stop", "w-1")) == "`comms stop w-1`"
    assert plain.word(Do("inbox")) == "comms_inspect"
