"""One table serves every front end: the same words mean the same, and every hint can be typed."""

import ast
import re
import shlex
from pathlib import Path

import pytest

from comms.commands import parsing
from comms.commands.front import SessionFront
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.ui.cli import main
from comms.ui.commands import candidates, completing, table
from comms.ui.slash.commands import Slash

ROOT = Path(__file__).parents[2]
COMMANDS = table.everything()


class Nowhere:
    async def show(self, draw):
        pass


def sample(argument, file):
    """What is typed for it, and the value that the body should get."""
    if argument.is_flag:
        return [argument.label], True
    kind = argument.options.get("type")
    typed, value = "two words", "two words"
    if choices := argument.options.get("choices"):
        typed = value = choices[-1]
    elif kind:
        typed, value = "3", kind("3")
    elif argument.read:
        typed, value = str(file), argument.read(str(file))
    elif argument.is_word and argument.rest == "message":
        typed = value = "text"
    if argument.is_many or argument.options.get("action") == "append":
        value = [value]
    return ([typed] if argument.is_word else [argument.label, typed]), value


def lines(command, file):
    """For each argument, a line that has it, with all else that the command then requires."""
    by_dest = {each.dest: each for each in command.arguments}
    for argument in command.arguments:
        given = [argument, *(by_dest[dest] for dest in argument.needs[:1])]
        dests = [each.dest for each in given]
        filled = [each.fills for each in given]
        words = [word for word in command.wanted(dests) if word.dest not in filled]
        last = max(
            (n for n, word in enumerate(words) if word.required or word in given), default=-1
        )
        given = [each for each in given if not each.is_word] + words[: last + 1]
        typed = [word for each in given for word in sample(each, file)[0]]
        yield argument, typed, {each.fills or each.dest: sample(each, file)[1] for each in given}


async def test_every_action_and_option_means_the_same_in_each_front_end(pair, box, monkeypatch):
    slash = Slash(pair[0], Nowhere())
    file = box.cwd / "input.json"
    file.write_text('{"a": 1}')
    got = []

    async def record(front, args):
        got.append(vars(args))

    for command in COMMANDS:
        in_shell_alone = table.only_in_shell(command.name.split()[0])
        monkeypatch.setattr(
            command,
            "body",
            (lambda run, args: got.append(vars(args))) if in_shell_alone else record,
        )
        for argument, typed, values in lines(command, file):
            line = f"{command.name} {shlex.join(typed)}"
            assert main([*command.name.split(), *typed]) == 0, line
            in_shell = got.pop()
            assert values.items() <= in_shell.items(), line
            failure = await slash.attempt(line)
            if in_shell_alone or argument.shell:
                assert "only in a shell" in failure.message and not got, line
                continue
            assert (failure, got.pop()) == (None, in_shell), line
            await command.call(SessionFront(pair[0], human=False), **values)
            assert values.items() <= got.pop().items(), line


async def test_an_option_of_another_command_is_refused_in_each_front_end(pair, capsys, tmp_path):
    slash = Slash(pair[0], Nowhere())
    (file := tmp_path / "input.json").write_text("{}")
    others = sorted({option.label for command in COMMANDS for option in command.options})
    for number, command in enumerate(COMMANDS):
        own = [name for option in command.options for name in option.names]
        *_, (_, typed, values) = lines(command, file)
        typed = typed[2:]  # less --session
        del values["session"]
        for stray in [name for name in others if name not in own][number % 9 :: 9]:
            assert main([*command.name.split(), stray, *typed]) == 2
            assert f"{stray} does not go with {command.name}" in capsys.readouterr().err
            failure = await slash.attempt(f"{command.name} {stray} {shlex.join(typed)}")
            assert failure.code == "USAGE"
        with pytest.raises(CommsError, match="`stray` does not go with"):
            await command.call(SessionFront(pair[0], human=False), stray=True, **values)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_it_has_its_own_help_with_an_example_that_parses_and_words_that_tab_knows(command, capsys):
    assert main([*command.name.split(), "--help"]) == 0
    usage, _, examples = capsys.readouterr().out.partition("example:")
    assert usage.startswith(f"usage: comms {command.name} ")
    typed = re.findall(r"comms ([^|)#<>&;\n]*)", examples)
    assert typed
    for name, *argv in map(shlex.split, typed):
        parsing.parse(*table.choose(name, argv))
    for argument in command.arguments:
        assert argument.label in usage
        if not (argument.is_flag or "choices" in argument.options):
            assert completing.kind_of(argument) in candidates.KINDS.values(), argument.label


def hinted_commands():
    """Each `Do(...)` in the source whose command is written out."""
    for path in (p for top in ("comms", "broker", "ui") for p in (ROOT / top).rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "Do":
                name = call.args[0]
                if isinstance(name, ast.Constant):
                    yield f"{path.relative_to(ROOT)}:{call.lineno}", name.value, call


def test_every_hint_names_a_command_and_options_that_exist():
    wrong = []
    found = list(hinted_commands())
    for where, name, call in found:
        options = {each.arg: True for each in call.keywords if each.arg}
        words = ["x" for each in call.args[1:] if not isinstance(each, ast.Starred)]
        try:
            command, more = table.choose(name.split()[0], name.split()[1:])
            command.values(Do(name, *more, *words, **options))
        except (CommsError, KeyError) as error:
            wrong.append(f"{where}: {error}")
    assert len(found) > 50 and wrong == []


def test_a_hint_is_worded_by_each_front_end_and_survives_the_wire():
    hint = Hint(
        "{} waits. Run {}.", "a {} b", Do("task accept", "t 1", merge=True), person="{}: {}"
    )
    error = CommsError.load(CommsError("TASK_STATE", "No.", hint).dump())
    assert error.public()["next_action"] == "a {} b waits. Run comms task accept 't 1' --merge."
    assert "hint" not in error.public()
    slash = error.worded(lambda do: do.line("/comms"), person=True)
    assert slash.next_action == "a {} b: /comms task accept 't 1' --merge"
    accept, _ = table.choose("task", ["accept"])
    assert accept.values(error.hint.gaps[1]) == {"tasks": ["t 1"], "merge": True}
