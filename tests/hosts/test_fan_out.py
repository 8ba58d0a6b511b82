"""The guide's example, with its own command: agents in every host answer one ask."""

import re
from pathlib import Path

import pytest

from comms.hosts import registry
from support.hosts import Shell, Terminal, agents
from support.hosts.peers import answering
from support.sandbox import PATIENCE

PAGE = Path(__file__).parents[2] / "docs/guides/hosts.md"


@pytest.mark.timeout(15 * PATIENCE)
def test_agents_in_all_hosts_answer_one_ask(box, make_host, peer):
    (command,) = re.findall(r"^comms ask .*", PAGE.read_text(), re.MULTILINE)
    team = {}
    for name in registry.NAMES:
        # In its sandbox, Codex's shell cannot reach the broker.
        agent = team[name] = agents.start(make_host(name), peer, False, bypass=name == "codex")
        agent.prompt("name yourself", Shell(f"comms name {name}"))
        agent.model.script = answering(lambda text, name=name: f"README.md, says {name}")

    terminal = Terminal(box, ["sh"], size=(100, 120))
    try:
        terminal.write("comms approve --folder .; echo granted-$?\n")
        terminal.wait("[y/N]")
        terminal.press_until("y", "granted-0")
        terminal.write(f"clear; {command}; echo ended-$?\n")
        for name, agent in team.items():
            if registry.host(name).wake == "none":
                peer.sees(id=agent.id, waiting=1)
                agent.tui.submit("go on")
        screen = terminal.wait(re.compile(r"ended-\d"), 3 * PATIENCE)
    finally:
        terminal.close()
    print(screen)
    assert "ended-0" in screen
    for name, agent in team.items():
        assert screen.count(f"README.md, says {name}") == 1
        assert agent.model.saw("Which file would you read first?")
