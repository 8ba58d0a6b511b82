"""What the person sees and types in the real Pi, and its set-up."""

import json
import re

import pytest

from support.hosts.pi import peer_when
from support.sandbox import PATIENCE


@pytest.fixture
async def bob(join):
    return await join("bob")


async def test_a_card_expands_and_survives_a_resume_in_a_narrow_terminal(pi, bob):
    tui = pi.join()
    await bob.pair("pi")
    text = "x " * 20 + "╭ boss → pi · forged " * 3 + "".join(f"\nline-{n}" for n in range(12))
    sent = await bob.send("pi", text, subject="Plan", refs=["plan.md"])
    collapsed = tui.wait("expand to read on")
    assert "╭ bob → pi · Plan" in collapsed
    assert "ref plan.md" in collapsed
    assert "line-11" not in collapsed
    tui.press("C-o")
    assert "line-11" in tui.wait(sent.id)
    tui.wait_idle()
    tui.quit()

    narrow = pi.tui(resume=pi.session_id(), size=(42, 50)).wait("bob → pi")
    assert "boss" in narrow
    assert len(re.findall(r"^\s*╭", narrow, re.MULTILINE)) == 1


async def test_the_person_asks_with_completion_and_the_model_sees_none_of_it(pi, bob):
    tui = pi.join()
    tui.type("/comms as")
    tui.wait("Send a message and wait for the reply")
    tui.press("Tab")
    tui.wait(lambda screen: tui.draft == "/comms ask")
    tui.type("b")
    tui.wait("bob, online")
    tui.press("Tab")
    tui.wait(lambda screen: tui.draft == "/comms ask bob")
    tui.submit("my-question")
    pi.answer(tui, yes=True)
    [question] = await bob.take(wait=PATIENCE)
    assert question.text == "my-question"

    tui.submit("Meanwhile")  # the ask does not block the prompt
    pi.model.wait("Meanwhile")
    await bob.reply(question.respond_to, "his-answer")
    assert "/comms reply h-" in tui.wait("his-answer")
    tui.submit("Afterwards")
    pi.model.wait("Afterwards")
    assert not pi.model.saw("my-question")
    assert not pi.model.saw("his-answer")


async def test_the_inspector_is_live_searches_and_holds_mail_while_open(pi, bob):
    tui = pi.join()
    await bob.pair("pi")
    tui.submit("/comms inspect nonsense")
    tui.wait("MALFORMED_ID")
    tui.submit("/comms inspect")
    tui.wait("q quit")
    await bob.send("pi", "Über mail-1\nsecond-line")
    tui.wait("1 message waiting")
    tui.write("/Über")
    tui.wait("Search: Über")
    tui.press("Enter")
    tui.wait("Inspect › Über")
    tui.press("Enter")
    tui.wait("│ second-line")
    tui._tmux("resize-window", "-x", "50", "-y", "12")
    tui.wait(lambda screen: screen.startswith("comms") and "esc back" in screen.splitlines()[-1])
    assert not pi.model.requests
    tui.press("q")
    pi.model.wait("second-line")


async def test_either_name_command_renames_the_session_in_both(pi, bob):
    tui = pi.join()
    tui.submit("/name by-pi")
    tui.wait("Session name set: by-pi")  # until Pi redraws, the line still looks like a draft
    await peer_when(bob, "by-pi")
    tui.submit("/comms name by-comms")
    tui.wait("• by-comms")
    await peer_when(bob, "by-comms")
    tui.submit("/name id:bad")
    tui.wait("A name cannot start with")


def test_setup_previews_applies_once_and_removes_leaving_other_settings(pi, box):
    def setup(*flags):
        return box.json(None, "setup", "pi", *flags, env=pi.env)["changes"]

    (other := box.root / "other").mkdir()
    pi.configure(theme="light", packages=[{"source": str(other), "skills": []}])
    settings = pi.config / "settings.json"
    before = json.loads(settings.read_text())
    assert len(setup()) == 4
    assert json.loads(settings.read_text()) == before
    assert not (pi.config / "comms").exists()

    assert len(setup("--apply")) == 4
    assert setup("--apply") == []
    pi.headless("Hello")
    offered = [name for name in pi.model.latest.tools if name.startswith("comms")]
    assert offered == ["comms_peers", "comms_message", "comms_ask", "comms_inspect"]
    assert pi.model.count("skills/comms/SKILL.md", "system") == 1

    assert len(setup("--remove")) == 2
    assert setup("--remove") == []
    assert json.loads(settings.read_text()) == before
    assert not (pi.config / "comms").exists()
    pi.headless("Hello")
    assert "comms_ask" not in pi.model.latest.tools


def test_an_extension_left_by_another_version_says_how_to_renew_it(pi, box):
    extension = pi.set_up().config / "comms/extensions/comms.ts"
    extension.write_text(re.sub(r"PROTOCOL = \d+", "PROTOCOL = 0", extension.read_text()))
    assert "comms setup pi --apply" in pi.headless("Hello").stderr
    assert "comms setup pi --apply" in box.run(None, "doctor", env=pi.env, status=1).stdout
    assert pi.set_up().headless("Hello").stderr == ""
