"""From the words that a person typed to a command's arguments, in a shell and behind a slash.

argparse is not used: importing it and building a parser takes a third of a bare Python start.
"""

from __future__ import annotations

from comms.commands.declaring import Args, Argument, Command, near_miss
from comms.commands.files import read_text
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint

_LARGEST = 10**15  # far beyond any count or time, and within what JSON, msgpack and SQLite hold


def parse(command: Command, argv: list[str]) -> Args:
    """The arguments, checked. It reads no file: see `read_files`."""
    args = Args(**{each.dest: each.default for each in command.arguments})
    words: list[str] = []
    left = iter(argv)
    for typed in left:
        if typed == "--":
            words += left
        elif _is_option(typed):
            name, equals, value = typed.partition("=")
            option = _find(command, name)
            if option.is_flag and equals:
                raise _wrong(command, f"{name} takes no value.")
            if not (option.is_flag or equals) and _is_option(value := next(left, "--")):
                raise _wrong(command, f"{name} needs a value: {option.usage}.")
            _store(args, option, option.is_flag or _converted(command, option, value))
        else:
            words.append(typed)

    given = [each.dest for each in command.options if getattr(args, each.dest) != each.default]
    placed = command.place(words, given)
    for word in command.words:
        if word.dest in placed:
            _check_choice(command, word, placed[word.dest])
            setattr(args, word.dest, placed[word.dest])
    command.check(args, lambda argument: argument.label)
    return args


def read_files(command: Command, args: Args, stdin: bool) -> None:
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


def _is_option(word: str) -> bool:
    """`-` is standard input, `-5` a number, and `- first item` text."""
    name = word.partition("=")[0]
    return name.startswith("-") and " " not in name and bool(name[1:].strip("0123456789."))


def _find(command: Command, name: str) -> Argument:
    if name in command.by_name:
        return command.by_name[name]
    cause = f"{name[:40]} does not go with {command.name}.{near_miss(name, command.by_name)}"
    if any(word.rest for word in command.words):
        cause += " Text that starts with a dash goes after --."
    raise _wrong(command, cause)


def _store(args: Args, option: Argument, value: object) -> None:
    if option.options.get("action") == "append":
        value = [*(getattr(args, option.dest) or ()), value]
    setattr(args, option.dest, value)


def _converted(command: Command, option: Argument, word: str) -> object:
    """As its option declares. A number that nothing could use is refused."""
    name = option.label
    convert = option.options.get("type", str)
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
    _check_choice(command, option, word)
    return value


def _check_choice(command: Command, argument: Argument, word: str) -> None:
    if (choices := argument.options.get("choices")) and word not in choices:
        cause = f"{word[:40]!r} is not one of: {', '.join(choices)}."
        if argument.is_word:
            raise command.misuse(cause)
        raise _wrong(command, f"{argument.label}: {cause}")


def _wrong(command: Command, cause: str) -> CommsError:
    see = Hint("{} shows how it is used.", Do("help", *command.name.split()))
    return CommsError("USAGE", cause, see)
