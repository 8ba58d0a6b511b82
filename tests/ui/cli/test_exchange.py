"""Plain shells in real terminals, with no set-up and no variables."""

import json
import re


def test_two_shells_find_each_other_approve_ask_and_reply(terminal):
    a, b = terminal(), terminal()
    assert "comms join reviewer" in a.run("comms peers")
    assert "This session is reviewer" in b.run("comms name reviewer")
    assert re.search(
        r"You are shell-project .*\n◐ reviewer +away +needs approval", a.run("comms peers")
    )

    a.start('comms ask reviewer "Safe to merge?"')
    a.wait("[y/N]")
    a.press("y")
    a.wait("reviewer is not listening. In its terminal, run: comms inbox")
    a.wait(re.compile(r"\d+s/60s Waiting for reviewer \(not read yet\)"))
    assert "1 message waiting: comms inbox" in b.run("comms peers")
    assert "1 message waiting: comms inbox" in b.run("comms send nobody hi", status=5)

    handle = re.search(r"comms reply (h-\w+)", b.run("comms inbox"))[1]
    assert re.search(r"╭ shell-project → reviewer +just now\n│ Safe", b.text)
    a.wait("Waiting for reviewer (read)")
    assert "[y/N]" not in b.run(f'comms reply {handle} "Ship it"')
    assert "not listening" not in b.text
    assert a.prompt() == 0
    assert "│ Ship it" in a.text and "Waiting for" not in a.text

    b.run(f'comms reply {handle} "One more thing"')
    assert "│ One more thing" in a.run("comms inbox")
    assert "No new messages." in a.run("comms inbox")


def test_a_terminal_is_one_session_until_it_closes(terminal, other):
    shell, watcher = terminal(), other("watcher")
    shell.run("comms name first")
    me = json.loads(
        shell.run("(cd /; bash -c 'comms peers --json') | cat").split("\n[0]")[0].replace("\n", "")
    )
    assert me["self"]["name"] == "first"
    assert "chosen (chosen)" in shell.run("comms --session chosen status")
    shell.enter("exit")
    watcher.sees(me["self"]["id"], "offline")
    assert "has since closed" in terminal().run("comms send first hi", status=5)


def test_ctrl_c_stops_waiting_and_the_late_reply_arrives_once(terminal, b):
    a = terminal(session="a")
    a.start("comms ask b slow")
    question = b.take()
    a.wait("Waiting for b")
    a.press("c-c")
    assert a.prompt() == 130
    assert "A late reply still arrives" in a.text
    b.reply(question, "late answer")
    assert a.run("comms inbox").count("late answer") == 1
    assert "late answer" not in a.run("comms inbox")


def test_a_peers_text_name_subject_and_refs_stay_text(terminal, other, hostile):
    a = terminal(session="a")
    a.run("comms name me")
    sender = other("b", hostile).approve("a")
    sent = sender.send("a", hostile, subject=hostile, refs=[hostile])
    for command in ("peers", "inspect --plain", f"inspect --plain {sent['id']}", "inbox"):
        a.start(f"comms {command}")
        start = a.raw.rindex(b"\x1b[2J\x1b[H") + 7
        assert a.prompt() == 0
        drawn = re.sub(r"\x1b\[([\d;]*m|\?2004[hl])|\r\n", "", a.raw[start:].decode())
        assert not re.search("[\x00-\x1f\x7f-\x9f\u202e\u2028]", drawn), drawn
    assert not a.screen.title
    assert r"│ one\x1b]0;owned\x07" in a.text
    assert [line[0] for line in a.text.splitlines() if line[0] in "╭╰"] == ["╭", "╰"]


def test_colour_is_for_terminals_without_no_color(terminal, b):
    a = terminal(session="a")
    b.send("a", "hello")
    a.run("comms peers")
    assert a.colours
    a.run("comms peers | cat; export NO_COLOR=1")
    assert "● b" in a.text
    a.run("comms peers; comms inbox; comms status; comms send nobody hi", status=5)
    assert not re.search(rb"\x1b\[[\d;]*m", a.raw[a.raw.rindex(b"\x1b[2J") :])


def test_wide_characters_at_forty_columns_keep_the_gutter_and_the_columns(terminal, other):
    a = terminal(session="a", columns=40)
    a.run("comms name 計画")
    other("b", "レビュー担当者のとても長い名前").approve("a").send("a", "漢字かな🙂" * 12)
    other("c", "plain")
    rows = a.run("comms peers").splitlines()
    columns = {
        next(x for x in range(40) if a.screen.buffer[y][x].data == "o")
        for y, row in enumerate(rows)
        if "online" in row
    }
    assert len(columns) == 1 and "needs approval" in a.text
    card = a.run("comms inbox").splitlines()[:-1]
    assert "".join(line[2:] for line in card if line[0] == "│") == "漢字かな🙂" * 12
    assert [line[0] for line in card] == ["╭", *"│" * (len(card) - 2), "╰"]
