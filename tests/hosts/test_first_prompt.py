"""A prompt that is there before comms has started still reaches the model with comms' tools."""

import contextlib
import re
import shlex
from pathlib import Path

import pytest

from support.hosts import HOSTS, Say, Terminal, agents
from support.hosts.agents import ask, reader
from support.python import python_with

# Longer than any host waits by itself, unless it waits to the end.
SLOW = "import sys, time\nif {'mcp', 'pi'} & set(sys.orig_argv):\n    time.sleep(7)\n"


@pytest.mark.parametrize("screen", [True, False], ids=["screen", "headless"])
@pytest.mark.parametrize("host", HOSTS, indirect=True)
def test_the_first_request_has_the_tools_however_slowly_they_start(box, host, screen):
    python = python_with(box.root / "slow", SLOW)
    box.run(None, "setup", host.kind, "--apply", env=host.env, python=python)
    if screen:
        host.tui_with("the-first-prompt")
    else:
        host.start("the-first-prompt", bypass=True)
    assert "comms_ask" in host.model.wait("the-first-prompt").tools


@pytest.mark.ci
def test_the_readmes_first_recipe_works_as_it_is_written(box, claude, codex, peer):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    program, prompt = shlex.split(re.search('^claude ".*"', readme, re.MULTILINE)[0])
    asked = agents.start(codex, peer, paired=False)
    codex.model.script = reader(lambda text: "it-is-safe")
    claude.set_up().model.queue(ask(asked.id), Say("Codex agrees"))

    tui = Terminal(box, [program, prompt], claude.env)
    claude.tuis.append(tui)
    claude.answer(tui, yes=True)
    tui.wait("Codex agrees")
    assert "it-is-safe" in claude.model.latest.results[0].text
    with contextlib.closing(Terminal(box, ["comms", "log", "--follow"])) as log:
        log.wait("it-is-safe")


@pytest.mark.parametrize("host", ["claude", "copilot", "qwen"], indirect=True)
def test_so_has_a_prompt_that_is_typed_as_soon_as_the_screen_takes_one(box, host):
    python = python_with(box.root / "slow", SLOW)
    box.run(None, "setup", host.kind, "--apply", env=host.env, python=python)
    tui = host.tui(wait=False)
    tui.wait_ready()
    tui.submit("the-first-prompt")
    assert "comms_ask" in host.model.wait("the-first-prompt").tools
    if host.kind == "copilot":  # it settles a request's tools before any hook runs
        return

    tui.wait("ok")
    tui.wait_idle()
    tui.submit(host.clear_command)  # some hosts start the tools afresh
    tui.wait_gone("the-first-prompt")
    tui.wait_ready()
    tui.submit("after-the-clear")
    assert "comms_ask" in host.model.wait("after-the-clear").tools
