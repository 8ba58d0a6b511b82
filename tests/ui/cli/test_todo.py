"""`comms todo`, and what a new terminal is told."""

import re


def test_it_lists_next_actions_that_work_and_waits_only_for_news(box, terminal, b):
    shell = terminal()
    assert "Nothing needs you." in shell.run("comms todo")
    b.call("revoke", peer="a")
    box.run("a", "send", "b", "SECRET", status=3)
    (item,) = box.json(None, "todo", "--wait")["items"]
    assert {"kind", "id", "summary", "next_action"} <= item.keys() and "SECRET" not in str(item)

    listed = shell.run("comms todo")
    assert "1 message from a held for b." in listed
    shell.run("comms todo --wait --timeout 0.1s", status=4)
    shell.run("comms todo --dismiss nothing", status=2)
    assert "Nothing needs you." in shell.run(f"comms todo --dismiss {item['id']}; comms todo")
    assert len(b.call("peers", known=True)["peers"]) == 1  # looking made no session

    shell.start(re.search("→ (.*)", listed)[1])
    shell.wait("[y/N]")
    shell.press("y")
    assert b.take()["text"] == "SECRET"


def test_a_new_terminal_is_told_once_what_waits_and_how_to_go_on(terminal, other):
    b = other("b")
    closed = terminal()
    closed.run("comms name planner")
    b.approve("planner").send("planner", "left behind")
    closed.enter("exit")
    closed.exit_status()
    b.until(lambda: b.call("todo")["items"])

    shell = terminal()
    greeting = shell.run("comms task list")
    assert "1 thing needs you: comms todo" in greeting
    assert "needs you" not in shell.run("comms task list")
    shell.start(re.search("To go on as planner, .*: (.*)", greeting)[1])
    shell.wait("[y/N]")
    shell.press("y")
    assert shell.prompt() == 0
    assert re.search("left behind.*Nothing needs you", shell.run("comms inbox; comms todo"), re.S)
