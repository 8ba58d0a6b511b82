"""Claude Code shows four lines of a card. They say enough, or the card goes to `comms approve`."""

from support import repository
from support.hosts import Call, Say, agents


def test_four_lines_hold_the_work_the_place_and_the_rights_or_are_not_shown(box, claude, peer):
    repository.create(box.cwd)
    (box.home / "config.toml").write_text("team_tools = true")
    agent = agents.start(claude, peer, paired=False)
    run = {"action": "run", "profile": "claude-writer", "worktree": True}
    adds = [Call("comms_task", {"action": "add", "title": title}) for title in ("Mend", "Paint")]
    agent.model.queue(*adds, Call("comms_task", run), Say("refused"))
    agent.tui.submit("run them")
    shown = claude.answer(agent.tui, yes=False)
    for words in ("t-1 Mend", "t-2 Paint", "worktree", "/project", "edit files and run commands"):
        assert words in shown
    agent.finish("refused")

    (box.cwd / ".comms.toml").write_text('[work]\ncheck = "make test"')
    agent.model.queue(Call("comms_task", run), Say("left"))
    agent.tui.submit("now with a check")
    assert "APPROVAL_REQUIRED" in agent.finish("left").results[-1].text
    (card,) = peer.requests()
    assert card.title.endswith("run 2 tasks with claude-writer?")


def test_a_card_that_a_narrow_window_would_cut_is_not_shown(claude, peer):
    agent = agents.start(claude, peer, paired=False, size=(60, 40))
    agent.model.queue(agents.send("peer"), Say("left"))
    agent.tui.submit("write to peer")
    assert "APPROVAL_REQUIRED" in agent.finish("left").results[-1].text
    assert len(peer.requests()) == 1
