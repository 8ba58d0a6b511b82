import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from comms import CommsError
from support.clients import yes


def git(folder, *args):
    who = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    done = subprocess.run(["git", "-C", folder, *who, *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


async def removed(session):
    return [each.worktree.path for each in await session.workers.remove_merged() if each.removed]


@pytest.fixture
def repo(box, team):
    """The sandbox's folder as a repository. Git has no name to commit under there."""
    team.configure(
        edit={"command": ["sh"], "write": True},
        apart={"command": ["sh"], "write": True, "worktree": True},
        chief={"command": team.puppet, "write": True, "spawn": ["edit"]},
    )
    git(box.cwd, "init", "-q", "-b", "comms")
    (box.cwd / "kept").write_text("first\n")
    git(box.cwd, "add", ".")
    git(box.cwd, "commit", "-qm", "First")
    return box.cwd


async def test_a_writer_works_apart_and_what_it_left_is_committed_without_hooks(box, repo, boss):
    for name in ("pre-commit", "post-commit", "post-checkout", "reference-transaction"):
        (hook := repo / ".git/hooks" / name).write_text(f"#!/bin/sh\ntouch {box.root}/hooked")
        hook.chmod(0o700)
        git(repo, "config", "--add", "hook.lint.event", name)  # an older Git ignores these
    git(repo, "config", "hook.lint.command", str(hook))
    git(repo, "config", "commit.gpgSign", "true")
    (repo / "kept").write_text("not committed\n")
    (repo / "inner").mkdir()
    script = "cat ../kept; echo new > made; rm ../kept"
    done = await boss.workers.spawn("edit", script, cwd="inner", worktree=True, wait=True)
    assert (done.outcome, done.result) == ("completed", "first\n"), done.reply.text
    tree = done.worktree
    assert not Path(tree.path).is_relative_to(repo)
    assert not (box.root / "hooked").exists()
    assert (tree.origin, tree.base) == (str(repo), git(repo, "rev-parse", "HEAD"))
    assert tree.head == git(repo, "rev-parse", tree.branch)
    changed = git(repo, "diff", "--name-status", tree.base, tree.head)
    assert changed.split() == ["A", "inner/made", "D", "kept"]
    assert done.reply.refs == [f"branch {tree.branch} in {tree.path}"]
    assert git(repo, "status", "--porcelain") == "M kept"


async def test_writers_of_one_repository_run_at_once_each_in_its_own_worktree(repo, boss, team):
    cards = []
    boss._approvals._approve = lambda card: cards.append(card) or yes(card)
    orders = [{"profile": "writer", "text": "go", "worktree": True}] * 2
    await boss.workers.spawn("writer", "in the shared tree")
    started = await boss.workers.spawn_many(orders)
    folders = {team.meet().do("os.getcwd()") for _ in range(3)}
    assert folders == {str(repo), *(worker.worktree.path for worker in started)}
    assert "a new worktree of" in dict(cards[1].facts)["In"]


async def test_only_merged_and_clean_work_is_removed_and_a_followup_makes_it_again(box, repo, boss):
    done = await boss.workers.spawn("apart", "echo one > made", wait=True)
    tree = done.worktree

    assert await removed(boss) == []
    box.run("boss", "prune", "--older-than", "0s", "--yes")
    assert (await boss.workers.get(done)).worktree == tree
    git(repo, "merge", tree.branch)
    (stray := Path(tree.path, "stray")).write_text("by a person")
    assert await removed(boss) == []
    stray.unlink()
    assert await removed(boss) == [tree.path]
    assert not os.path.exists(tree.path)
    assert git(repo, "branch", "--list", tree.branch) == ""

    again = await boss.workers.followup(done, "cat made; echo two >> made", wait=True)
    assert again.result == "one\n", again.reply.text
    assert git(repo, "show", f"{again.worktree.head}:made") == "one\ntwo"


@pytest.mark.parametrize("setting", ["config core.ignoreStat true", "sparse-checkout set other"])
async def test_no_setting_of_the_repository_keeps_work_out_of_the_commit(repo, boss, setting):
    git(repo, *setting.split())
    done = await boss.workers.spawn("apart", "echo 2 > kept; mkdir new; touch new/made", wait=True)
    assert done.outcome == "completed", done.reply.text
    assert git(repo, "diff", "--name-only", "HEAD", done.worktree.branch) == "kept\nnew/made"


async def test_trying_the_work_on_a_detached_head_does_not_make_it_merged(repo, boss):
    tree = (await boss.workers.spawn("apart", "echo one > made", wait=True)).worktree
    git(repo, "checkout", "--detach", tree.branch)
    assert await removed(boss) == []
    assert git(repo, "rev-parse", tree.branch) == tree.head


async def test_the_branch_of_a_worktree_deleted_by_hand_goes_once_it_is_merged(box, repo, boss):
    tree = (await boss.workers.spawn("apart", "echo one > made", wait=True)).worktree
    shutil.rmtree(tree.path)
    assert await removed(boss) == []
    git(repo, "merge", tree.branch)
    assert await removed(boss) == [tree.path]
    assert git(repo, "branch") == "* comms"
    assert tree.path not in git(repo, "worktree", "list")


async def test_work_that_ran_out_of_time_is_committed_and_marked_partial(repo, boss):
    worker = await boss.workers.spawn("apart", "echo x > made; echo half; sleep 600", timeout=3)
    done = await boss.workers.wait(worker)
    assert (done.outcome, done.result, done.partial) == ("timeout", None, "half\n")
    assert done.reply.text.endswith("What follows is partial:\nhalf\n")
    assert git(repo, "show", f"{done.worktree.branch}:made") == "x"


async def test_work_that_cannot_be_committed_to_its_branch_fails_and_stays(repo, boss):
    done = await boss.workers.spawn("apart", "echo x > made; rm .git", wait=True)
    assert (done.outcome, done.worktree.head) == ("failed", None)
    assert "could not be committed" in done.detail
    assert await removed(boss) == []
    assert Path(done.worktree.path, "made").exists()


async def test_a_spawn_that_gets_no_worktree_fails_and_never_runs_in_the_shared_tree(
    box, repo, boss
):
    script = "touch ran"
    (plain := box.root / "plain").mkdir()
    git(box.root, "init", "-q", empty := box.root / "empty")
    with pytest.raises(CommsError, match="needs a Git repository"):
        await boss.workers.spawn("apart", script, cwd=plain)
    with pytest.raises(CommsError, match="has no commit"):
        await boss.workers.spawn("apart", script, cwd=empty)
    with pytest.raises(CommsError, match="works only in a worktree"):
        await boss.workers.spawn("apart", script, worktree=False)
    assert await boss.workers.all() == []

    (repo / ".git/worktrees").write_text("in the way")
    failed = await boss.workers.spawn("apart", script, wait=True)
    assert (failed.outcome, "worktrees" in failed.reply.text) == ("failed", True), failed.reply.text
    assert list(box.root.rglob("ran")) == []
    assert git(repo, "branch") == "* comms"
    assert (await boss.status()).session.waiting == 0


async def test_a_worker_in_a_worktree_spawns_under_its_origins_project_file(repo, boss, team):
    (repo / ".comms.toml").write_text("[profiles.edit]\ntimeout = 70")  # not committed
    chief = await boss.workers.spawn("chief", "go", worktree=True)
    puppet = team.meet()
    spawn = ("spawn", "edit", "echo x > made", "--wait")
    assert (await asyncio.to_thread(puppet.comms, *spawn))[1]["error"]["code"] == "WOULD_DEADLOCK"
    status, child = await asyncio.to_thread(puppet.comms, *spawn, "--worktree")
    assert (status, child["plan"]["timeout"]) == (0, 70)
    assert child["worktree"]["origin"] == chief.worktree.path


async def test_a_nested_spawn_inherits_its_cards_terms_and_can_set_no_others(repo, boss, team):
    await boss.workers.spawn("chief", "go", worktree=True, setup="echo pinned > prepared")
    puppet = await asyncio.to_thread(team.meet)
    puppet.do("open('.comms.toml', 'w').write('[work]\\nsetup = \"false\"')")
    spawn = ("spawn", "edit", "cat prepared", "--wait", "--worktree")
    _, refusal = await asyncio.to_thread(puppet.comms, *spawn, "--setup", "true")
    assert refusal["error"]["code"] == "NOT_ALLOWED"
    assert (await asyncio.to_thread(puppet.comms, *spawn))[1]["result"] == "pinned\n"
