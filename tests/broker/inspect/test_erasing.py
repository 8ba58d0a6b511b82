"""Pruned words stay in no file of the home."""

import asyncio
import contextlib
import sqlite3

from comms.system.home import Home
from support.clients import refused
from support.restoring import install


def holders(home, word):
    files = [path for path in home.rglob("*") if path.is_file()]
    return [path.name for path in files if word in path.read_bytes()]


def size(home):
    return sum(path.stat().st_size for path in home.glob("comms.db*"))


async def test_subjects_texts_refs_and_indexed_words_go_and_the_space_returns(box, pair):
    a, b = pair
    for turn in range(8):  # each turn makes another segment of the search index
        text = f"{turn}zebra " * 2000
        sends = (a.send("b", text, subject="Zebra crossing", refs=["zebra.py"]) for _ in range(40))
        await asyncio.gather(*sends)
        await b.admit(message.id for message in await b.take())
        await a.inspect()
    await a.send("b", "An okapi waits")
    assert size(box.home) > 4_000_000

    assert box.json("a", "prune", "--all") == {"pruned": 320}
    assert holders(box.home, b"ebra") == []
    assert size(box.home) < 500_000
    assert len((await b.inspect(search="okapi")).messages) == 1


async def test_a_first_message_that_was_held_and_withdrawn_leaves_no_words_on_a_card(box, join):
    a, _ = await join("a"), await join("b")
    (box.home / "config.toml").write_text('inbound = "ask"\n')
    await a.cancel((await a.send("b", "Zebra")).id)
    assert box.json("a", "prune", "--all") == {"pruned": 1}
    assert holders(box.home, b"ebra") == []


async def test_a_reader_in_the_way_is_reported_and_a_second_prune_erases(box, pair):
    a, b = pair
    await a.send("b", "Zebra")
    await b.admit(message.id for message in await b.take())
    with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM messages")
        with refused("STORE_FAILED", "not yet erased"):
            await a.link.call("prune", older_than=0)
    box.run("a", "prune")
    assert holders(box.home, b"ebra") == []


async def test_a_workers_mail_and_files_go_together_and_a_restore_brings_both_back(box, join):
    a = await join("a")
    (box.home / "config.toml").write_text('[profiles.cat]\ncommand = ["cat"]\n')
    spawned = await a.workers.spawn("cat", "Zebra", wait=True)
    for title in ("Accepted", "In review"):
        task = await a.tasks.add(title)
        worker = await a.tasks.run(task.id, "cat", wait=True)
        await a.workers.followup(worker, f"Okapi of {task.id}", wait=True)
    await a.tasks.accept("t-1")
    await a.admit(message.id for message in await a.take())
    box.run("a", "backup", "saved.tgz")

    foreseen = box.json("a", "prune", "--all", "--dry-run")["pruned"]
    assert box.json("a", "prune", "--all")["pruned"] == foreseen
    assert holders(box.home, b"ebra") == holders(box.home, b"kapi of t-1") == []
    assert len((await a.inspect(search="okapi")).messages) == 2
    assert (await a.tasks.get("t-1")).state == "accepted"

    await asyncio.to_thread(install, Home(), box.cwd / "saved.tgz")
    assert (await a.workers.get(spawned.id)).result == "Zebra"


def test_what_a_restore_replaced_is_named_and_left(box):
    kept = box.home / "replaced/2030-01-01"
    kept.mkdir(parents=True)
    assert "replaced/2030-01-01" in box.run("a", "prune").stderr
    assert box.json("a", "prune")["copies"] == [str(kept)]
    assert kept.is_dir()
