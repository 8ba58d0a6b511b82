"""Fuzz what reads a person's input, through to the broker: no traceback, and no broker ends.

The command runs in this process, so that an escaping exception fails the test, and many inputs fit
in a short time.
"""

import contextlib
import gc
import io
import json
import sys
from random import Random

import pytest

from comms.ui.cli import main
from comms.ui.commands import table

from .seeded import SEARCH

CONFIG = """inbound = "ask"
loop_limit = 5
effort_seconds = { quick = 1.5 }
[profiles.cat]
command = ["cat"]
timeout = 60
spawn = ["cat"]
[profiles.cat.effort.quick]
timeout = 5
[profiles.reader]
host = "pi"
tools = ["read"]
args = ["--thinking", "low"]
"""
SCHEMA = {
    "type": "object",
    "properties": {"a": {"$ref": "#/$defs/a"}, "b": {"pattern": "^a+$", "multipleOf": 2}},
    "$defs": {"a": {"type": "array", "items": {"enum": [1, "two"]}}},
}
BATCH = [{"profile": "cat", "text": "One", "cwd": ".", "timeout": 5, "schema": SCHEMA}] * 2
VALUES = [
    *("", " ", "-", "--", "0", "-1", "1e400", "nan", "inf", "9" * 20, "9" * 5000, "0x10", "5m"),
    *("b", "cat", "t-1", "m-1", "x-1", "h-aaaa", "w-00000000", "id:", "b@box", ".", "/", "~"),
    *("\udcff", "世界", "\x1b[2J", "\n", "%s{}", "'\"", "*", "../..", "x" * 300, "/dev/null"),
]
LITERALS = [
    *("null", "true", "[]", "{}", '""', "-1", "1e400", "nan", "9" * 30, "9" * 5000, "1.5"),
    *('"\\u0000"', '"\\ud800"', '["a", 1]', "[[]]", "1979-05-27", "[" * 2000 + "]" * 2000),
]
# These wait for input or for a peer, take a screen, end the broker, or reach beyond the home.
LEFT_OUT = {
    *("ask", "join", "serve", "hub", "wait", "mcp", "hook", "pi", "demo", "doctor", "setup"),
    *("broker", "backup", "restore", "net"),
}
WAITING = {"--wait", "--follow", "--wait-approval", "--idle"}


@pytest.fixture
def comms(box, monkeypatch):
    """Runs a command as `a`. At the end, the first broker has to be there, with a clean log."""
    witness, _ = box.contacts()
    monkeypatch.setenv("COMMS_SESSION", "a")
    monkeypatch.setattr(gc, "freeze", lambda: None)

    def run(*argv):
        streams = [io.TextIOWrapper(io.BytesIO(), errors="backslashreplace") for _ in range(3)]
        with monkeypatch.context() as patch, contextlib.suppress(SystemExit):
            for name, stream in zip(("stdin", "stdout", "stderr"), streams, strict=True):
                patch.setattr(sys, name, stream)
            assert main(list(argv)) in (0, 1, 2, 3, 4, 5), argv
        assert (box.home / "broker.log").read_text() == "", argv

    yield run
    assert witness.ok("ping") == {}


def mutations(text, count):
    """Copies with one value replaced by an odd one, or with a few bytes changed, cut or moved."""
    random = Random(len(text))
    for _ in range(int(SEARCH or count)):
        data = text.encode()
        starts = [at + 2 for at in range(len(data)) if data[at : at + 2] in (b": ", b"= ")]
        if random.random() < 0.7:
            start = random.choice(starts)
            ends = [at for at in range(start, len(data)) if data[at] in b",}\n"]
            yield data[:start] + random.choice(LITERALS).encode() + data[ends[0] :]
        else:
            start, end = sorted(random.randrange(len(data)) for _ in range(2))
            filling = random.choice([b"", random.randbytes(2), data[start:end] * 2])
            yield data[:start] + filling + data[random.choice([start, end]) :]


def test_no_config_breaks_a_command_or_the_broker(box, comms):
    for data in mutations(CONFIG, 120):
        (box.home / "config.toml").write_bytes(data)
        comms("profiles")
        comms("spawn", "cat", "Hello")


def test_no_project_file_breaks_a_command_or_the_broker(box, comms):
    (box.home / "config.toml").write_text(CONFIG)
    for data in mutations("[profiles.cat]\ntimeout = 5\nspawn = []\nwrite = false\n", 40):
        (box.cwd / ".comms.toml").write_bytes(data)
        comms("spawn", "cat", "Hello")


@pytest.mark.parametrize(
    ("sample", "words"),
    [(BATCH, ["--batch"]), (SCHEMA, ["cat", "Hello", "--schema"])],
    ids=["batch", "schema"],
)
def test_no_batch_or_schema_breaks_a_command_or_the_broker(box, comms, sample, words):
    (box.home / "config.toml").write_text(CONFIG)
    for data in mutations(json.dumps(sample), 120):
        (box.cwd / "input.json").write_bytes(data)
        comms("spawn", *words, "input.json")


def test_no_arguments_break_a_command_or_the_broker(box, comms):
    (box.home / "config.toml").write_text(CONFIG)
    comms("task", "add", "A task")
    random = Random(0)
    for command in table.everything():
        name, *action = command.name.split()
        for _ in range(0 if name in LEFT_OUT else int(SEARCH or (5 if action else 25))):
            argv = [name, *action]
            for each in command.arguments:
                value = str(random.choice(list(each.options.get("choices", VALUES))))
                if each.is_word:
                    argv += [value] * (random.random() < 0.9)
                elif each.label not in WAITING and random.random() < 0.2:
                    argv += [each.label] if each.is_flag else [each.label, value]
            if "wait" not in argv:
                comms(*argv)
