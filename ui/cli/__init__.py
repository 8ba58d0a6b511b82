"""The `comms` command: its start, `Invocation`, and the commands that only a shell has.

Only the chosen command's module is imported and its parser built. A one-shot command must not
import asyncio, typing, pydantic or prompt-toolkit, so the others import them where they are used.

May import: comms, ui.render, ui.screens, ui.commands, ui.slash, ui.console, ui.pi.
"""

from __future__ import annotations

import gc
import os
import sys

from comms import __version__
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.system import folders, interpreter

gc.set_threshold(20_000)  # imports leave no garbage, and looking for some slows every start
interpreter.search_python_path_last()  # before anything imports msgpack

from comms.commands import parsing  # noqa: E402
from comms.commands.declaring import Group  # noqa: E402

from ..commands import table  # noqa: E402
from .run import Invocation  # noqa: E402


def _split(argv: list[str]) -> tuple[str, list[str]]:
    """The command's name and its arguments. The options that all commands take may come first."""
    index = 0
    while index < len(argv):
        word = argv[index]
        if word == "--session" and argv[index + 1 :]:
            index += 2
        elif word == "--json" or word.startswith("--session="):
            index += 1
        elif word.startswith("-") and word not in ("-h", "--help", "--version"):
            cause = f"Expected a command, but found {word}."
            fix = Hint("Put the command first, as in: {}", Do("peers", known=True))
            raise CommsError("USAGE", cause, fix)
        else:
            return word, argv[:index] + argv[index + 1 :]
    if argv:
        raise CommsError("USAGE", "The command is missing.")
    return "help", []


def _topic(name: str, argv: list[str]) -> list[str]:
    """What `--help` among these words asks about: a command, or one of its actions."""
    found = table.load(name)
    if isinstance(found, Group) and (action := found.choose(argv)[0]):
        return action.name.split()
    return [name]


def _dispatch(run: Invocation, argv: list[str]) -> int:
    name, rest = _split(argv)
    if name == "--version":
        print(f"comms {__version__}")
        return 0
    options = rest[: rest.index("--")] if "--" in rest else rest
    if name in ("-h", "--help"):
        name = "help"
    elif "-h" in options or "--help" in options:
        name, rest = "help", _topic(name, options)
    command, rest = table.choose(name, rest)
    args = parsing.parse(command, rest)
    run.json = args.json
    run.session_id = args.session
    try:
        if run.human and "-" in rest and os.isatty(0):
            run.hint("Type the text. Ctrl-D on a line of its own ends it.")
        parsing.read_files(command, args, stdin=True)
        if table.only_in_shell(name):
            status = command.body(run, args) or 0
        else:
            from .shell import ShellFront

            shell = ShellFront(run)
            status = shell.drive(command.body(shell, args)) or 0
    except CommsError as error:
        status = run.fail(error)
    except FileNotFoundError:
        folders.current()  # if the current folder is what has gone, this says so
        raise
    sys.stdout.flush()
    if status not in (1, 130):  # the broker may be gone, or the person wants their prompt back
        run.remind()
    return status


def _reopen_closed_streams() -> None:
    """After `>&-` Python prints nothing and reports success, and a socket would get that number.

    So a closed stdout becomes one that fails each write, and a closed stdin or stderr is empty.
    """
    if sys.stdin is None:
        sys.stdin = open(os.devnull)  # noqa: SIM115
    if sys.stdout is None:
        sys.stdout = open(os.open(os.devnull, os.O_RDONLY), "w")  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115


def main(argv: list[str] | None = None) -> int:
    _reopen_closed_streams()
    argv = sys.argv[1:] if argv is None else argv
    options = argv[: argv.index("--")] if "--" in argv else argv
    run = Invocation(json="--json" in options)
    try:
        try:
            return _dispatch(run, argv)
        except CommsError as error:
            return run.fail(error)
        except KeyboardInterrupt:
            run.interrupted()
            return run.fail(CommsError("INTERRUPTED", "Interrupted.", run.if_interrupted))
    except OSError as error:
        # Output that could not be written admitted nothing, so that mail comes again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if not isinstance(error, BrokenPipeError):
            advice = run.effect or "Fix that and try again; waiting mail is kept."
            print(f"comms: {error}. {advice}", file=sys.stderr)
        return 1
    finally:
        run.close()
        gc.freeze()  # spares the exit a collection of everything
