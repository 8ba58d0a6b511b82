"""From the words that a person typed to a command's arguments, in a shell and behind a slash."""

from __future__ import annotations

import argparse

from comms.commands.files import read_text
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from comms.commands.declaring import Argument, Command

_LITERAL = "\0"  # no real argument holds this, so it can shield those after `--` from argparse
_LARGEST = 10**15  # far beyond any count or time, and within what JSON, msgpack and SQLite hold


def parse(command: Command, argv: list[str]) -> argparse.Namespace:
    """The arguments, checked. It reads no file: see `read_files`."""
    if "--" in argv:
        end = argv.index("--")
        argv = argv[:end] + [_LITERAL + word for word in argv[end + 1 :]]
    parser = _Parser(command)
    parser.add_argument(_LITERAL, nargs="*")
    for option in command.options:
        options = dict(option.options)
        if not option.is_flag:
            options["type"] = _reader(command, option)
        parser.add_argument(*option.names, **options)
    args, unknown = parser.parse_known_intermixed_args(argv)
    if unknown:
        name = unknown[0].partition("=")[0]
        cause = f"{name[:40]} does not go with {command.name}."
        if any(word.rest for word in command.words):
            cause += " Text that starts with a dash goes after --."
        raise _wrong(command, cause)

    words = [word.removeprefix(_LITERAL) for word in vars(args).pop(_LITERAL)]
    given = [each.dest for each in command.options if getattr(args, each.dest) != each.default]
    placed = command.place(words, given)
    for word in command.words:
        value = placed.get(word.dest, word.default)
        choices = word.options.get("choices")
        if choices and word.dest in placed and value not in choices:
            raise command.misuse(f"{value[:40]!r} is not one of: {', '.join(choices)}.")
        setattr(args, word.dest, value)
    command.check(args, lambda argument: argument.label)
    return args


def read_files(command: Command, args: argparse.Namespace, stdin: bool) -> None:
    """Put what files hold in place of their names. `stdin` says whether `-` can be read."""
    for argument in command.arguments:
        if argument.stdin and stdin and getattr(args, argument.dest) == "-":
            setattr(args, argument.dest, read_text("-"))
    for argument in command.arguments:
        value = getattr(args, argument.dest)
        if value is None or not (argument.read or argument.fills):
            continue
        if argument.read:
            if value == "-" and not stdin:
                raise command.misuse(f"{argument.label} can read standard input only in a shell.")
            value = argument.read(value)
        setattr(args, argument.fills or argument.dest, value)


def _reader(command: Command, option: Argument) -> Callable[[str], object]:
    """Converts a word as its option declares, and refuses a number that nothing could use."""
    name = option.label
    convert = option.options.get("type", str)

    def read(word: str) -> object:
        word = word.removeprefix(_LITERAL)
        try:
            value = convert(word)
        except ValueError:
            wanted = "a whole number" if convert is int else "a number"
            raise _wrong(command, f"{name} takes {wanted}, not {word[:40]!r}.") from None
        except CommsError as error:
            raise CommsError("USAGE", f"{name}: {error.message}", error.hint) from None
        # Written with `not`, so that it catches NaN too.
        if isinstance(value, int | float) and not abs(value) < _LARGEST:
            cause = f"{name} cannot be {word[:40]}: that is out of range."
            raise CommsError("BAD_INPUT", cause, "Give a smaller number.")
        return value

    return read


def _wrong(command: Command, cause: str) -> CommsError:
    see = Hint("{} shows its options.", Do("help", *command.name.split()))
    return CommsError("USAGE", cause, see)


class _Parser(argparse.ArgumentParser):
    def __init__(self, command: Command) -> None:
        super().__init__(
            prog=command.name,
            usage="-",  # composing it takes a millisecond
            # Given a width, argparse does not import shutil to find one.
            formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80),
            allow_abbrev=False,
            add_help=False,
        )
        self._command = command

    def error(self, message: str) -> NoReturn:
        raise _wrong(self._command, f"{self.prog}: {message.replace(_LITERAL, '')}.")
