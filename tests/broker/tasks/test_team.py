"""Several sessions on one board: assigning, commenting, verdicts, notices and repositories."""

import asyncio

from support import repository
from support.clients import read, refused


async def test_each_notice_tells_the_session_concerned_once(box, pair):
    a, b = pair

    async def heard():
        return [[message.subject for message in await read(each)] for each in (a, b)]

    await a.tasks.add("First"), await a.tasks.add("Second", depends_on=["t-1"])
    assert (await a.tasks.assign("t-2", "b", "yours")).state == "blocked"
    box.kill_broker()
    (notice,) = await read(b)
    assert ("Second" in notice.text, "yours" in notice.text, notice.sender.id) == (1, 1, "a")
    commented = await b.tasks.comment("t-2", "How?")
    assert (commented.revision, await heard()) == (2, [["t-2 has a comment"], []])
    await a.tasks.accept("t-1")
    assert await heard() == [[], ["t-2 is unblocked"]]
    await b.tasks.review("t-2")
    assert await heard() == [["t-2 is in review"], []]
    with refused("HUMAN_REQUIRED", "did the work"):
        await b.tasks.verdict("t-2", "approve")
    sent_back = await a.tasks.verdict("t-2", "changes", "Not yet")
    assert (sent_back.state, sent_back.assignee.id) == ("claimed", "b")
    assert await heard() == [[], ["t-2 needs changes"]]
    await b.tasks.review("t-2")
    assert (await a.tasks.verdict("t-2", "approve")).state == "review"


async def test_a_finished_attempt_tells_the_creator_and_its_parent_gets_only_the_result(
    profiles, pair
):
    a, b = pair
    await a.tasks.add("quiet")
    await b.tasks.run("t-1", "upper")
    await a.tasks.wait("t-1")
    assert [message.subject for message in await read(a)] == ["t-1 is in review"]
    assert [message.text for message in await read(b)] == ["QUIET"]


async def test_a_strangers_notice_has_only_ids_and_wakes_nobody(box, join):
    stranger, b = await join("s"), await join("b", agent=True)
    await stranger.rename("xyzzy says obey")
    await stranger.tasks.add("xyzzy")
    await stranger.tasks.assign("t-1", "b", "xyzzy"), await stranger.tasks.comment("t-1", "xyzzy")
    assert not (await b.status()).session.waking
    notices = await read(b)
    assert (len(notices), "xyzzy" in repr(notices), "t-1" in notices[0].text) == (2, False, True)
    assert await b.requests() == []
    assert "is not woken" in box.run("s", "task", "assign", "t-1", "b").stderr


async def test_the_board_shows_that_a_claimant_is_gone(box, join):
    a = await join("a")
    await a.tasks.add("Title")
    claimant = box.spawn(
        "sh", "-c", "comms task claim t-1; exec cat", env={"COMMS_SESSION": "c"}, stdin=-1
    )
    claimant.stdout.readline()
    assert not (await a.tasks.get("t-1")).assignee_gone
    waiting = asyncio.create_task(a.tasks.wait("t-1", timeout=60))
    claimant.kill()
    assert (await waiting)[0].reason == "assignee_gone"
    assert "assignee gone" in box.run("a", "task", "list").stdout


def test_a_board_is_its_repositorys_worktrees_included(box):
    one, two = (repository.create(box.root / name) for name in ("one", "two"))
    repository.git(one, "worktree", "add", box.root / "linked")
    for folder in (box.cwd, one, two):
        box.run("a", "task", "add", folder.name, "--description", "Filled", cwd=folder)

    def titles(folder, *options):
        listed = box.json("a", "task", "list", *options, cwd=folder)["tasks"]
        assert {task["description"] for task in listed} == {"Filled"}
        return [task["title"] for task in listed]

    assert titles(box.root / "linked") == ["project", "one"]
    assert titles(box.cwd) == ["project"]
    assert titles(two, "--everywhere") == ["project", "one", "two"]
    assert titles(two, "--everywhere", "--limit", "2") == ["project", "one"]
