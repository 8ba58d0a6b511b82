"""From a line behind a slash to the words that a shell would have given the same command.

No shell is involved, so text needs no quotes: it runs to the end of the line. Options stand before
it. One that stands after it is refused, since either reading could be the wrong one.
"""

import re

from comms.commands.declaring import Argument, Command

_WORD = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|(\S+))(?:\s|\Z)""")


def first(line: str) -> tuple[str, str]:
    """The first word, without its quotes, and the rest exactly as typed."""
    if not (match := _WORD.match(line)):
        return "", ""
    return match[match.lastindex or 0], line[match.end() :]


def split(command: Command, line: str) -> list[str]:
    options = command.by_name
    typed: list[str] = []
    given: list[str] = []
    words: list[str] = []
    only_words = False  # after `--`
    while line.strip():
        word, rest = first(line)
        wanted = command.wanted(given)[len(words) :]
        if line.lstrip().startswith("--") and not only_words:
            only_words = word == "--"
            if option := options.get(word.partition("=")[0]):
                if option.shell:
                    raise command.misuse(f"{option.label} works only in a shell.")
                given.append(option.dest)
                if word in options and not option.is_flag and rest.strip():
                    value, rest = _up_to_an_option(rest) if option.rest else first(rest)
                    word = f"{word}={value}"
            if not only_words:
                typed.append(word)
        elif wanted and wanted[0].rest == "name" and not only_words:
            word, rest = _up_to_an_option(line)
            words.append(word)
        elif wanted and wanted[0].rest and not _is_quoted(wanted[0], line, options):
            if not only_words:
                _refuse_late_option(command, wanted[0], line, options)
            words.append(line if wanted[0].rest == "message" else line.strip())
            break
        else:
            words.append(word)
        line = rest
    return [*typed, "--", *words]


def _up_to_an_option(line: str) -> tuple[str, str]:
    """For a name or a search, which may have spaces in it."""
    if line.lstrip()[0] not in "\"'":
        value, dashes, rest = line.partition(" --")
        return value.strip(), dashes + rest
    return first(line)


def _is_quoted(argument: Argument, line: str, options: dict[str, Argument]) -> bool:
    """Whether the text is one word in quotes, as in a shell. A whole message keeps its quotes."""
    word, rest = first(line)
    if line.lstrip().startswith(word) and word:
        return False
    if rest.strip():
        return first(rest)[0].partition("=")[0] in options
    return argument.rest != "message"


def _refuse_late_option(
    command: Command, argument: Argument, text: str, options: dict[str, Argument]
) -> None:
    words = [word.partition("=")[0] for word in text.split()]
    if argument.rest == "message":  # it may speak of an option, but not end with one
        words = words[-2:]
    for word in words:
        if word.startswith("--") and word in options:
            cause = f"{word} goes before the text. If it is part of the text, begin that with --."
            raise command.misuse(cause)
