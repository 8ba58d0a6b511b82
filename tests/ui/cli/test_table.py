"""Help, usage errors, and what a command imports."""

import json
import re
import shlex

import pytest

import comms
from comms import CommsError
from comms.commands import parsing
from comms.ui.commands import table

HEAVY = {
    "argparse",
    "asyncio",
    "pydantic",
    "prompt_toolkit",
    "typing",
    "filelock",
    "psutil",
    "dataclasses",
}


def test_version_help_and_a_typo_start_no_broker(box):
    assert box.run(None, "--version").stdout == f"comms {comms.__version__}\n"
    assert 'comms ask reviewer "Safe to merge?"' in box.run(None).stdout
    assert "example:" in box.run(None, "help", "send").stdout
    typo = box.run(None, "inbx", status=2)
    assert typo.stdout == "" and "Did you mean inbox?" in typo.stderr
    assert box.json(None, "peers", "--bogus", status=2)["error"]["code"] == "USAGE"
    assert not box.home.exists()


def test_common_options_may_come_first_and_an_action_may_follow_two_dashes(box):
    assert (
        json.loads(box.run(None, "--json", "--session", "x", "peers").stdout)["self"]["id"] == "x"
    )
    assert "Put the command first" in box.run("a", "--known", "peers", status=2).stderr
    assert box.run("a", "task", "--", "list").stdout == box.run("a", "task", "list").stdout


def test_options_and_words_are_told_apart_as_usual():
    def parsed(line):
        return vars(parsing.parse(table.load("send"), shlex.split(line)))

    for line, wanted in {
        "b '- an item'": {"text": "- an item"},
        "--ref=a=b b --ref '' -5": {"ref": ["a=b", ""], "to": "b", "text": "-5"},
        "b --subject=--x - --quiet": {"subject": "--x", "text": "-", "quiet": True},
        "b --subject 'a b' -- --quiet": {"subject": "a b", "text": "--quiet", "quiet": False},
    }.items():
        assert wanted.items() <= parsed(line).items()
    for line, cause in {
        "b x --subject": "needs a value",
        "b x --subject --quiet": "needs a value",
        "b x --quiet=no": "takes no value",
        "b x --subj s": "Did you mean --subject",
        "b -x": "goes after --",
    }.items():
        with pytest.raises(CommsError, match=cause):
            parsed(line)


def test_every_numeric_option_names_itself_when_its_number_is_absurd():
    tried = 0
    for command in table.everything():
        for declared in command.options:
            option = declared.label
            if "type" not in declared.options:
                continue
            for number in ("9" * 20, "-" + "9" * 20, "9" * 5000, "nan", "1e999", "five"):
                with pytest.raises(CommsError) as caught:
                    parsing.parse(command, [f"{option}={number}"])
                assert option in caught.value.message and caught.value.exit_status == 2
                tried += 1
    assert tried > 40


def test_the_warm_path_imports_nothing_heavy(box, b):
    b.send("a", "hello")
    handle = b.look(waiting=True)["messages"][0]["id"]
    commands = ["send b hi", "ask b hi --timeout 0.1", "inbox", "peers --json", "status", "name a"]
    commands += [
        "task add x",
        "task list",
        "task show t-1",
        "task claim t-1",
        "workers",
        "reserve x",
    ]
    for line in (*commands, f"inspect {handle}", "requests", "log", "pause", "complete -- ask b"):
        done = box.run("a", *line.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}, status=None)
        imported = set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.M))
        assert done.returncode in (0, 4) and "msgpack" in imported
        assert not imported & HEAVY, line
