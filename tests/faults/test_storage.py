"""A full disk, a read-only home and a damaged store: a clear error, and then recovery."""

import asyncio
import shutil
import sqlite3

import pytest

from comms import CommsError
from comms.client import calls

from .rig import eventually, is_gone, new_id, obey_modes


@pytest.fixture
def saved(box):
    """A home with no broker, in which "kept" waits for b."""
    a, _ = box.contacts()
    a.send("b", "kept")
    box.stop()
    return box


def failure(box, *args, **options):
    error = box.json(*args, status=1, **options)["error"]
    assert str(box.home) in error["message"] and error["next_action"]
    return error


# A full disk


async def test_a_disk_that_fills_up_keeps_all_that_was_acknowledged_and_nothing_else(box, pair):
    a, b = pair
    box.switch("disk", 1 << 20)
    stored = []
    with pytest.raises(CommsError) as caught:
        for _ in range(100):
            stored.append((await a.send("b", "." * 50_000)).id)
    assert stored and caught.value.code in ("STORE_FAILED", "OUTCOME_UNKNOWN")
    box.switch("disk", None)
    assert [message.id for message in await b.take()] == stored


@pytest.mark.parametrize("running", [False, True])
def test_commands_on_a_full_disk_say_so_and_work_again_once_there_is_room(saved, running):
    if running:
        saved.run("b", "status")
    saved.switch("disk", 0)
    for command in (("b", "inbox"), ("a", "send", "b", "refused")):
        error = failure(saved, *command)
        assert (error["code"], "disk space" in error["next_action"]) == ("STORE_FAILED", True)
    saved.switch("disk", None)
    saved.run("a", "send", "b", "later")
    assert saved.texts("b") == ["kept", "later"]


async def test_a_take_that_does_not_wait_fails_on_a_disk_too_full_to_claim_its_mail(box, join):
    a, _ = box.contacts()
    a.send("b", "." * 900_000)
    box.stop()
    box.switch("disk", 200_000)  # room for a hello, but not for rewriting that message
    b = await join("b")
    with pytest.raises(CommsError) as caught:
        await asyncio.wait_for(b.take(), 30)
    assert caught.value.code == "STORE_FAILED"


async def test_a_listener_sits_out_a_full_disk(box, pair):
    a, b = pair
    listening = asyncio.create_task(b.take(wait=None))
    await b.status()
    box.switch("disk", 0)
    with pytest.raises(CommsError) as caught:
        await a.send("b", "refused")
    assert caught.value.code == "STORE_FAILED"
    box.switch("disk", None)
    await a.send("b", "later")
    assert [message.text for message in await listening] == ["later"]


async def test_a_send_that_may_be_stored_is_never_reported_as_not_saved(box, pair, monkeypatch):
    a, b = pair
    monkeypatch.setattr(calls, "OUTAGE_SECONDS", 0.5)
    box.switch("after-commit")
    feed = a.link.calls.feed

    def fill_the_disk_after_the_next_hello(data):
        a.link.calls.feed = feed
        box.switch("disk", 0)
        feed(data)

    a.link.calls.feed = fill_the_disk_after_the_next_hello
    with pytest.raises(CommsError) as caught:  # so long that its repeat comes in a later turn
        raise (await a.ask("b", "." * 1_000_000)).error
    box.switch("disk", None)
    assert caught.value.code == "OUTCOME_UNKNOWN"
    # A listener, because the broker that met the full disk may still be leaving.
    assert [message.id for message in await b.take(wait=None)] == [caught.value.details["id"]]
    assert box.query("SELECT count(*) FROM messages") == [(1,)]


# A read-only home


@pytest.mark.parametrize("pattern", [".", "comms.db", "*"])
def test_a_read_only_home_says_so_and_works_again_once_it_is_writable(saved, pattern):
    paths = [saved.home] if pattern == "." else list(saved.home.glob(pattern))
    modes = {path: path.stat().st_mode for path in paths}
    before = saved.store.read_bytes()
    for path, mode in modes.items():
        path.chmod(mode & 0o500)
    error = failure(saved, "a", "send", "b", "refused", preexec_fn=obey_modes)
    assert error["code"] in ("HOME_UNUSABLE", "STORE_FAILED") and "writ" in error["next_action"]
    assert saved.store.read_bytes() == before
    for path, mode in modes.items():
        path.chmod(mode)
    saved.run("a", "send", "b", "later", preexec_fn=obey_modes)
    assert saved.texts("b") == ["kept", "later"]


