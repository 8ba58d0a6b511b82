"""Default names, an agent's own name and topic, and forgetting."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import comms
from support.clients import refused, texts, until, yes


def make_worktree(box, branch):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for args in ("init -b main", "commit --allow-empty -m first", f"worktree add -b {branch} ../w"):
        subprocess.run([*git, *args.split()], check=True, capture_output=True)
    return box.root / "w"


async def names(viewer):
    return sorted(peer.name for peer in await viewer.peers(known=True))


async def gone(viewer, session_id):
    async for _ in viewer.watch(everything=True):
        present = [peer.id for peer in await viewer.peers() if peer.presence != "offline"]
        if session_id not in present:
            return


async def test_a_default_name_adds_the_branch_which_unapproved_agents_do_not_see(box, join):
    worktree = make_worktree(box, "fix/login")
    first, second = await join(None), await join(None)
    os.chdir(worktree)
    third = await join(None)
    assert (first.name, second.name) == ("python-project", "python-project-2")
    assert third.name == "python-project-fix-login"

    await third.describe(topic="the login\nredirect")
    plain = f"python-project-{third.id[-4:]}"
    (stranger,) = [peer for peer in await first.peers() if peer.id == third.id]
    assert (stranger.name, stranger.branch, stranger.topic) == (plain, None, None)
    await first.send(plain, "hello")
    contact = (await first.peers())[0]
    assert (contact.name, contact.branch) == (third.name, "fix/login")
    assert contact.topic == "the login redirect"


async def test_a_grant_for_a_project_covers_its_worktrees(box, join):
    worktree = make_worktree(box, "topic")
    main = await join("main")
    await main.grant(60, folder=".")
    os.chdir(worktree)
    await (await join("linked", approve=None)).send("main", "no card")
    os.chdir(box.root)
    with refused("APPROVAL_REQUIRED"):
        await (await join("outside", approve=None)).send("main", "a card")


async def test_an_agent_takes_only_an_unused_name_and_only_until_a_person_gives_one(box, join):
    agent = await join(None, agent=True)
    async with comms.connect("Reviewer", session_id="offline-one"):
        pass
    for taken in ("reviewer", "offline-one"):
        with refused("NOT_ALLOWED", "taken"):
            await agent.describe(name=taken)
    await agent.describe(name="tester")
    await agent.rename("mine")
    with refused("NOT_ALLOWED", "A person named"):
        await agent.describe(name="other")
    error = box.json(None, "name", "other", env={"COMMS_AGENT": agent.id}, status=2)["error"]
    assert error["code"] == "NOT_ALLOWED"


async def test_an_agents_shell_can_reuse_yesterdays_name_but_not_a_present_one(box, join):
    agent, _ = await join(None, agent=True), await join("here", "builder")
    async with comms.connect("reviewer", session_id="yesterday"):
        pass
    await gone(agent, "yesterday")
    shell = {"COMMS_AGENT": agent.id}
    for taken in ("builder", "yesterday"):
        box.run(None, "name", taken, env=shell, status=2)
    for name in ("reviewer", "tester"):
        assert box.json(None, "name", name, env=shell) == {"id": agent.id, "name": name}
    with refused("NOT_ALLOWED", "its shell"):
        await agent.describe(name="mine")


async def test_runs_of_a_script_do_not_make_its_name_ambiguous_and_prune_deletes_them(box, join):
    me = await join("me")
    for _ in range(3):
        async with comms.connect("planner") as run:
            pass
        await gone(me, run.id)
    assert await names(me) == ["planner"]
    assert (await me.send("planner", "for the last run")).to.id == run.id

    async with comms.connect("planner") as later:
        pass
    await gone(me, later.id)
    assert await names(me) == ["planner", "planner"]  # mail waits for the one before
    box.run("me", "prune", "--all", "--yes")
    assert [peer.id for peer in await me.peers(known=True)] == [run.id]


async def test_forgetting_keeps_the_mail_clears_requests_and_ends_on_its_return(box, join):
    me, other = await join("me"), await join("other", approve=None)
    async with comms.connect("old", session_id="o", approve=yes):
        await me.send("old", "kept")
        with refused("APPROVAL_REQUIRED"):
            await other.send("old", "hello")
        with refused("NOT_ALLOWED", "online"):
            await me.forget("old")
    await gone(me, "o")
    box.run(None, "forget", "old", env={"COMMS_AGENT": "me"}, status=3)
    assert box.json("me", "forget", "old")["forgotten"]["waiting"] == 1
    await until(me, lambda status: status.requests == 0)
    assert await names(me) == ["other"]
    with refused("UNKNOWN_PEER"):
        await me.send("old", "by name")
    await me.send("o", "by ID")
    assert await texts(await join("o")) == ["kept", "by ID"]
    assert await names(me) == ["old", "other"]


def test_a_codex_session_that_its_shell_named_in_format_2_can_be_renamed_there(box):
    box.home.mkdir()
    shutil.copy(Path(__file__).parents[2] / "fixtures/store-2.db", box.home / "comms.db")
    with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as db, db:
        (session,) = db.execute("SELECT min(id) FROM sessions WHERE scope = ''").fetchone()
        as_codex = "UPDATE sessions SET kind = 'codex', agent = 1, name = 'reviewer' WHERE id = ?"
        db.execute(as_codex, [session])
    renamed = box.json(None, "name", "tester", env={"COMMS_AGENT": session})
    assert renamed == {"id": session, "name": "tester"}
