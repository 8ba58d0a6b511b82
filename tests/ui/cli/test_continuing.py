"""Continuing a closed terminal, and terminals in PID namespaces."""

import json
import subprocess

import pytest

from support.sandbox import COMMS


def close(shell, watcher, name):
    shell.enter("exit")
    watcher.sees(name, "offline")


def test_a_new_terminal_continues_a_closed_one_after_a_card(box, terminal, other):
    b, first = other("b"), terminal()
    first.run("comms name reviewer")
    old = b.approve("reviewer").listed("reviewer")["id"]
    b.send("reviewer", "while you were out")
    other("c")
    first.run("comms send c hello 2>/dev/null", status=3)
    close(first, b, "reviewer")
    b.until(lambda: not b.requests())  # no Yes could help that one any more

    box.run("script", "name", "reviewer", "--continue", status=3)
    box.run("script", "join", "--resume", "reviewer", status=3)
    second = terminal()
    assert "comms continue reviewer" in second.run("comms name reviewer")
    second.start("comms name reviewer --continue")
    card = second.wait("[y/N]").string
    assert "Continue as reviewer?" in card and "1 waiting" in card and old in card
    second.type("y")
    assert second.prompt() == 0
    assert "while you were out" in second.run("comms inbox")
    second.run("comms send b back")
    assert b.take()["sender"] == {"id": old, "name": "reviewer"}
    close(second, b, old)

    console = terminal("join", "reviewer")
    console.wait("[y/N]")
    console.type("y")
    b.sees(old)
    b.send("reviewer", "in the console")
    console.wait("in the console")


def test_no_starts_a_namesake_and_several_are_listed(box, terminal, other):
    b, ids = other("b"), []
    for session_id in ("one", "two"):
        other(session_id, "reviewer", shell=None).client.close()
        b.sees(session_id, "offline")
        ids.append(session_id)
        console = terminal("join", "reviewer")
        if session_id == "one":
            console.wait("[y/N]")
            console.type("n")
            b.until(lambda: b.listed("reviewer")["presence"] == "online")
            assert b.listed("reviewer")["id"] != "one"
            console.process.kill()
    console.wait("offline sessions have that name")
    resumed = terminal("join", "--resume", "reviewer")
    assert resumed.exit_status() == 5 and all(f"{each} (offline)" in resumed.text for each in ids)


UNSHARE = ["unshare", "--pid", "--fork", "--kill-child"]


@pytest.mark.parametrize("hidden", [False, True], ids=["seen by the broker", "hidden from it"])
def test_terminals_with_one_pid_in_two_namespaces_are_two_sessions(box, terminal, other, hidden):
    inside = [*UNSHARE, "--mount-proc"]
    if subprocess.run([*inside, "true"], capture_output=True).returncode:
        pytest.skip("needs PID namespaces")
    if hidden:
        broker = box.spawn(*inside, "sh", "-c", f"{COMMS} status --json; exec sleep 600")
        assert json.loads(broker.stdout.readline())["broker"]["pid"] < 100
    b = other("b", namespace="" if not hidden else "pid:[1]")
    shells = {}
    for name in ("left", "right"):
        shells[name] = terminal(program=[*inside, "setsid", "--ctty", "bash", "--norc"])
        shells[name].wait("[0]$")
        shells[name].run(f"comms name {name}")
    for name, shell in shells.items():
        assert b.listed(name)["presence"] == "away"
        b.approve(name).send(name, f"for {name} alone")
        assert f"for {name} alone" in shell.run("comms inbox")
    if not hidden:
        close(shells["left"], b, "left")
        assert b.listed("right")["presence"] == "away"
