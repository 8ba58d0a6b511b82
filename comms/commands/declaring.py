"""Declaring a command: `@command(example, arg(...), flag(...))` above a function of its name.

A body that is `async def body(front, args)` runs in every front end. A plain `def body(run, args)`
is for a shell alone. Either returns an exit status, or None for 0, and its docstring is its help.
"""

from __future__ import annotations

from types import SimpleNamespace

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Literal

    from comms.commands.front import Front

    Body = Callable[[Any, "Args"], Any]
    Rest = Literal["", "name", "words", "message"]


class Args(SimpleNamespace):
    """A command's arguments, each under its `dest`."""


class Argument:
    """A word or an option. `options` mean what they do to argparse: `help`, `metavar`, `dest`,
    `default`, `type`, `choices`, `action` (append or store_true) and a word's `nargs`. Besides:

    complete  the kind of word that Tab offers, where the metavar does not say (see candidates.py)
    needs     it is refused without one of these arguments
    without   it is refused beside any of these. A word is then not looked for at all.
    fills     it is another way to give that argument, as `--file` is for TEXT
    read      turns what was typed, such as a path, into the value. A tool gives the value itself.
    stdin     `-` stands for standard input
    rest      behind a slash it takes the rest of the line: a "name", "words" or a typed "message"
    shell     only a shell has it
    """

    def __init__(
        self,
        *names: str,
        complete: str = "",
        needs: str = "",
        without: str = "",
        fills: str = "",
        read: Callable[[str], object] | None = None,
        stdin: bool = False,
        rest: Rest = "",
        shell: bool = False,
        **options: Any,
    ) -> None:
        self.names = names
        self.options = options
        self.complete = complete
        self.needs = needs.split()
        self.without = without.split()
        self.fills = fills
        self.read = read
        self.stdin = stdin
        self.rest = rest
        self.shell = shell
        self.is_word = not names[0].startswith("-")
        self.is_flag = options.get("action") == "store_true"
        self.is_many = options.get("nargs") in ("*", "+")
        self.required = self.is_word and options.get("nargs") not in ("?", "*")
        self.dest: str = options.get("dest") or names[0].lstrip("-").replace("-", "_")
        self.metavar: str = options.get("metavar") or self.dest.upper()
        self.label = self.metavar if self.is_word else names[0]

    @property
    def default(self) -> object:
        if self.is_many:
            return []
        return False if self.is_flag else self.options.get("default")

    @property
    def usage(self) -> str:
        if self.is_flag:
            return self.label
        if not self.is_word:
            return f"{self.label} {self.metavar}"
        word = self.metavar if self.required else f"[{self.metavar}]"
        return f"{word}..." if self.is_many else word


arg = Argument


def flag(name: str, help: str, **options: Any) -> Argument:
    return Argument(name, action="store_true", help=help, **options)


COMMON = (
    flag("--json", "print one JSON object", shell=True),
    arg(
        "--session",
        metavar="ID",
        complete="session",
        shell=True,
        help="act as this session (default: $COMMS_SESSION, or this terminal's)",
    ),
)


def command(example: str, *arguments: Argument) -> Callable[[Body], Command]:
    return lambda body: Command(body, example, arguments)


