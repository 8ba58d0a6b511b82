"""backup and restore, with a broker running and sessions connected."""

import contextlib
import io
import json
import re
import shutil
import signal
import sqlite3
import tarfile

import pytest

from comms.system.home import Home
from comms.upkeep import archive, restore
from support.clients import refused
from support.restoring import install

KILLED = """
import os, pathlib, sys
from comms.system.home import Home
from comms.upkeep import restore

left, rename = int(sys.argv[1]), pathlib.Path.rename

def rename_or_die(source, destination):
    global left
    if not left:
        os.kill(os.getpid(), 9)
    left -= 1
    rename(source, destination)

pathlib.Path.rename = rename_or_die
with restore.staged(Home(), pathlib.Path("saved.tgz")) as staged:
    restore.install(Home(), staged, restore.foresee(Home(), staged))
"""


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def restored(shell, source):
    shell.start(f"comms restore {source}")
    shell.wait("Restore? [y/N]")
    shell.press("y")
    assert shell.prompt() == 0, shell.text
    return shell.text


def lose_store(box):
    box.run(None, "broker", "stop")
    for path in box.home.glob("comms.db*"):
        path.unlink()


def inbox(box, session):
    return [(m["text"], m["redelivered"]) for m in box.json(session, "inbox")["messages"]]


def test_a_backup_is_private_names_what_it_leaves_out_and_is_refused_to_an_agent(box, b):
    b.send("a", "before")
    put(box.home, {"config.toml": "loop_limit = 7\n", "workers/w-1/notes": "old"})
    put(box.home, {"net/key": "secret", "net/server/data/queue": "old", "net/link.log": "old"})
    (box.home / "workers/w-1/link").symlink_to(box.cwd)
    made = box.run("a", "backup", "saved.tgz")
    assert "1 message, 2 sessions and 3 more files" in made.stdout
    assert "secret key" in made.stderr and "workers/w-1/link" in made.stderr
    assert (box.cwd / "saved.tgz").stat().st_mode & 0o777 == 0o600

    refusal = box.json(None, "backup", "agent.tgz", env={"COMMS_AGENT": "a"}, status=3)
    assert refusal["error"]["code"] == "HUMAN_REQUIRED"
    assert not (box.cwd / "agent.tgz").exists()


def test_a_restore_brings_back_what_was_lost_and_keeps_all_that_came_later(box, b, terminal):
    b.send("a", "an aardvark")
    put(box.home, {"config.toml": "loop_limit = 7\n"})
    put(box.home, {"workers/w-1/notes": "old", "workers/w-2/notes": "old"})
    box.run("a", "task", "add", "Tidy up")
    box.run("a", "backup", "saved.tgz")
    assert inbox(box, "a") == [("an aardvark", False)]
    box.run("a", "prune", "--all")
    b.send("a", "after")
    b.call("revoke", peer="a")
    b.call("pause")
    box.run("a", "task", "cancel", "t-1")
    put(box.home, {"config.toml": "loop_limit = 9\n", "workers/w-1/notes": "new"})
    shutil.rmtree(box.home / "workers/w-2")

    assert box.json("a", "restore", "saved.tgz", status=3)["error"]["code"] == "HUMAN_REQUIRED"
    shell = terminal(columns=200)
    shell.start("comms restore saved.tgz")
    shell.wait(re.compile(r"back 1 pruned message.*Restore\? \[y/N\]", re.S))
    shell.press("enter")
    assert shell.prompt() == 3 and not (box.home / "workers/w-2").exists()

    undo = re.search(r"comms restore (/\S+)", restored(shell, "saved.tgz"))[1]
    assert not b.listed("a")["approved"]  # its connection came back by itself
    assert b.call("status")["session"]["paused"]
    assert inbox(box, "a") == [("after", False)]
    assert "cancelled" in box.run("a", "task", "show", "t-1").stdout
    (found,) = box.json("a", "inspect", "--search", "aardvark")["messages"]
    assert found["state"] == "admitted"
    files = ("config.toml", "workers/w-1/notes", "workers/w-2/notes")
    assert [(box.home / name).read_text() for name in files] == ["loop_limit = 9\n", "new", "old"]

    (box.home / "config.toml").unlink()
    shell.start("comms restore saved.tgz")
    shell.wait(re.compile(r"changes loop_limit.*Restore\? \[y/N\]", re.S))
    shell.press("enter")
    shell.prompt()
    restored(shell, undo)
    assert inbox(box, "a") == []
    assert not (box.home / "restoring").exists()


def test_with_the_store_gone_the_card_names_the_contacts_and_mail_comes_marked(box, b, terminal):
    b.send("a", "before")
    b.call("grant", seconds=600, scope="team", human=True)
    put(box.home, {"net/key": "secret", "net/server/data/queue": "old", "config.toml": ""})
    box.run("a", "backup", "saved.tgz")
    put(box.home, {"net/key": "", "net/server/data/queue": "new", "config.toml": "loop_limit = 9"})
    lose_store(box)
    shown = restored(terminal(columns=200), "saved.tgz")
    assert "even if revoked since the backup: a ↔ b." in shown
    assert "Your config.toml, which differs in loop_limit" in shown
    assert (box.home / "config.toml").read_text() == "loop_limit = 9"
    assert inbox(box, "a") == [("before", True)]
    assert b.call("requests", human=True)["grants"] == []
    assert (box.home / "net/key").read_text() == "secret"
    assert (box.home / "net/key").stat().st_mode & 0o777 == 0o600
    assert (box.home / "net/server/data/queue").read_text() == "new"


