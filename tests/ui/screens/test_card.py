"""The approval card and `comms approve`, in real terminals."""

import json
import re

import pytest

from comms.protocol.errors import CommsError


def answer(screen, key):
    screen.wait(re.compile(r"\[y/N\]\Z"))
    screen.press(key)


def test_the_card_says_who_about_what_yes_no_a_preview_and_the_id(terminal, other):
    b = other("b-id", "reviewer")
    text = "\n".join(f"line {n}" for n in range(50))
    a = terminal("send", "reviewer", text, "--subject", "The plan", session="a")
    a.wait("[y/N]")
    order = "Let a contact reviewer", "About The plan", "Yes ", "No ", "> line 0", "ID    b-id"
    assert re.search(".*".join(order) + r"\n╰ Approve\? \[y/N\]\Z", a.text, re.S)
    assert "line 10" not in a.text and "… and more" in a.text
    assert not b.look()["exchanges"]
    a.press("x", "up", "\x1b[200~y\x1b[201~")  # none of these is an answer
    b.call("name", name="renamed")
    other("namesake", "reviewer")
    a.press("y")
    assert a.exit_status() == 0
    assert "[y/N] Yes" in a.text and "Stored for renamed" in a.text
    assert b.take()["text"] == text


def test_enter_n_and_escape_refuse_and_ctrl_c_cancels(terminal, other):
    b, a = other("b"), terminal(session="a")
    for key, command in (("enter", "send"), ("n", "ask"), ("escape", "send")):
        a.start(f"comms {command} b hello")
        answer(a, key)
        assert a.prompt() == 3
        assert "You said No, so nothing was sent." in a.text and "Do not retry" not in a.text
    a.start("comms ask b hello")
    answer(a, "c-c")
    assert a.prompt() == 130
    assert "Nothing was sent." in a.text
    assert not b.look()["exchanges"] and not b.requests() and not b.listed("a")["approved"]


def test_piped_or_typed_ahead_y_approves_nothing(box, terminal, other):
    b = other("b")
    early = terminal("send", "b", "hello", session="a", typed="y\ry")
    answer(early, "n")
    assert early.exit_status() == 3

    a = terminal(session="a")
    a.start("yes | comms send b hello")
    answer(a, "n")
    assert a.prompt() == 3
    a.run("echo y | comms send b hello 2>/dev/null", status=3)
    a.run("echo y | comms approve 2>/dev/null", status=3)
    assert not b.look()["exchanges"]

    a.start("echo from a pipe | comms send b - --json > out")
    answer(a, "y")
    assert a.prompt() == 0
    assert b.take()["text"] == "from a pipe\n"
    assert json.loads((box.cwd / "out").read_text())["state"] == "stored"


def test_an_agents_shell_gets_no_card_and_cannot_decide(terminal, other):
    b = other("b").approve(other("agent", receiver=False).id)
    other("c")
    shell = terminal(env={"COMMS_AGENT": "agent", "COMMS_SESSION": "b"})
    assert "APPROVAL_REQUIRED" in shell.run("comms send c hello", status=3)
    shell.run("comms pause")
    b.send("agent", "secret words")
    for command in (
        "approve",
        "approve c",
        "approve --folder .",
        "resume",
        "hub",
        "join",
        "serve -- cat",
    ):
        assert "HUMAN_REQUIRED" in shell.run(f"comms {command}", status=3)
    assert "withheld: paused" in shell.run("comms inspect; comms inbox")
    assert b"secret" not in shell.raw and b"[y/N]" not in shell.raw
    shell.run("comms --session b inbox", status=2)


def test_cards_come_one_at_a_time_and_a_key_answers_only_one(terminal, other):
    b, c = other("b"), other("c")
    a = terminal("ask", "b", "hello", "--also", "c", session="a")
    a.wait("[y/N]")
    assert "contact c" not in a.text
    a.press("y", "y")
    a.wait("contact c")
    answer(a, "n")
    b.reply(b.take(), "from b")
    assert a.exit_status() == 3
    assert "│ from b" in a.text and "✗ c declined" in a.text
    assert not c.take(0)


def test_a_card_goes_when_it_is_answered_elsewhere_or_revoked(terminal, other):
    b, beside = other("b"), other("a", receiver=False)
    a = terminal(session="a")
    a.start("comms send b first")
    a.wait("[y/N]")
    beside.call("revoke", peer="b")
    assert a.prompt() == 130
    assert "withdrawn" in a.text and not b.take(0)

    a.start("comms send b second")
    a.wait("[y/N]")
    beside.approve("b")
    assert a.prompt() == 0
    assert b.take()["text"] == "second"


