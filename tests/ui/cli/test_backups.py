"""backup and restore, with a broker running and sessions connected."""

import contextlib
import io
import json
import re
import sqlite3
import tarfile

import pytest

from comms.system.home import Home
from comms.upkeep import archive, restore
from support.clients import refused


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


def test_a_restore_needs_a_person_warns_of_revokes_and_can_be_undone(box, b, terminal):
    b.send("a", "before")
    put(box.home, {"config.toml": "loop_limit = 7\n", "workers/w-1/notes": "old"})
    put(box.home, {"net/key": "secret", "net/server/data/queue": "old", "net/link.log": "old"})
    put(box.root, {"outside/file": "not ours"})
    (box.home / "workers/w-1/link").symlink_to(box.root / "outside")
    made = box.run("a", "backup", "saved.tgz")
    assert "1 message, 2 sessions and 3 more files" in made.stdout
    assert "secret key" in made.stderr and "workers/w-1/link" in made.stderr
    assert (box.cwd / "saved.tgz").stat().st_mode & 0o777 == 0o600

    b.send("a", "after")
    b.call("revoke", peer="a")
    put(box.home, {"config.toml": "", "workers/w-1/notes": "new", "net/server/data/queue": "new"})
    assert box.json("a", "restore", "saved.tgz", status=3)["error"]["code"] == "HUMAN_REQUIRED"
    shell = terminal(columns=200)
    shell.start("comms restore saved.tgz")
    shell.wait(re.compile(r"Revokes made since then are undone.*Restore\? \[y/N\]", re.S))
    shell.press("enter")
    assert shell.prompt() == 3 and not b.listed("a")["approved"]

    undo = re.search(r"comms restore (\S+)", restored(shell, "saved.tgz"))[1]
    assert b.listed("a")["approved"]  # its connection came back by itself
    assert [entry["message"]["text"] for entry in b.look(waiting=True)["messages"]] == ["before"]
    files = ("config.toml", "workers/w-1/notes", "net/key", "net/server/data/queue")
    assert [(box.home / name).read_text() for name in files] == [
        *("loop_limit = 7\n", "old", "secret"),
        "new",
    ]
    assert (box.home / "net/key").stat().st_mode & 0o777 == 0o600
    assert (box.root / "outside/file").read_text() == "not ours"

    restored(shell, undo)
    assert not b.listed("a")["approved"] and len(b.look(waiting=True)["messages"]) == 2
    assert (box.home / "workers/w-1/notes").read_text() == "new"
    assert not list(box.home.glob("restoring-*"))


def test_a_log_that_is_followed_goes_on_after_a_restore(box, b, terminal):
    b.send("a", "kept")
    box.run("a", "backup", "saved.tgz")
    b.send("a", "undone"), b.send("a", "undone too")
    following = box.start("a", "log", "--follow", "--json")
    for text in ("kept", "undone", "undone too"):
        assert json.loads(following.stdout.readline())["text"] == text
    restored(terminal(columns=200), "saved.tgz")
    b.send("a", "new")
    assert json.loads(following.stdout.readline())["text"] == "new"


def test_a_damaged_home_is_restored_and_a_store_that_is_too_new_changes_nothing(box):
    home, good, new = Home(), box.cwd / "good", box.cwd / "new"
    box.run("a", "name", "kept")
    box.run("a", "broker", "stop")
    archive.write(home, good)
    with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as db:
        db.execute("PRAGMA user_version = 999")
    archive.write(home, new)
    (box.home / "comms.db").write_text("rubbish" * 999)
    put(box.root, {"elsewhere/file": "not ours"})
    (box.home / "workers").symlink_to(box.root / "elsewhere")

    restore.check_no_worker_runs(home)
    with restore.staged(home, good) as (files, _):
        kept = restore.install(home, files)
    assert (kept / "comms.db").read_text().startswith("rubbish") and (kept / "workers").is_symlink()
    with restore.staged(home, new) as (files, _), refused("STORE_TOO_NEW", "nothing changed"):
        restore.install(home, files)
    assert box.json("a", "status")["session"]["name"] == "kept"
    assert (box.root / "elsewhere/file").read_text() == "not ours"

    with refused("BAD_INPUT", "is not a comms backup"):
        archive.write(home, box.root / "elsewhere/file")
    with refused("BAD_INPUT", "No such file"):
        archive.write(home, box.cwd / "missing/backup")
    archive.write(home, good)  # an earlier backup may be replaced
    whole = good.read_bytes()
    for damaged in (whole[:-9], whole[:-6] + b"\0\0" + whole[-4:], b"", b"text"):
        good.write_bytes(damaged)
        with refused("BAD_INPUT", "not a whole comms backup"), restore.staged(home, good):
            pass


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
