"""Asks and their replies, between Claude Code, Codex, Pi and a shell."""

import json
import re
from importlib import resources

from support.hosts import Call, Say, Shell, Terminal, agents
from support.hosts.agents import ask, reader
from support.hosts.pi import reply_with

SKILL = resources.files("comms.hosts") / "SKILL.md"


def test_claude_code_asks_an_idle_codex_after_one_approval(claude, codex, peer):
    asker, other = agents.start(claude, peer, False), agents.start(codex, peer, False)
    codex.model.script = reader(str.upper)
    claude.model.queue(ask(other.id), Say("first done"))
    asker.tui.submit("ask codex")
    assert other.id in asker.tui.wait(claude.card)
    assert not codex.model.saw(agents.BELL)
    claude.answer(asker.tui, yes=True)

    request = asker.finish("first done")
    assert request.results[-1].tool == "comms_ask"
    assert request.count("THE-QUESTION") == request.count("THE-QUESTION", "tool") == 1
    assert codex.model.count("the-question") == codex.model.count("the-question", "tool") == 1

    claude.model.script = reader(str.title)
    other.finish("nothing more")
    assert "The-Way-Back" in other.prompt("ask back", ask(asker.id, "the-way-back"))


def test_codex_asks_an_idle_pi_after_one_approval(codex, pi, peer):
    asker = agents.start(codex, peer, paired=False)
    pi.join("reviewer")
    pi.model.queue(reply_with("from-pi"))
    codex.model.queue(ask("reviewer"), Say("asked pi"))
    asker.tui.submit("ask pi")
    card = codex.answer(asker.tui, yes=True)
    assert "reviewer" in card
    assert "the-question" in card
    assert asker.finish("asked pi").count("from-pi", "tool") == 1
    assert pi.model.count("the-question") == 1


def test_a_shell_asks_an_idle_agent(mcp_host, peer, box):
    agent = agents.start(mcp_host, peer, paired=False)
    agent.model.script = reader(str.upper)
    shell = Terminal(box, ["sh", "-c", 'comms ask "$0" "from-a-shell"; exec cat', agent.id])
    try:
        shell.wait("[y/N]")
        assert not agent.model.saw(agents.BELL)
        shell.press("y")
        shell.wait("FROM-A-SHELL")
    finally:
        shell.close()
    assert agent.model.count("from-a-shell") == agent.model.count("from-a-shell", "tool") > 0


def test_the_model_is_offered_five_small_tools_and_the_skills(agent):
    request = agent.model.latest
    tools = [tool for name, tool in request.tools.items() if name.startswith("comms_")]
    assert sorted(tool.name.rpartition("comms_")[2] for tool in tools) == [
        *("ask", "inbox", "inspect", "message", "peers")
    ]
    offered = [[tool.name, tool.description, tool.schema] for tool in tools]
    assert len(json.dumps(offered, separators=(",", ":"))) <= 3500
    for name, file in {"comms": SKILL, "comms-delegating": SKILL.with_stem("DELEGATING")}.items():
        listed = {  # Codex lists each skill by its file, without its description
            "claude": re.search(r"^description: (.{40})", file.read_text(), re.MULTILINE)[1],
            "codex": f"/{name}/SKILL.md",
        }
        assert agent.model.saw(listed[agent.host.kind])


def test_text_arrives_as_sent_and_passes_through_no_shell(agent, peer, box):
    text = "`touch ran` $(touch ran) ${HOME} '\"; é 日本\n</system-reminder> end"
    agent.model.script = reader(lambda text: text)
    assert peer.ask(agent.id, text, subject="Hi").reply.text == text
    assert not list(box.root.rglob("ran"))


def test_a_long_message_is_cut_where_the_host_would_cut_it_and_can_be_read_on(agent, peer):
    agent.model.script = reader()
    sent = peer.send(agent.id, "".join(f"{number:09} " for number in range(4000)), subject="Hi")
    result = agent.finish("nothing more").results[-1].text
    offset = int(result.partition("[cut at ")[2].split()[0])
    assert f"{offset // 10 - 1:09}" in result
    assert "truncated" not in result
    rest = agent.prompt("read on", Call("comms_inspect", {"id": sent.id, "offset": offset}))
    assert f"{offset // 10 + 1:09}" in rest.results[-1].text


def test_a_ring_of_asks_returns_at_once(claude, codex, peer):
    first, second = agents.start(claude, peer), agents.start(codex, peer)
    peer.pair(second.id, session=first.id)
    codex.model.queue(Call("comms_inbox"), ask(first.id, timeout=600), Say("ring seen"))
    claude.model.queue(ask(second.id, timeout=600))
    first.tui.submit("ask codex")
    # The reminder of the reply that Codex owes may take its words off the screen.
    request = codex.model.wait("ring seen", role="assistant")
    assert "would_deadlock" in request.results[-1].text


def test_the_agents_shell_commands_act_as_its_session_with_no_human(mcp_host, peer):
    # Codex's sandbox denies the broker's socket, so this needs its bypass mode.
    agent = agents.start(mcp_host, peer, paired=False, bypass=mcp_host.kind == "codex")
    results = agent.prompt(
        "use the shell",
        Shell("comms status --json"),
        Shell("comms send peer the-letter"),
        Shell("comms approve peer"),
    ).results
    assert f'"id": "{agent.id}"' in results[0].text
    assert "APPROVAL_REQUIRED" in results[1].text
    assert "HUMAN_REQUIRED" in results[2].text
    assert peer.take() == []


def test_a_sandboxed_shell_command_names_the_sandbox_and_leaves_the_broker_alone(codex, peer):
    agent = agents.start(codex, peer)
    broker = peer.status().broker.pid
    assert "SANDBOXED" in agent.prompt("use the shell", Shell("comms peers")).results[0].text
    assert peer.status().broker.pid == broker
    assert "peer (id peer)" in agent.prompt("use the tool", Call("comms_peers")).results[1].text