def test_a_card_outlives_a_broker_restart(box, terminal, other):
    b = other("b", receiver=False)
    a = terminal("send", "b", "hello", session="a")
    a.wait("[y/N]")
    box.kill_broker()
    a.wait(re.compile(r"withdrawn.*\[y/N\]\Z", re.S))
    a.press("y")
    assert a.exit_status() == 0
    assert b.take(0)["text"] == "hello"


def test_approve_walks_the_homes_requests_and_sends_only_for_a_caller_that_waits(
    box, terminal, other
):
    b = other("b")
    assert (
        box.json("late", "send", "b", "never sent", status=3)["error"]["code"]
        == "APPROVAL_REQUIRED"
    )
    box.run("refused", "send", "b", "no", status=3)
    waiting = box.start("patient", "send", "b", "waited for", "--wait-approval", "--json")
    assert "comms approve" in waiting.stderr.readline()
    person = terminal()
    assert re.search(r"Let late contact b\?.*\n  never sent", person.run("comms requests"))
    assert "never sent" not in person.run("comms requests | cat; comms requests --json")

    person.start("comms approve")
    for who, key in (("late", "y"), ("refused", "n"), ("patient", "y")):
        person.wait(f"Let {who} contact b?")
        answer(person, key)
    assert person.prompt() == 3
    assert json.loads(waiting.stdout.read())["state"] == "stored"
    assert [b.take()["text"], b.take(0)] == ["waited for", None]
    assert [b.listed(who)["approved"] for who in ("late", "refused")] == [True, False]
    assert "No requests wait." in person.run("comms approve")


def test_revoked_mail_is_held_readable_by_the_person_and_released_once(box, terminal, b):
    a = terminal(session="a")
    assert "Revoked b." in a.run("comms revoke b")
    assert "revoked" in a.run("comms peers")
    assert box.json("b", "send", "a", "held words", status=3)["state"] == "held"
    assert box.json("b", "ask", "a", "held too", status=3)["results"][0]["outcome"] == "held"
    assert "2 held. To decide: comms inspect --held" in a.run("comms inbox")
    assert "held words" in a.run("comms inspect --held --plain")
    for view in ("--held | cat", "--json", "--search held | cat"):
        assert "held words" not in a.run(f"comms inspect {view}")
    a.start("comms approve b")
    answer(a, "y")
    assert a.prompt() == 0
    assert "2 messages waiting: comms inbox" in a.text
    assert a.run("comms inbox; comms inbox").count("│ held words") == 1


def test_one_card_grants_a_folder_until_the_person_ends_it(box, terminal, other):
    one, two = other("one"), other("two")
    other("outside", cwd=str(box.root))
    person = terminal(session="person")
    person.start("comms approve --folder . --for 2h")
    answer(person, "n")
    assert person.prompt() == 3
    assert not box.json(None, "status")["grants"]

    person.start("comms approve --folder . --for 2h")
    person.wait(f"inside {box.cwd} contact")
    answer(person, "y")
    assert person.prompt() == 0
    grant = re.search(r"Granted for 2h as (g-\w+)", person.text)[1]
    for command in ("status", "requests"):
        assert f"Grant for ~/project · 2h left · {grant}" in person.run(f"comms {command}")
    one.send("two", "no card")
    assert two.take()["text"] == "no card"
    box.run("one", "send", "outside", "hello", status=3)

    person.run(f"comms revoke --grant {grant}")
    with pytest.raises(CommsError, match="has to approve"):
        one.send("two", "again")
    for wrong in (
        "--folder . --for 8",
        "--folder missing",
        "--for 1h",
        "two --folder .",
        "--folder . --scope s",
    ):
        assert "→" in person.run(f"comms approve {wrong}", status=2)

    person.start("comms approve --scope team")
    answer(person, "y")
    assert person.prompt() == 0
    assert "Grant for scope team · 8h left" in person.run("comms status")


def test_a_hostile_request_cannot_forge_the_card_at_forty_columns(box, terminal, other, hostile):
    other("b", hostile[:60])
    box.run("a", "send", "b", hostile, "--subject", hostile, status=3)
    person = terminal("approve", columns=40, env={"NO_COLOR": "1"})
    person.wait(re.compile(r"ID    b\n╰ Approve\? \[y/N\]\Z"))
    edges = [line[0] for line in person.text.splitlines()]
    assert edges == ["╭", *"│" * (len(edges) - 2), "╰"]
    assert not person.screen.title and not person.colours
