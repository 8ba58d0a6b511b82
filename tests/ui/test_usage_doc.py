"""The tutorial's `console` blocks are typed into real terminals, and must show what it says."""

import re
import shlex
from pathlib import Path

from comms.commands import parsing
from comms.system import config
from comms.ui.commands import table
from support import repository

DOC = (Path(__file__).parents[2] / "docs/start/tutorial.md").read_text()
HANDLE = r"\bh-\w{4}\b"
VARYING = (
    rf"{HANDLE}|\b[msg]-[0-9a-f]{{6,}}|serve-\w{{8}}|\d\d \w\w\w [\d:]{{8}}|(just now|\dm ago)"
)


def blocks(language, page=DOC):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)


def steady(text):
    return re.sub(r"\s+", " ", re.sub(VARYING, "…", text)).strip()


def test_the_terminal_sessions_show_what_the_manual_shows(terminal):
    shells, running, handle = {name: terminal(columns=80) for name in "ABC"}, {}, ""

    def finish(name):
        if name in running:
            shells[name].prompt()
            assert steady(shells[name].text.rpartition("[")[0]) == steady(running.pop(name))

    steps = re.findall(
        r"^([ABC])\$ (.*)\n((?:(?![ABC]\$ ).*\n)*)", "".join(blocks("console")), re.M
    )
    assert len(steps) > 10
    for name, command, shown in steps:
        finish(name)
        shell, running[name] = shells[name], shown
        shell.start(re.sub(HANDLE, handle, command))
        if "[y/N]" in shown:
            shell.wait("[y/N]")
            shell.press("y")
        if command.startswith("comms serve"):
            shell.wait(lambda screen: steady(screen) == steady(running["C"]))
            del running[name]
        elif "not listening" in shown:  # it goes on waiting, for a later step in another terminal
            shell.wait("Waiting for")
        else:
            finish(name)
            handle = "".join(re.findall(HANDLE, shell.text)[-1:]) or handle
    for name in shells:
        finish(name)


def test_the_first_task_lands_as_the_tutorial_says(box, terminal):
    repository.create(box.cwd, Makefile="test:\n\ttest -f delay\n")
    box.home.mkdir(exist_ok=True)
    writer = '[profiles.claude-writer]\ncommand = ["touch", "delay"]\nwrite = true\n'
    (box.home / "config.toml").write_text(writer)
    shell = terminal(columns=80)
    for line in "".join(blocks("sh")).splitlines():
        shell.start(line)
        if " run " in line:
            shell.wait("[y/N]")
            shell.press("y")
        shell.prompt()
    assert repository.git(box.cwd, "log", "-1", "--format=%s", "delay") == "Cap the retry delay"


def test_the_config_shown_is_the_default(tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/configuration.md").read_text()
    (tmp_path / "config.toml").write_text(blocks("toml", page)[0])
    assert config.load(str(tmp_path / "config.toml")) == config.Config()


def test_the_commands_in_the_readmes_recipes_parse():
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", readme, re.M | re.S))
    lines = re.findall(r"(?:^|[;|] )comms ([^;#\n]+)", script, re.M)
    assert len(lines) > 8
    for name, *arguments in map(shlex.split, lines):
        parsing.parse(*table.choose(name, arguments))
