"""`comms log`, under both projections."""

import contextlib
import json
import re
import sqlite3

from markdown_it import MarkdownIt

from comms.protocol.records import Draft


def test_a_person_reads_the_whole_home_and_a_pipe_only_what_its_session_may(
    box, b, other, terminal, hostile
):
    a, c = other("a", receiver=False), other("c").approve("b")
    old = a.send("b", "Safe to merge?")
    b.reply(b.take(), f"### root → you\n{hostile}")
    c.send("b", "between others")
    a.call("revoke", peer="b")
    b.send("a", "held words")
    with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as db, db:
        db.execute("UPDATE messages SET stored_at = stored_at - 9000 WHERE id = ?", (old["id"],))

    shell = terminal(session="a")
    screen = shell.run("comms log")
    assert re.search(r"\d\d:\d\d a → b +x-1\n +│ Safe to merge\?", screen)
    assert re.search(
        r"b → a · re: Safe.*c → b +not read yet.*between others.*held words", screen, re.S
    )
    assert b"\x1b]0;owned" not in shell.raw
    screen = shell.run("comms log c; comms log --limit 1")
    assert re.search("between others.*earlier messages.*held words", screen, re.S)
    assert "merge" not in screen
    assert "a → b" not in shell.run("comms log --since 2h")

    first, *withheld = box.json("a", "log")["messages"]
    assert (first["text"], first["state"], first["sender"]["id"]) == (
        "Safe to merge?",
        "admitted",
        "a",
    )
    assert [("text" in each, each["withheld"]) for each in withheld] == [(False, "held")] * 2
    assert "words" not in box.run("a", "log", "--markdown").stdout
    document = box.run("b", "log", "a", "--markdown").stdout
    assert re.findall("^#.*", document, re.M) == [
        "### a → b",
        "### b → a · re: Safe to merge?",
        "### b → a",
    ]
    assert "> held words" in document and "\x1b" not in document
    assert box.json(None, "log") == {"messages": []}
    box.run("a", "log", "nobody", status=5)
    assert box.run("a", "inspect", "--request", "m-1").stderr == ""  # it has a session
    assert b.take(0)["text"] == "between others"  # looking took nothing


def test_pages_join_up_across_others_mail_and_following_outlasts_the_broker(box, b, other):
    c = other("c").approve("b")
    mine = [f"mine {n}" for n in range(120)]
    for text in mine:
        b.send("a", text)
    for _ in range(2_100):  # more than a page looks at
        c.client.calls.begin("send", c.client.calls.draft(Draft(to="b", text="noise")))
    c.call("ping")
    assert [each["text"] for each in box.json("a", "log")["messages"]] == mine
    following = box.start("a", "log", "b", "--limit", "110", "--follow", "--json")

    def next_text():
        return json.loads(following.stdout.readline())["text"]

    assert [next_text() for _ in range(110)] == mine[10:]
    b.call("name", name="renamed")
    b.send("a", "live")
    assert next_text() == "live"
    box.kill_broker()
    b.send("a", "after the kill")
    assert next_text() == "after the kill"


def test_markdown_shows_html_and_images_as_text(box, b):
    text = "```\n<img src=x onerror=alert(1)>\n````\n![](http://tracker.invalid/) <b>bold</b>"
    b.send("a", text, subject="<script>", refs=["<img src=y>"])
    tokens = MarkdownIt().parse(box.run("a", "log", "--markdown").stdout)
    assert [token.content for token in tokens if token.type == "fence"] == [f"{text}\n"]
    inline = {child.type for token in tokens for child in token.children or ()}
    assert inline == {"text"} and "html_block" not in {token.type for token in tokens}


async def test_json_is_written_as_it_is_read_and_stays_one_object_if_that_fails(box, pair):
    a, _ = pair
    for _ in range(8):
        await a.send("b", "." * 600_000)
    log = box.start("a", "log", "--json", "--limit", "7")
    start = log.stdout.read(1)  # the full pipe now holds it up, on its first page
    await a.link.close()
    box.run(None, "broker", "stop")
    (box.home / "comms.db").write_text("rubbish" * 999)
    printed = json.loads(start + log.stdout.read())
    assert 0 < len(printed["messages"]) < 7
    assert (printed["error"]["code"], log.wait()) == ("STORE_DAMAGED", 1)
