"""What the first release put into a host goes on working once comms is upgraded under it."""

import shutil

import pytest

from support import released
from support.hosts.agents import Agent, reader
from support.hosts.pi import reply_with
from support.python import python_with


@pytest.mark.parametrize("kind", ["pi", "claude", "codex"])
def test_the_first_releases_plugin_wakes_and_answers_and_doctor_says_to_renew_it(
    kind, make_host, peer, box
):
    host = make_host(kind)
    if not (source := released.copy_of(released.RELEASE, box.root / "source")):
        pytest.skip("this clone lacks the history")
    python = python_with(box.root / "python", source=source)
    box.run(None, "setup", kind, "--apply", env=host.env, python=python)
    shutil.rmtree(source)  # the same Python now finds today's comms

    agent = Agent(host, host.tui(), "")
    agent.prompt("hello")
    agent.id = peer.sees(kind=kind, presence="online", activity="idle").id
    if kind == "pi":
        host.model.queue(reply_with("STILL-THERE"))
    host.model.script = reader(str.upper)
    assert peer.ask(agent.id, "still-there", subject="Hi").reply.text == "STILL-THERE"
    assert "out of date" in box.run(None, "doctor", env=host.env, python=python, status=1).stdout
