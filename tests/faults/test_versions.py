"""Two versions of comms on one home, and the stores that earlier versions wrote."""

import asyncio
import hashlib
import json
import shutil
import time
from pathlib import Path

import pytest

from comms.broker.store.schema import MIGRATIONS
from comms.system.home import Home
from support.restoring import install

from .rig import HERE, eventually, is_gone, new_id

FIXTURES = sorted((HERE.parent / "fixtures").glob("store-*.db"))


@pytest.fixture
def newer(box):
    return box.python_with((HERE / "newer.py").read_text())


def test_a_newer_client_replaces_the_broker_and_loses_nothing(box, newer):
    a, _ = box.contacts()
    a.send("b", "before")
    old = box.broker()
    box.run("a", "send", "b", "after", python=newer)
    eventually(lambda: is_gone(old), "the old broker to leave")
    assert box.query("PRAGMA user_version") == [(len(MIGRATIONS) + 1,)]
    assert box.texts("b", python=newer) == ["before", "after"]


async def test_an_ask_and_its_listener_go_on_through_an_upgrade(box, newer, pair):
    a, b = pair
    asking = asyncio.create_task(a.ask("b", "Ready?"))
    (request,) = await b.take(wait=None)
    await asyncio.to_thread(box.run, None, "peers", python=newer)
    await b.reply(request.respond_to, "Yes.")
    assert (await asking).reply.text == "Yes."
    assert await b.take() == await a.take() == []


def test_an_older_client_works_with_a_newer_broker_and_leaves_it_running(box, newer):
    pid = box.json("a", "status", python=newer)["broker"]["pid"]
    a, _ = box.contacts()
    assert "from_the_future" in a.welcome
    box.run("a", "send", "b", "hello")
    assert box.texts("b") == ["hello"]
    assert box.json("a", "status")["broker"]["pid"] == pid


def test_a_newer_client_can_stop_an_older_broker(box, newer):
    old = box.broker()
    assert box.json(None, "broker", "stop", python=newer) == {"stopped": True, "pid": old.pid}


def test_a_client_of_another_protocol_is_refused_and_the_broker_stays(box, wire):
    a = box.probe("a")
    assert wire().hello("b", protocol=2, revision=9)["error"]["code"] == "PROTOCOL"
    a.ok("ping")


@pytest.mark.parametrize("end", ["stop", "crash"])
def test_a_newer_store_is_refused_and_untouched(box, newer, end):
    box.run("a", "status", python=newer)
    box.contacts()[0].send("b", "kept")
    getattr(box, end)()

    def contents():
        files = (box.store, box.home / "comms.db-wal")
        return [path.read_bytes() if path.exists() else b"" for path in files]

    before = contents()
    error = box.json("a", "send", "b", "refused", status=1)["error"]
    assert (error["code"], "Upgrade" in error["next_action"]) == ("STORE_TOO_NEW", True)
    eventually(lambda: not box.brokers(), "the broker to leave")
    assert contents() == before
    assert box.texts("b", python=newer) == ["kept"]


@pytest.fixture(params=FIXTURES, ids=lambda path: path.stem)
def sent(box, request):
    """An earlier version's store, an hour after it was written. Gives what was sent to it."""
    box.home.mkdir()
    shutil.copyfile(request.param, box.store)
    facts = json.loads(request.param.with_suffix(".json").read_text())
    box.switch("clock", facts["written_at"] + 3600 - time.time())
    return {**facts, "format": int(request.param.stem.removeprefix("store-"))}


