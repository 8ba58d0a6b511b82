"""The `comms` command: `table` lists the commands, `command` declares one, `run` serves it.

Only the chosen command's module is imported and its parser built. A one-shot command must not
import asyncio, typing, pydantic or prompt-toolkit, so the others import them where they are used.

May import: comms, ui.render, ui.screens, ui.slash, ui.console, ui.pi.
"""

from __future__ import annotations

import gc
import os
import sys

from comms import __version__
from comms.protocol.errors import CommsError
from comms.system import folders, interpreter

gc.set_threshold(20_000)  # imports leave no garbage, and looking for some slows every start
interpreter.search_python_path_last()  # before anything imports msgpack

from .run import Run  # noqa: E402
from .table import load, overview  # noqa: E402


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
            raise CommsError("USAGE", cause, "Put the command first, as in: comms peers --known")
        else:
            return word, argv[:index] + argv[index + 1 :]
    if argv:
        raise CommsError("USAGE", "The command is missing.")
    return "help", []


def _dispatch(run: Run, argv: list[str]) -> int:
    name, rest = _split(argv)
    if name == "--version":
        print(f"comms {__version__}")
        return 0
    if name == "help" and rest and not rest[0].startswith("-"):
        name, rest = rest[0], ["--help"]
    if name in ("help", "-h", "--help"):
        run.out(overview(run.width))
        return 0
    command = load(name)
    args = command.parse(rest)
    run.json, run.session_id = args.json, args.session
    try:
        status = command.function(run, args) or 0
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
    run = Run(json="--json" in options)
    try:
        try:
            return _dispatch(run, argv)
        except CommsError as error:
            return run.fail(error)
        except KeyboardInterrupt:
            run.interrupted()
            return run.fail(CommsError("INTERRUPTED", "Interrupted.", "Waiting mail is kept."))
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