def test_a_damaged_store_still_hands_on_what_was_read_revoked_and_paused(box, b):
    b.send("a", "read")
    box.run("a", "send", "b", "held")
    box.run("a", "backup", "saved.tgz")
    box.run("a", "inbox")
    b.call("revoke", peer="a")
    b.call("pause")
    box.run(None, "broker", "stop")
    with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as db:
        db.execute("DROP TABLE grants")
    assert not install(Home(), box.cwd / "saved.tgz").merged.store_stays
    assert inbox(box, "a") == []
    assert not b.listed("a")["approved"]
    session = b.call("status")["session"]
    assert (session["paused"], session["held"]) == (True, 1)


def test_a_newer_backup_replaces_a_home_that_was_restored_from_an_older_one(box, b):
    second = Home(box.root / "second")
    box.run("a", "backup", "monday.tgz")
    install(second, box.cwd / "monday.tgz")
    b.call("revoke", peer="a")
    box.run("a", "backup", "tuesday.tgz")
    assert install(second, box.cwd / "tuesday.tgz").merged.contacts == []
    sent = box.json("a", "send", "b", "hi", env={"COMMS_HOME": second.path}, status=3)
    assert sent["state"] == "held"


@pytest.mark.parametrize("renames", [0, 1, 2, 3])
def test_a_restore_that_is_killed_says_so_and_a_second_one_finishes(box, b, renames):
    put(box.home, {"config.toml": "loop_limit = 7\n"})
    box.run("a", "backup", "saved.tgz")
    b.call("revoke", peer="a")
    put(box.home, {"config.toml": "[damaged"})
    assert box.spawn(box.python, "-P", "-c", KILLED, str(renames)).wait() == -signal.SIGKILL
    for command in (["status"], ["backup", "other.tgz"]):
        error = box.json("a", *command, status=1)["error"]
        assert "is unfinished" in error["message"] and "comms restore" in error["next_action"]
    assert install(Home(), box.cwd / "saved.tgz").merged.store_stays
    assert not b.listed("a")["approved"]
    assert (box.home / "config.toml").read_text() == "loop_limit = 7\n"


def test_a_log_that_is_followed_goes_on_after_a_restore(box, b):
    b.send("a", "kept")
    box.run("a", "backup", "saved.tgz")
    b.send("a", "undone"), b.send("a", "undone too")
    following = box.start("a", "log", "--follow", "--json")
    for text in ("kept", "undone", "undone too"):
        assert json.loads(following.stdout.readline())["text"] == text
    with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as db, db:
        db.execute("UPDATE origin SET id = 'another store'")
    assert install(Home(), box.cwd / "saved.tgz").merged.left == 2
    b.send("a", "new")
    assert json.loads(following.stdout.readline())["text"] == "new"


def test_a_damaged_home_is_restored_and_a_backup_that_cannot_be_used_changes_nothing(box):
    home, good = Home(), box.cwd / "good"
    box.run("a", "name", "kept")
    box.run("a", "broker", "stop")
    archive.write(home, good)
    for name, damage in (("bad", "DROP TABLE turns"), ("new", "PRAGMA user_version = 999")):
        with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as db:
            db.executescript(f"UPDATE origin SET id = 'another store'; {damage}")
        archive.write(home, box.cwd / name)
    (box.home / "comms.db").write_text("rubbish" * 999)
    put(box.root, {"elsewhere/file": "not ours"})
    (box.home / "workers").symlink_to(box.root / "elsewhere")

    install(home, good)
    (kept,) = (box.home / "replaced").iterdir()
    assert (kept / "comms.db").read_text().startswith("rubbish") and (kept / "workers").is_symlink()
    for name, code in (("bad", "STORE_DAMAGED"), ("new", "STORE_TOO_NEW")):
        with refused(code, "nothing changed"):
            install(home, box.cwd / name)
        assert box.json("a", "status")["session"]["name"] == "kept"
    assert (box.root / "elsewhere/file").read_text() == "not ours"

    with refused("BAD_INPUT", "is not a comms backup"):
        archive.write(home, box.root / "elsewhere/file")
    with refused("BAD_INPUT", "No such file"):
        archive.write(home, box.cwd / "missing/backup")
    archive.write(home, good)  # an earlier backup may be replaced
    with restore.staged(home, good), refused("BROKER_BUSY", "Another restore"):
        install(home, good)
    whole = good.read_bytes()
    for damaged in (whole[:-9], whole[:-6] + b"\0\0" + whole[-4:], b"", b"text"):
        good.write_bytes(damaged)
        with refused("BAD_INPUT", "not a whole comms backup"):
            install(home, good)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../escaped", tarfile.REGTYPE),
        ("workers/../../escaped", tarfile.REGTYPE),
        ("ABSOLUTE", tarfile.REGTYPE),
        ("plugins/hook.py", tarfile.REGTYPE),
        ("workers", tarfile.SYMTYPE),
        ("workers/hard", tarfile.LNKTYPE),
        ("workers/pipe", tarfile.FIFOTYPE),
    ],
)
def test_an_archive_with_a_link_or_a_foreign_path_is_refused(tmp_path, name, kind):
    member = tarfile.TarInfo(name.replace("ABSOLUTE", str(tmp_path / "escaped")))
    member.type, member.linkname = kind, str(tmp_path)
    with tarfile.open(tmp_path / "backup", "w:gz") as packed:
        packed.addfile(member, io.BytesIO())
    (tmp_path / "into").mkdir()
    with refused("BAD_INPUT", member.name[:40]):
        archive.unpack(tmp_path / "backup", tmp_path / "into")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["backup", "into"]
