"""`comms inspect` at a terminal."""

import contextlib
import re
import sqlite3


def store(box):
    """Everything that the broker keeps about mail and consent."""
    with contextlib.closing(sqlite3.connect(f"file:{box.home}/comms.db?mode=ro", uri=True)) as db:
        tables = "messages", "contacts", "requests"
        return [db.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


def test_walking_through_every_view_changes_nothing(box, terminal, b):
    b.ask("a", "Safe to merge?\nThe queue changed.", refs=["src/queue.py"])
    box.run("stranger", "send", "a", "hello", status=3)
    before = store(box)
    screen = terminal("inspect", session="a")
    screen.wait(re.compile(r"1 message waiting.*Waiting\n▌ b → a  stored.*Exchanges", re.S))
    screen.press("enter")
    screen.wait(
        re.compile(r"ref src/queue.py.*stored .* by broker.*comms reply h-.*no_reply", re.S)
    )
    screen.press("e")
    screen.wait("› x-1")
    screen.press("/", 'queue" OR (*', "enter")
    screen.wait("Nothing matches.")
    screen.press("escape")
    screen.wait_gone("Nothing matches.")
    screen.press("/", "quex", "\x7f", "enter")
    screen.wait(re.compile(r"› que .*▌ b → a", re.S))
    screen.press("q")
    assert screen.exit_status() == 0
    assert screen.text == ""
    assert store(box) == before


def test_it_is_pushed_to_and_the_selection_stays_on_its_exchange(terminal, b, other):
    sender = other("a", receiver=False)
    sender.send("b", "older")
    sender.send("b", "chosen")
    screen = terminal("inspect", "--peer", "b", session="a")
    screen.wait(re.compile("▌ +chosen"))
    sender.send("b", "newest")
    screen.wait(re.compile("newest.*▌ +chosen", re.S))
    screen.press("enter")
    screen.wait("│ chosen")
    screen.wait("├ stored")
    b.take(), b.take()
    screen.wait("├ admitted")


def test_long_lists_and_long_texts_are_paged_and_scrolled(terminal, b):
    for n in range(25):
        b.send("a", f"note {n}")
    long = b.send("a", "\n".join(f"line {n}" for n in range(500)))
    screen = terminal("inspect", "--search", "note", session="a", rows=12, columns=40)
    screen.wait("note 24")
    screen.press("end")
    screen.wait("▌ More…")
    screen.press("enter")
    screen.wait(re.compile("▌ +note 4"))

    screen = terminal("inspect", long["id"], session="a", rows=12)
    screen.wait("│ line 7")
    screen.press("pagedown")
    screen.wait("│ line 16")
    screen.press("end")
    screen.wait("│ line 499")
    screen.resize(40, 20)
    screen.wait(re.compile(r"^─{40}\n", re.M))


def test_a_bad_id_is_a_notice_and_not_a_screen(terminal, b):
    shell = terminal(session="a")
    assert "MALFORMED_ID" in shell.run("comms inspect 'no id'", status=2)
    assert "NOT_FOUND" in shell.run("comms inspect m-0", status=2)
    assert "Exchanges" in shell.run("TERM=dumb comms inspect")
    assert b"\x1b[?1049h" not in shell.raw
