"""`comms serve`: a program as a peer."""

import contextlib
import functools
import json
import os
import re
import signal
import sys

import psutil
import pytest

# Does what the first word of its input says.
PROGRAM = """
import os, sys, time
word = sys.stdin.read()
open("runs", "a").write(word + "\\n")
if word == "fail": sys.exit("it went wrong")
if word == "flood": print("x" * (3 << 20))
if word == "binary": os.write(1, b"\\xff")
if word == "hang":
    open("started", "w").write(str(os.getpid()))
    time.sleep(600)
if word == "fine": print("done")
"""
OBEY = "--", sys.executable, "-Sc", PROGRAM


@pytest.fixture
def serve(box):
    def start(*args, **options):
        process = box.start(None, "serve", "--name", "tool", *args, **options)
        while "Serving as tool" not in (line := process.stderr.readline()):
            assert line
        return process

    return start


def test_the_card_names_the_command_and_its_output_is_the_reply(box, terminal, serve):
    server = serve("--json", "--", "tr", "a-z", "A-Z")
    a = terminal("ask", "tool", "`touch ran` $(touch ran); 漢", session="a")
    a.wait("[y/N]")
    assert "Runs  tr a-z A-Z" in a.text
    a.press("y")
    assert a.exit_status() == 0
    assert "│ `TOUCH RAN` $(TOUCH RAN); 漢\n╰ automatic reply" in a.text
    assert json.loads(server.stdout.readline())["outcome"] == "answered"
    assert box.run("a", "ask", "tool", "-", input="x" * (1 << 20)).stdout == "X" * (1 << 20) + "\n"
    assert not list(box.cwd.iterdir())


def test_its_arguments_reach_the_program_as_they_are(box, serve, other):
    serve("--", "echo", "$HOME", "`id`", "--json", "--", ">", "file")
    assert other("a").approve("tool").ask("tool", "x")() == "$HOME `id` --json -- > file\n"
    assert "no shell" in box.run(None, "serve", "--", "wc -w", status=2).stderr
    box.run(None, "serve", "--timeout", "0", "--", "cat", status=2)
    box.run(None, "serve", status=2)


def test_each_failure_is_a_reply_that_says_so_and_it_serves_on(serve, other):
    server, a = serve(*OBEY), other("a").approve("tool")
    expected = {
        "fail": "The command failed. It exited with status 1.\nit went wrong",
        "flood": "The command failed. Its output is over the limit of 1 MiB.",
        "binary": "The command failed. Its output is not UTF-8.",
        "quiet": "The command succeeded with no output.",
        "fine": "done\n",
    }
    assert {word: a.ask("tool", word)() for word in expected} == expected
    server.send_signal(signal.SIGINT)
    assert server.wait() == 130
    assert "Traceback" not in server.stderr.read()


def test_a_run_is_bounded_in_time(serve, other):
    serve("--timeout", "0.2", "--", "sleep", "600")
    assert "stopped after 0.2 s" in other("a").approve("tool").ask("tool", "x")()


def test_it_runs_one_at_a_time_and_never_again_after_being_cut_short(box, serve, other):
    os.mkfifo(box.cwd / "started")
    in_background = functools.partial(signal.signal, signal.SIGINT, signal.SIG_IGN)  # as & does
    server, a = serve(*OBEY, preexec_fn=in_background), other("a").approve("tool")
    a.send("tool", "hang")
    behind = a.send("tool", "fine")
    child = int((box.cwd / "started").read_text())
    assert a.state(behind) == "stored"
    running = psutil.Process(child)
    server.terminate()
    assert server.wait() == 130
    assert not running.is_running() or running.status() == psutil.STATUS_ZOMBIE

    serve(*OBEY)  # the same command in the same folder is the same session
    assert a.take()["text"].startswith("Not run again")
    assert a.take()["text"] == "done\n"
    assert (box.cwd / "runs").read_text() == "hang\nfine\n"


def test_it_never_answers_an_automatic_message(serve, other):
    server, a = serve("--", "cat"), other("a").approve("tool")
    a.send("tool", "from another program", automatic=True)
    a.send("tool", "from a person")
    reply = a.take()
    assert (reply["text"], reply["automatic"]) == ("from a person", True)
    assert "ignored an automatic reply" in server.stdout.readline()


def test_allow_narrows_who_may_ask_and_a_namesake_gains_nothing(box, serve, other):
    friend = other("f-id", "friend")
    serve("--allow", "friend", *OBEY)
    friend.approve("tool").call("name", name="renamed")
    namesake = other("n-id", "friend").approve("tool")
    assert re.match("Not run: .*--allow", namesake.ask("tool", "fail")())
    assert friend.ask("tool", "fine")() == "done\n"
    assert (box.cwd / "runs").read_text() == "fine\n"


def test_another_command_under_the_same_name_needs_a_new_card(box, serve, other):
    first, a = serve("--", "cat"), other("a").approve("tool")
    first.terminate()
    a.sees("tool", "offline")
    serve("--", "wc")
    box.run("a", "ask", "tool", "hello", status=3)


def test_it_answers_when_the_command_exits_though_a_child_holds_its_pipes(serve, other):
    serve("--timeout", "5m", "--", "sh", "-c", "sleep 600 & echo $!")
    child = int(other("a").approve("tool").ask("tool", "x" * (1 << 20))())
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_an_ask_of_a_command_that_failed_is_replied_and_exits_1(box, serve, other):
    serve(*OBEY)
    other("a", receiver=False).approve("tool")
    for word, failed in (("fail", True), ("fine", False)):
        (result,) = box.json("a", "ask", "tool", word, status=int(failed))["results"]
        assert (result["outcome"], result["failed"]) == ("replied", failed)
        assert result["reply"]["failed"] is failed
