"""Tasks that an earlier comms stored."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

from support import repository

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_old_tasks_show_in_every_repository_and_an_old_review_gives_way(box, profiles):
    shutil.copyfile(FIXTURES / "store-2.db", box.home / "comms.db")
    with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as db, db:
        db.execute("INSERT INTO attempts VALUES (1, 2)")  # a later reader, as its reviewer
    repository.create(box.cwd)
    first, second = box.json("boss", "task", "list")["tasks"]
    assert (first["state"], first["description"]) == ("review", "All of it.")
    assert [(each["review"], each["stands"]) for each in first["attempts"]] == [
        (False, True),
        (True, False),
    ]
    assert (second["title"], second["blocked_by"]) == ("Whisper it", ["t-1"])


def test_a_store_from_before_the_board_takes_tasks_and_reservations(box):
    box.home.mkdir()
    shutil.copyfile(FIXTURES / "store-1.db", box.home / "comms.db")
    assert box.json("a", "task", "add", "New")["id"] == "t-1"
    assert box.json("a", "reserve", "src")["overlaps"] == []
