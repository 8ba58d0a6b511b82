"""inbox, as a script runs it."""

import json
import os
import signal


def test_wait_times_out_with_4_or_returns_the_first_message(box, b):
    empty = box.run("a", "inbox")
    assert (empty.stdout, empty.stderr) == ("", "No new messages.\n")
    assert box.json("a", "inbox", "--wait", "0.1", status=4)["messages"] == []
    box.run("a", "inbox", "--wait", "-1", status=2)
    waiting = box.start("a", "inbox", "--wait", "1m", "--json")
    b.sees("a").send("a", "hello")
    assert [each["text"] for each in json.loads(waiting.communicate()[0])["messages"]] == ["hello"]


def test_follow_prints_one_message_a_line_and_is_the_only_receiver(box, b):
    following = box.start("a", "inbox", "--follow", "--json")
    for text in ("one\nline", "two"):
        b.send("a", text)
        assert json.loads(following.stdout.readline())["text"] == text
    assert box.json("a", "inbox", "--wait", "1", status=1)["error"]["code"] == "SESSION_IN_USE"
    box.run("a", "send", "b", "beside the receiver")
    following.send_signal(signal.SIGINT)
    assert following.wait() == 130


def test_mail_that_could_not_be_written_out_comes_again(box, b):
    b.send("a", "precious")
    reading, writing = os.pipe()
    os.close(reading)
    for flags in ([], ["--json"]):
        box.run("a", "inbox", *flags, stdout=writing, status=1)
        box.run("a", "inbox", *flags, preexec_fn=lambda: os.close(1), status=1)  # as >&- does
    os.close(writing)
    (message,) = box.json("a", "inbox")["messages"]
    assert (message["text"], message["redelivered"]) == ("precious", True)


def test_pause_holds_mail_until_a_person_resumes(box, terminal, b):
    assert box.json("a", "pause")["session"]["paused"] is True
    assert "intake is paused" in box.run("b", "send", "a", "kept").stderr
    held = box.run("a", "inbox")
    assert held.stdout == "" and "1 message waiting. Intake is paused" in held.stderr
    assert box.json("a", "resume", status=3)["error"]["code"] == "HUMAN_REQUIRED"
    assert terminal("resume", session="a").exit_status() == 0
    assert "│ kept" in box.run("a", "inbox").stdout


def test_mail_rings_the_bell_of_a_listening_terminal_unless_it_is_quiet(terminal, b):
    listening = terminal("inbox", "--follow", session="a")
    b.sees("a")
    for text, quiet, bells in (("no hurry", True, 0), ("urgent", False, 1)):
        b.send("a", text, quiet=quiet)
        listening.wait(text)
        assert listening.raw.count(b"\a") == bells