# A damaged store


def smash_table(store, name):
    db = sqlite3.connect(store)
    ((page,),) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,))
    db.close()
    data = bytearray(store.read_bytes())
    data[(page - 1) * 4096 : page * 4096] = b"\xff" * 4096
    store.write_bytes(data)


def edit(store, script):
    db = sqlite3.connect(store)
    db.executescript(script)
    db.close()


DAMAGE = {
    "another kind of file": lambda store: store.write_text("Dear diary,\n" * 100),
    "another program's database": lambda store: (store.unlink(), edit(store, "CREATE TABLE t (a)")),
    "cut short": lambda store: store.write_bytes(store.read_bytes()[:10_000]),
    "a bad page of contacts": lambda store: smash_table(store, "contacts"),
    "a bad page of messages": lambda store: smash_table(store, "messages"),
    "a missing table": lambda store: edit(store, "DROP TABLE contacts"),
    "a missing session": lambda store: edit(store, "DELETE FROM sessions"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_is_named_and_left_as_it_is_and_a_backup_works(saved, damage):
    backup = saved.store.read_bytes()
    DAMAGE[damage](saved.store)
    damaged = saved.store.read_bytes()
    assert failure(saved, "a", "send", "b", "refused")["code"] == "STORE_DAMAGED"
    assert saved.store.read_bytes() == damaged
    saved.store.write_bytes(backup)
    assert saved.texts("b") == ["kept"]


def test_a_damaged_store_that_is_moved_away_gives_a_fresh_start(saved):
    DAMAGE["cut short"](saved.store)
    failure(saved, "a", "status")
    saved.store.rename(saved.root / "damaged.db")
    assert saved.json("a", "peers", "--known")["peers"] == []


def test_a_damaged_text_is_reported_as_damage_and_never_quoted(box):
    a, b = box.contacts()
    b.ok("revoke", peer="a")
    held = a.send("b", "Title\nwithheld words #")["id"]
    box.stop()
    box.store.write_bytes(box.store.read_bytes().replace(b"words #", b"words \xff"))
    error = failure(box, "b", "inspect", held)
    assert "withheld words" not in str(error) + (box.home / "broker.log").read_text()
    assert error["code"] == "STORE_DAMAGED"


def test_a_broker_whose_store_was_deleted_leaves(box):
    a, _ = box.contacts()
    broker = box.broker()
    for path in box.home.glob("comms.db*"):
        path.unlink()
    eventually(lambda: is_gone(broker), "the broker to leave")
    assert a.read() is None


@pytest.mark.parametrize("deleted", ["comms.db", "comms.db-wal", "comms.db*"])
def test_nothing_is_acknowledged_once_a_file_of_the_store_is_deleted(box, deleted):
    a, _ = box.contacts()
    for path in box.home.glob(deleted):
        path.unlink()
    a.begin("send", id=new_id(), to="b", text="lost")
    assert a.read() is None


async def test_deleting_only_the_wal_under_a_broker_loses_nothing(box, pair):
    a, b = pair
    await a.send("b", "before")
    (box.home / "comms.db-wal").unlink()
    await a.send("b", "after")
    box.crash()
    assert [message.text for message in await b.take()] == ["before", "after"]


@pytest.mark.parametrize("stray", ["uncertain", "uncertain/.DS_Store", "uncertain/m-\udcff+a/x"])
def test_stray_files_among_the_notes_of_uncertain_sends_are_ignored(box, stray):
    a = box.probe("a")
    (box.home / stray).parent.mkdir(parents=True, exist_ok=True)
    (box.home / stray).touch()
    assert a.ok("inspect", human=True)["progress"] == []
    a.ok("prune", older_than=0)
    assert (box.home / stray).exists()


def test_a_copy_of_the_home_made_after_a_kill_holds_everything(box):
    a, _ = box.contacts()
    a.send("b", "kept")
    box.crash()
    copy = shutil.copytree(box.home, box.root / "copy", ignore=shutil.ignore_patterns("*.sock"))
    assert box.texts("b", env={"COMMS_HOME": str(copy)}) == ["kept"]
