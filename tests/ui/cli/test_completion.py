"""Completion, by pressing Tab in the real shells."""

import re
import shutil

import pytest

import comms
from comms.ui.cli import main
from comms.ui.commands import table

SHELLS = {
    "bash": ("--norc --noprofile", 'eval "$(comms completion bash)"'),
    "zsh": ("-f", 'autoload -Uz compinit; compinit -uD; eval "$(comms completion zsh)"'),
    "fish": ("--no-config", "set fish_autosuggestion_enabled 0; comms completion fish | source"),
}


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_commands_options_peers_and_files(box, terminal, other, name):
    if not (path := shutil.which(name, path=f"{box.env['PATH']}:/usr/local/bin:/opt/homebrew/bin")):
        pytest.skip(f"{name} is not installed")
    other("r-id", "reviewer")
    other("t-id", "tester@box")
    other("hostile-id", "h $(touch ran) `touch ran`")
    (box.cwd / "notes.txt").touch()
    # Or fish would first spend a minute making completions out of the manual pages.
    for folder in (".local/share", ".cache"):
        (box.root / folder / "fish/generated_completions").mkdir(parents=True)
    options, setup = SHELLS[name]
    shell = terminal(program=[path, *options.split()], session="a", env={"PS1": "$ "})
    shell.enter(f"{setup}; echo re''ady")
    shell.wait("ready")
    for typed, completed in {
        "comms insp": "comms inspect",
        "comms send tester@b": "comms send tester@box",
        "comms ask rev": "comms ask reviewer",
        "comms ask --timeout 5 x y --also h": "comms ask --timeout 5 x y --also hostile-id",
        "comms --session a send x --sub": "comms --session a send x --subject",
        "comms send x --file not": "comms send x --file notes.txt",
    }.items():
        shell.type(f"\x15{typed}\t")
        shell.wait(re.compile(rf"{completed}\Z"))
    assert not (box.cwd / "ran").exists()


def test_completing_starts_no_broker(box):
    assert box.run("a", "complete", "--", "ask", "").stdout == ""
    assert box.run("a", "complete", "--", "broker", "").stdout == "stop\n"
    assert not box.brokers()


def offered(capsys, line):
    assert main(["complete", "--", *line.split(" ")]) == 0
    return capsys.readouterr().out.split()


def test_every_command_option_and_argument_in_the_table_is_covered(box, capsys):
    listed = [name for name in table.COMMANDS if name not in table.HEADINGS[""]]
    assert offered(capsys, "") == listed == offered(capsys, "--json help ")
    for command in table.everything():
        if command.name.split()[0] in listed:
            assert offered(capsys, f"{command.name} -") == [*command.by_name, "--help"]


async def test_names_handles_and_ids_of_every_kind_are_offered(box, pair, capsys):
    a, b = pair
    (box.home / "config.toml").write_text('[profiles.echo]\ncommand = ["cat"]\n')
    await b.send("a", "Safe to merge?")
    (got,) = await a.take()
    sent = await a.reply(got.respond_to, "Ship it")
    grant, task = await a.grant(60, folder="."), await a.tasks.add("Fix it")
    worker = await a.workers.spawn("echo", "hello", wait=True)
    async with comms.connect("closed"):
        pass
    for line, wanted in {
        "reply ": got.respond_to,
        "cancel ": sent.id,
        "send b x --corrects m-": sent.id,
        "inspect x": got.exchange,
        "inspect --request ": sent.id,
        "log ": "b",
        "wait ": worker.name,
        "name --continue ": "closed",
        "join ": "closed",
        "forget ": "closed",
        "log c": "closed",
        "join --resume ": "b",
        "status --session ": "b",
        "revoke --grant ": grant.id,
        "spawn e": "echo",
        "stop ": worker.id,
        "task sh": "show",
        "task show ": task.id,
        f"task run {task.id} ": "echo",
        "task add x --depends-on ": task.id,
    }.items():
        assert wanted in offered(capsys, f"--session a {line}"), line
    assert "b" not in offered(capsys, "--session a forget ")
