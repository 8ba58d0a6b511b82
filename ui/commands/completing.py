"""What may stand at the end of a half-typed line, from the table and each command's arguments."""

from __future__ import annotations

from comms.commands.declaring import Argument, Command, Group

from . import candidates, table
from .candidates import Candidate


def expected(before: list[str], word: str, in_shell: bool) -> list[Candidate] | str:
    """The candidates for `word`, or else the kind of word that the broker has to be asked for."""
    if before[:1] == ["help"] and len(before) < 3 and not word.startswith("-"):
        named = expected(before[1:], word, in_shell)
        return [] if isinstance(named, str) else named
    rows = {name: about for part in table.listed(in_shell).values() for name, about in part.items()}
    if not before:
        return list(rows.items())
    if before[0] not in rows:
        return []
    found = table.load(before[0])
    if isinstance(found, Group) and not before[1:] and not word.startswith("-"):
        return [(name, action.summary) for name, action in found.actions.items()]
    return _argument(*table.choose(before[0], before[1:]), word, in_shell)


def _argument(
    command: Command, before: list[str], word: str, in_shell: bool
) -> list[Candidate] | str:
    options = {name: each for name, each in command.by_name.items() if in_shell or not each.shell}
    open_option, words = place(before, [name for name in options if not options[name].is_flag])
    if open_option:
        return _values(options[open_option])
    wanted = command.wanted([options[each].dest for each in before if each in options])
    in_text = not in_shell and any(each.rest for each in wanted[: len(words)])
    if word.startswith("-") and "--" not in before and not in_text:
        return [(name, option.options.get("help", "")) for name, option in options.items()]
    if len(words) < len(wanted):
        return _values(wanted[len(words)])
    return _values(wanted[-1]) if wanted and wanted[-1].is_many else []


def _values(argument: Argument) -> list[Candidate] | str:
    if choices := argument.options.get("choices"):
        return [(choice, "") for choice in choices]
    return kind_of(argument) or []


def kind_of(argument: Argument) -> str | None:
    return argument.complete or candidates.KINDS.get(argument.metavar.strip("- "))


def place(before: list[str], valued: list[str]) -> tuple[str | None, list[str]]:
    """The option that still waits for its value, if any, and the words that are not options."""
    option: str | None = None
    words: list[str] = []
    for index, word in enumerate(before):
        if option:
            option = None
        elif word == "--":
            return None, words + before[index + 1 :]
        elif word in valued:
            option = word
        elif word and not word.startswith("--"):
            words.append(word)
    return option, words