def test_an_earlier_store_is_migrated_and_opens_whole(box, sent):
    a, b, paused = box.probe("a"), box.probe("b"), box.probe("paused")

    def ids(probe):
        return [message["id"] for message in probe.drain()]

    assert a.welcome["status"]["session"]["name"] == "planner"
    states = {"admitted": "admitted", "cancelled": "cancelled", "held": "held", "waiting": "stored"}
    for label, state in states.items():
        (entry,) = b.ok("inspect", id=sent[label]["id"], human=True)["messages"]
        message = entry["message"]
        assert (entry["state"], message["text"]) == (state, sent[label]["text"])
        assert message["refs"] == sent[label].get("refs", [])
    assert [entry["id"] for entry in a.ok("inspect", search="aardvark")["messages"]] == [
        sent["admitted"]["id"]
    ]

    # IDs still mean what they did, so repeating them stores nothing.
    assert [a.ok("send", **sent[x])["state"] for x in ("pruned", "admitted")] == ["admitted"] * 2
    assert [(m["id"], m["redelivered"]) for m in b.drain()] == [
        (sent["offered"]["id"], True),
        (sent["waiting"]["id"], False),
    ]
    assert ids(a) == [sent["reply"]["id"]]

    # Before format 4, pruning left the subject.
    subject = "Long ago" if sent["format"] < 4 else "Again."
    for label in ("admitted", "pruned"):
        b.ok("send", id=new_id(), respond_to=sent[f"{label} handle"], text="Again.")
    assert [(m["reply_to"], m["subject"], m["context_lost"]) for m in a.drain()] == [
        (sent["admitted"]["id"], "Merge", False),
        (sent["pruned"]["id"], subject, True),
    ]

    assert box.probe("spammer").send("b", "More")["state"] == "held"
    b.approve("spammer")
    assert ids(b)[0] == sent["held"]["id"]
    assert ids(paused) == []
    paused.ok("resume", human=True)
    assert ids(paused) == [sent["paused"]["id"]]

    assert ids(box.probe("g2", scope="team")) == [sent["granted"]["id"]]
    assert box.probe("g3", scope="team").send("g1", "The grant stands")["state"] == "stored"
    (card,) = [card for card in a.ok("requests", human=True)["requests"] if card["peer"]]
    assert (card["id"], card["preview"]) == (sent["request"], "May I?")
    a.ok("decide", request=card["id"], answer="yes", human=True)
    assert box.probe("stranger").send("b", "Thanks")["state"] == "stored"

    box.stop()
    assert box.query("PRAGMA user_version") == [(len(MIGRATIONS),)]
    assert box.query("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("sent", FIXTURES[1:], ids=lambda path: path.stem, indirect=True)
def test_earlier_workers_and_tasks_open_whole_and_go_on(box, sent):
    team = sent["team"]
    for name, text in {"config.toml": team["config"], **team["files"]}.items():
        (box.home / name).parent.mkdir(parents=True, exist_ok=True)
        (box.home / name).write_text(text)
    boss = box.probe("boss", cwd="/")

    def comms(*args):
        return box.run("boss", *args, cwd="/").stdout

    assert [
        (w["profile"], w["generation"], w["outcome"]) for w in boss.ok("workers")["workers"]
    ] == [
        ("upper", 1, "completed"),
        ("upper", 2, "completed"),
        ("no", 1, "failed"),
    ]
    first = boss.ok("worker", worker="crier", generation=1)
    assert first["result"] == Path(first["result_file"]).read_text() == "FIRST WORDS"
    assert "SECOND WORDS" in comms("workers", "crier", "--transcript")
    assert comms("followup", "crier", "third words", "--wait").strip() == "THIRD WORDS"

    shout, whisper = (boss.ok("task", task=task) for task in ("t-1", "t-2"))
    assert (shout["state"], shout["description"]) == ("review", "All of it.")
    assert (whisper["state"], whisper["blocked_by"]) == ("blocked", ["t-1"])
    (attempt,) = shout["attempts"]
    assert boss.ok("worker", worker=attempt["worker"]["id"])["result"].startswith("SHOUT IT")
    comms("task", "accept", "t-1")
    assert boss.ok("task", task="t-2")["state"] == "open"

    cards = {card["id"]: card for card in boss.ok("requests", human=True)["requests"]}
    assert cards[team["spawn request"]]["preview"] == "undecided"
    boss.ok("decide", request=team["spawn request"], answer="yes", human=True)


def test_a_backup_from_before_an_upgrade_is_known_as_this_stores_own(box, sent):
    box.run(None, "backup", "saved.tgz")
    read = box.probe("b").drain()
    assert read and install(Home(), box.cwd / "saved.tgz").merged.store_stays
    assert box.texts("b") == []


def test_a_released_migration_is_frozen():
    sums = [hashlib.sha256(script.encode()).hexdigest()[:16] for script in MIGRATIONS[:4]]
    assert sums == ["5b3e11b31b607b98", "7d275f869eca25ce", "2dbb0270a8db0967", "dc7f355560e31bbf"]


def test_a_migrated_store_has_the_same_tables_as_a_new_one(box, sent):
    """This fails when a released migration is edited instead of a new one being added."""

    def tables():
        box.run("a", "status")
        box.stop()
        return box.query("SELECT name, sql FROM sqlite_master ORDER BY name")

    migrated = tables()
    box.store.unlink()
    assert migrated == tables()


def test_a_migration_that_runs_out_of_disk_leaves_the_store_as_it_was(box, sent):
    before = box.store.read_bytes()
    box.switch("disk", 0)
    assert box.json("a", "status", status=1)["error"]["code"] == "STORE_FAILED"
    assert box.store.read_bytes() == before
    box.switch("disk", None)
    assert box.texts("a") == [sent["reply"]["text"]]
