"""Declaring a command: `@command(example, arg(...), flag(...))` above a function of its name.

`arg` takes what argparse's `add_argument` does, and `complete=`, the kind of word that Tab offers
(see `slash/candidates.py`). Without it the kind follows from the metavar.
"""

from __future__ import annotations

import argparse

from comms.protocol.errors import CommsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from .run import Run

    Argument = tuple[tuple[str, ...], dict[str, Any]]
    Function = Callable[[Run, argparse.Namespace], int | None]

_LITERAL = "\0"  # no real argument holds this, so it can shield those after `--` from argparse
_LARGEST = 10**15  # far beyond any count or time, and within what JSON, msgpack and SQLite hold


def arg(*names: str, **options: Any) -> Argument:
    return names, options


def flag(name: str, help: str) -> Argument:
    return arg(name, action="store_true", help=help)


COMMON = (
    flag("--json", "print one JSON object"),
    arg(
        "--session",
        metavar="ID",
        complete="session",
        help="act as this session (default: $COMMS_SESSION, or this terminal's)",
    ),
)


def command(example: str, *arguments: Argument) -> Callable[[Function], Command]:
    """The function's name is the command's, and its docstring goes into the help."""
    return lambda function: Command(function, example, arguments)


class Command:
    def __init__(self, function: Function, example: str, arguments: tuple[Argument, ...]) -> None:
        self.function, self.example, self.arguments = function, example, (*arguments, *COMMON)
        self.summary = ""  # the table gives it

    def parse(self, argv: list[str]) -> argparse.Namespace:
        if "--" in argv:
            end = argv.index("--")
            argv = argv[:end] + [_LITERAL + word for word in argv[end + 1 :]]
        args = self._parser(helping="-h" in argv or "--help" in argv).parse_intermixed_args(argv)
        for key, value in vars(args).items():
            if isinstance(value, list):
                setattr(args, key, [_unshielded(each) for each in value])
            else:
                setattr(args, key, _unshielded(value))
        return args

    def _parser(self, helping: bool) -> _Parser:
        details = (self.function.__doc__ or "").replace("\n    ", "\n")
        parser = _Parser(
            prog=f"comms {self.function.__name__}",
            usage=None if helping else "-",  # composing it takes a millisecond
            description=f"{self.summary}. {details}",
            epilog="example:\n  " + self.example.replace("\n", "\n  "),
            # Given a width, argparse does not import shutil to find one.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(
                prog, width=None if helping else 80
            ),
            allow_abbrev=False,
        )
        for names, declared in self.arguments:
            options = {key: value for key, value in declared.items() if key != "complete"}
            if "type" in options or "choices" in options:
                options["type"] = _reader(names[0], options.get("type", str))
            parser.add_argument(*names, **options)
        return parser


def _unshielded(value: object) -> object:
    return value.removeprefix(_LITERAL) if isinstance(value, str) else value


def _reader(name: str, convert: Callable[[str], object]) -> Callable[[str], object]:
    """Converts a word as its argument declares, and refuses a number that nothing could use."""

    def read(word: str) -> object:
        word = word.removeprefix(_LITERAL)
        try:
            value = convert(word)
        except ValueError:
            wanted = "a whole number" if convert is int else "a number"
            raise CommsError("USAGE", f"{name} takes {wanted}, not {word[:40]!r}.") from None
        except CommsError as error:
            raise CommsError("USAGE", f"{name}: {error.message}", error.hint) from None
        # Written with `not`, so that it catches NaN too.
        if isinstance(value, int | float) and not abs(value) < _LARGEST:
            cause = f"{name} cannot be {word[:40]}: that is out of range."
            raise CommsError("BAD_INPUT", cause, "Give a smaller number.")
        return value

    return read


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        cause = f"{self.prog}: {message.replace(_LITERAL, '')}."
        if "unrecognized" in message:
            cause += " Put text in quotes, and after -- if it starts with a dash."
        raise CommsError("USAGE", cause, f"Run {self.prog} --help for an example.")
