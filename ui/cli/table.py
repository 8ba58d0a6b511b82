"""Every command: its module, its line of help, and how its arguments are read."""

from __future__ import annotations

import argparse
import sys

from comms.protocol.errors import CommsError

from ..render.text import Line, flow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from .run import Run

    Argument = tuple[tuple[str, ...], dict[str, Any]]
    Function = Callable[[Run, argparse.Namespace], int | None]

# heading: {command: (its module in this package, summary)}. Commands under "" are not listed.
GROUPS = {
    "Talk": {
        "peers": ("looking", "List who is here"),
        "name": ("control", "Label this session"),
        "ask": ("sending", "Send a message and wait for the reply"),
        "send": ("sending", "Send a message"),
        "reply": ("sending", "Answer a message by its return handle"),
        "inbox": ("receiving", "Take the waiting messages"),
        "cancel": ("sending", "Withdraw a message that is still unread"),
        "join": ("receiving", "Open the console: live mail and a composer"),
        "serve": ("receiving", "Answer each message with a program's output"),
    },
    "Decide": {
        "requests": ("looking", "List what waits for approval, and the grants"),
        "approve": ("control", "Answer requests, pair with a peer, or make a grant"),
        "revoke": ("control", "End one contact, all of them, or a grant"),
        "pause": ("control", "Hold all incoming mail"),
        "resume": ("control", "Let mail in again"),
    },
    "Look": {
        "inspect": ("looking", "Read mail, exchanges and states, changing nothing"),
        "hub": ("looking", "Watch and steer every session on one live screen"),
        "status": ("looking", "Show this session and the broker"),
    },
    "Delegate": {
        "profiles": ("workers", "Show what each worker profile resolves to"),
        "spawn": ("workers", "Start a worker and hand it an assignment"),
        "workers": ("workers", "List the workers, or show one"),
        "steer": ("workers", "Send a running worker new directions"),
        "followup": ("workers", "Give a finished worker more to do"),
        "stop": ("workers", "Stop a worker and all that it spawned"),
        "task": ("tasks", "Keep the task board"),
    },
    "Look after": {
        "setup": ("setup", "Put comms into Pi, Claude Code or Codex"),
        "doctor": ("setup", "Check everything, changing nothing"),
        "mcp": ("hosts", "Serve the agent tools over MCP"),
        "demo": ("upkeep", "See it all work, in a temporary home"),
        "completion": ("completion", "Print the completion script for a shell"),
        "prune": ("upkeep", "Drop old history"),
        "broker": ("upkeep", "Stop the broker"),
    },
    "": {
        "hook": ("hosts", "Report an event of Claude Code or Codex"),
        "pi": ("pi", "Be the Pi extension's child"),
        "complete": ("completion", "Print the candidates for a command line"),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}
_LITERAL = "\0"  # no real argument holds this, so it can shield those after `--` from argparse


def arg(*names: str, **options: Any) -> Argument:
    return names, options


def flag(name: str, help: str) -> Argument:
    return arg(name, action="store_true", help=help)


COMMON = (
    flag("--json", "print one JSON object"),
    arg(
        "--session",
        metavar="ID",
        help="act as this session (default: $COMMS_SESSION, or this terminal's)",
    ),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        hint = " Put text in quotes, and after -- if it starts with a dash." * (
            "unrecognized" in message
        )
        cause = f"{self.prog}: {message.replace(_LITERAL, '')}.{hint}"
        raise CommsError("USAGE", cause, f"Run {self.prog} --help for an example.")


class Command:
    def __init__(self, function: Function, example: str, arguments: tuple[Argument, ...]) -> None:
        self.function, self.example, self.arguments = function, example, (*arguments, *COMMON)

    def parse(self, argv: list[str]) -> argparse.Namespace:
        if "--" in argv:
            end = argv.index("--")
            argv = argv[:end] + [_LITERAL + word for word in argv[end + 1 :]]
        name, helping = self.function.__name__, "-h" in argv or "--help" in argv
        parser = _Parser(
            prog=f"comms {name}",
            usage=None if helping else "-",  # composing it takes a millisecond
            description=f"{COMMANDS[name][1]}. {self.function.__doc__ or ''}".replace(
                "\n    ", "\n"
            ),
            epilog="example:\n  " + self.example.replace("\n", "\n  "),
            # Given a width, argparse does not import shutil to find one.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(
                prog, width=None if helping else 80
            ),
            allow_abbrev=False,
        )
        for names, options in self.arguments:
            parser.add_argument(*names, **options)
        args = parser.parse_intermixed_args(argv)
        for key, value in vars(args).items():
            if isinstance(value, str):
                setattr(args, key, value.removeprefix(_LITERAL))
            elif isinstance(value, list):
                setattr(args, key, [word.removeprefix(_LITERAL) for word in value])
        return args


def command(example: str, *arguments: Argument) -> Callable[[Function], Command]:
    """The function's name is the command's, and its docstring goes into the help."""
    return lambda function: Command(function, example, arguments)


def load(name: str) -> Command:
    if name not in COMMANDS:
        import difflib

        near = "".join(
            f" Did you mean {word}?" for word in difflib.get_close_matches(name, COMMANDS, 1)
        )
        raise CommsError("USAGE", f"comms has no command {name!r}.{near}")
    module = f"{__package__}.{COMMANDS[name][0]}"
    __import__(module)
    found: Command = getattr(sys.modules[module], name)
    return found


def overview(width: int) -> list[Line]:
    about = "Sessions on one machine find each other, ask and answer, once you approve."
    lines = [
        [("", "usage: comms COMMAND [--json] [--session ID] ...")],
        [],
        *flow([("", about)], width),
    ]
    for heading, group in GROUPS.items():
        if heading:
            lines += [[], [("bold", heading)]]
            for name, (_, summary) in group.items():
                lines += flow([("", summary)], width, [("key", f"  {name:<11}")])
    lines += [[], [("bold", "Example, in two terminals")]]
    for shell, line in (
        ("B", "name reviewer"),
        ("A", 'ask reviewer "Safe to merge?"'),
        ("B", "inbox"),
        ("B", 'reply HANDLE "Ship it"'),
    ):
        lines.append([("dim", f"  {shell}$ "), ("", f"comms {line}")])
    return [*lines, [], *flow([("dim", "comms COMMAND --help says more; comms --version.")], width)]
