"""The `comms` command. Only the chosen command's module is imported, and its parser built."""

from __future__ import annotations

import gc
import os
import sys

from comms import __version__
from comms.protocol.errors import CommsError

from .run import Run
from .table import load, overview


def _dispatch(run: Run, argv: list[str]) -> int:
    start = 2 if argv[:1] == ["--session"] else int(bool(argv) and argv[0].startswith("--session="))
    name, rest = "".join(argv[start : start + 1]), argv[:start] + argv[start + 1 :]
    if name == "--version":
        print(f"comms {__version__}")
        return 0
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("", "help", "-h", "--help"):
        run.out(overview(run.width))
        return 0
    command = load(name)
    args = command.parse(rest)
    run.json, run.session_id = args.json, args.session
    try:
        status = command.function(run, args) or 0
    except CommsError as error:
        status = run.fail(error)
    sys.stdout.flush()
    if status not in (1, 130):  # the broker may be gone, or the person wants their prompt back
        run.remind()
    return status


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    run = Run(json="--json" in argv[: argv.index("--") if "--" in argv else None])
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
            print(f"comms: {error}. Fix that and try again; waiting mail is kept.", file=sys.stderr)
        return 1
    finally:
        run.close()
        gc.freeze()  # spares the exit a collection of everything
