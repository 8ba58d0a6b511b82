"""Help, usage errors, and what a command imports."""

import re
import shlex

import pytest

import comms
from comms.ui.cli import main, table

HEAVY = {"asyncio", "pydantic", "prompt_toolkit", "typing", "filelock", "psutil", "dataclasses"}
OWN = "looking", "control", "sending", "receiving", "upkeep", "completion"


@pytest.mark.parametrize(
    "name", [name for name, entry in table.COMMANDS.items() if entry[0] in OWN]
)
def test_help_shows_an_example_that_parses(name, capsys):
    with pytest.raises(SystemExit) as ended:
        main([name, "--help"])
    assert ended.value.code == 0
    examples = re.findall(
        rf"comms {name}\b([^|)#\n]*)", capsys.readouterr().out.split("example:")[1]
    )
    assert examples
    for example in examples:
        table.load(name).parse(shlex.split(example))


def test_version_help_and_a_typo_start_no_broker(box):
    assert box.run(None, "--version").stdout == f"comms {comms.__version__}\n"
    assert 'comms ask reviewer "Safe to merge?"' in box.run(None).stdout
    assert "example:" in box.run(None, "help", "send").stdout
    typo = box.run(None, "inbx", status=2)
    assert typo.stdout == "" and "Did you mean inbox?" in typo.stderr
    assert box.json(None, "peers", "--bogus", status=2)["error"]["code"] == "USAGE"
    assert not box.home.exists()


def test_the_warm_path_imports_nothing_heavy(box, b):
    b.send("a", "hello")
    handle = b.look(waiting=True)["messages"][0]["id"]
    commands = ["send b hi", "ask b hi --timeout 0.1", "inbox", "peers --json", "status", "name a"]
    for line in (*commands, f"inspect {handle}", "requests", "pause", "complete -- ask b"):
        done = box.run("a", *line.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}, status=None)
        imported = set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.M))
        assert done.returncode in (0, 4) and "msgpack" in imported
        assert not imported & HEAVY, line
