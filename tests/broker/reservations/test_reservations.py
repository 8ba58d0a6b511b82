import asyncio

import pytest

from comms.protocol.operations.reservations import ListReservations, Reserve, Writing
from support import repository
from support.hosts import processes


async def warning(session, *paths):
    return (await session.link.request(Writing(paths=list(paths)))).warning


async def reserved(session):
    return (await session.link.request(ListReservations())).reservations


async def test_a_writer_is_warned_once_of_a_reservation_and_once_of_an_edit(box, pair):
    a, b = pair
    box.run("a", "reserve", "src/**/*.py", "--why", "new parser", "--for", "1h")
    box.kill_broker()
    await a.status()
    assert await warning(a, "src/x.py") == await warning(b, "README") == ""
    said = await warning(b, "src/x.py", "other")
    assert f"{box.cwd}/src/x.py is reserved by a (a) for another 1h: new parser" in said
    assert await warning(b, "src/x.py", "other") == ""
    assert "b (b) edited" in await warning(a, "README")
    assert await warning(a, "README") == ""
    assert "new parser" in box.run("b", "reserve", "src/y.py").stderr
    listed = box.run("b", "reservations").stdout
    assert ("src/**/*.py" in listed, "edited just now" in listed) == (True, True)
    assert len(box.json("a", "reserve", "--release", "src")["released"]) == 1
    assert [each.holder.id for each in await reserved(a)] == ["b"]


async def test_nothing_of_a_strangers_words_is_passed_on(box, join):
    stranger, me = await join("s"), await join("me")
    await stranger.rename("xyzzy")
    await stranger.link.request(Reserve(paths=["*[.xyzzy]*", "xyzzy"], why="xyzzy"))
    await warning(stranger, "edited-xyzzy", "b")
    said = await warning(me, "a.py", "b")
    assert ("reserved by the session s" in said, "xyzzy" in said) == (True, False)
    listed = await me.link.request(ListReservations())
    shown = [(each.path, each.why) for each in listed.reservations]
    assert "xyzzy" not in repr([shown, [edit.path for edit in listed.edits]])


async def test_a_reservation_ends_with_its_time_its_session_and_its_scope(box, join, monkeypatch):
    me = await join("me")
    script = "comms reserve kept; comms reserve brief --for 0.001s; exec cat"
    shell = box.spawn("sh", "-c", script, env={"COMMS_SESSION": "a"}, stdin=-1)
    shell.stdout.readline(), shell.stdout.readline()
    await asyncio.sleep(0.002)
    assert [each.path for each in await reserved(me)] == [f"{box.cwd}/…"]
    assert box.json("far", "reservations", env={"COMMS_SCOPE": "other"})["reservations"] == []
    shell.kill()
    async for _ in me.watch(everything=True):
        if not await reserved(me):
            break
    assert box.json("a", "reservations")["reservations"] == []


async def test_a_parent_is_warned_under_its_workers_lease(box, join):
    repository.create(box.cwd)
    parent = await join("parent")
    (box.home / "config.toml").write_text('[profiles.w]\ncommand = ["sleep", "60"]\nwrite = true')
    try:
        worker = await parent.workers.spawn("w", "Work")
        assert await warning(parent, str(box.root / "outside")) == ""
        assert await warning(await join(worker.id, receiver=False), "own") == ""
        assert f"({worker.id}) holds the write lease" in await warning(parent, "a")
        assert await warning(parent, "a") == await warning(parent, "b") == ""
    finally:
        processes.kill_working_in(box.root)


@pytest.mark.parametrize(
    ("args", "saying"),
    [
        ([], "Say what to reserve"),
        ([""], "empty"),
        (["a", "--for", "30"], "45m"),
        (["a", "--for", "99d"], "at most"),
        (["a", "--why", "x" * 201], "200"),
        (["--release", "--why", "x"], "does not go with"),
    ],
)
def test_bad_input_gets_its_cause(box, args, saying):
    assert saying in box.run("a", "reserve", *args, status=2).stderr


async def test_other_calls_are_answered_while_many_globs_are_compared(box, join):
    for name in "xyz":
        globs = [f"src/*.{name}{number}" for number in range(250)]
        await (await join(name)).link.request(Reserve(paths=globs))
    a = await join("a")
    globs = [f"src/*.a{number}" for number in range(249)]
    reserving = asyncio.create_task(a.link.request(Reserve(paths=[*globs, "src/test_*.z249"])))
    for _ in range(10):
        await a.status()
    assert not reserving.done()
    assert [each.holder.id for each in (await reserving).overlaps] == ["z"]