class Command:
    def __init__(self, body: Body, example: str, arguments: Sequence[Argument]) -> None:
        self.body = body
        self.example = example
        self.name = body.__name__.rstrip("_")  # a group puts its own name before this
        self.arguments = (*arguments, *COMMON)
        self.words = [each for each in self.arguments if each.is_word]
        self.options = [each for each in self.arguments if not each.is_word]
        self.by_name = {name: option for option in self.options for name in option.names}
        self.summary = ""  # the table or the group gives it
        self.details = " ".join((body.__doc__ or "").split())

    def usage(self, given: Sequence[str] = ()) -> str:
        """What follows its name: its words, and any of the options `given` that change those."""
        changing = [dest for word in self.words for dest in word.without if dest in given]
        shown = [option for option in self.options if option.dest in changing]
        return "".join(f" {each.usage}" for each in (*shown, *self.wanted(given)))

    def forms(self) -> list[str]:
        """Each way in which its words can stand."""
        changing = [dest for word in self.words for dest in word.without]
        return list(dict.fromkeys([self.usage(), *(self.usage([dest]) for dest in changing)]))

    async def call(self, front: Front, **values: object) -> int:
        """Run it with its arguments by name, as a tool or the hub has them."""
        known = {each.dest: each.default for each in self.arguments if not each.shell}
        if unknown := values.keys() - known.keys():
            raise self.misuse(f"{front.label(min(unknown))} does not go with {self.name}.")
        args = Args(**{each.dest: each.default for each in self.arguments} | values)
        self.check(args, lambda argument: front.label(argument.dest))
        return await self.body(front, args) or 0

    def check(self, args: Args, label: Callable[[Argument], str]) -> None:
        """Refuse what is missing, and what does not apply."""
        by_dest = {each.dest: each for each in self.arguments}
        given = {dest for dest, each in by_dest.items() if getattr(args, dest) != each.default}
        for argument in self.arguments:
            if argument.dest not in given:
                continue
            if argument.needs and given.isdisjoint(argument.needs):
                needed = " or ".join(label(by_dest[dest]) for dest in argument.needs)
                raise self.misuse(f"{label(argument)} goes only with {needed}.")
            for other in sorted(given.intersection(argument.without)):
                raise self.misuse(f"{label(argument)} does not go with {label(by_dest[other])}.")
        filled = [by_dest[dest].fills for dest in given if by_dest[dest].fills]
        if len(filled) > len(set(filled) - given):
            raise self.misuse("Give the text once.")
        given.update(filled)
        for word in self.words:
            if word.required and given.isdisjoint([word.dest, *word.without]):
                raise self.misuse(f"{label(word)} is missing.", list(given))

    def place(self, words: Sequence[str], given: Sequence[str]) -> dict[str, Any]:
        """Which argument each word is, beside the options that are `given`."""
        placed: dict[str, Any] = {}
        left = list(words)
        for word in self.wanted(given):
            if word.is_many:
                placed[word.dest] = left
                left = []
            elif left:
                placed[word.dest] = left.pop(0)
        if left:
            cause = f"Nothing was done: {left[0][:40]!r} does not belong here."
            if any(word.rest for word in self.words):
                cause += " Put text in quotes."
            raise self.misuse(cause, given)
        return placed

    def wanted(self, given: Sequence[str]) -> list[Argument]:
        """The words that it takes beside these options."""
        return [
            word
            for word in self.words
            if set(given).isdisjoint(word.without) and set(given).issuperset(word.needs)
        ]

    def values(self, do: Do) -> dict[str, Any]:
        """A hint's command as arguments by name, from which a tool call can be worded."""
        by_name = {each.label[2:].replace("-", "_"): each.dest for each in self.options}
        options = {by_name[name]: value for name, value in do.options.items() if value is not False}
        return self.place(do.words, list(options)) | options

    def misuse(self, cause: str, given: Sequence[str] = ()) -> CommsError:
        return CommsError("USAGE", cause, Hint("Type: {}{}", Do(self.name), self.usage(given)))


class Group:
    """A command whose first word is an action. Each action is a command, given with its summary."""

    def __init__(self, name: str, default: str, actions: dict[Command, str]) -> None:
        self.name = name
        self.default = default
        self.summary = ""
        self.actions = {action.name: action for action in actions}
        for action, summary in actions.items():
            action.name = f"{name} {action.name}"
            action.summary = summary

    def choose(self, argv: list[str]) -> tuple[Command | None, list[str]]:
        """The action that these words name, if any, and the others. Options may come before it."""
        options = [option for action in self.actions.values() for option in action.options]
        valued = {option.label for option in options if not option.is_flag}
        for index, word in enumerate(argv):
            if word.startswith("-") or (index and argv[index - 1] in valued):
                continue
            return self.action(word), argv[:index] + argv[index + 1 :]
        return None, argv

    def action(self, word: str) -> Command:
        if word not in self.actions:
            cause = f"{word[:40]!r} is not an action of {self.name}.{near_miss(word, self.actions)}"
            raise CommsError("USAGE", cause, Hint("{} lists them.", Do("help", self.name)))
        return self.actions[word]


def near_miss(typed: str, known: Sequence[str] | dict[str, Any]) -> str:
    import difflib

    return "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(typed, known, 1))
