"""What the person sees of a conversation in Claude Code and Codex."""

import pytest

from support.hosts import Say
from support.hosts.agents import ask, reader


@pytest.mark.ci
def test_the_person_sees_each_message_in_and_out_and_the_model_pays_nothing(agent, peer):
    agent.model.script = reader(lambda text: "my-answer")
    peer.ask(agent.id, "their-question\x1b[2J\nsecond line", subject="Hi")
    agent.finish("nothing more")
    agent.tui.wait("│ my-answer")
    screen = agent.tui.screen(history=True)
    assert screen.count("│ their-question") == screen.count("│ my-answer") == 1
    assert "╭ peer → " in screen

    agent.model.queue(ask("peer", "my-question"), Say("asked"))
    agent.tui.submit("ask peer")
    peer.reply(peer.receive().respond_to, "their-answer")
    request = agent.finish("asked")
    screen = agent.tui.screen(history=True)
    print(screen)
    assert screen.index("│ my-question") < screen.index("│ their-answer")
    assert request.count("their-question") == request.count("their-answer") == 1
    assert not agent.model.saw("│ their")
