"""reserve and reservations."""

from __future__ import annotations

import os
from argparse import Namespace

from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.operations.reservations import ListReservations, ReleaseReservations, Reserve
from comms.protocol.reservation_records import DEFAULT_SECONDS, LONGEST_SECONDS, PATHS, Reservation
from comms.system import folders

from ..render import cards, reservation_lines
from ..render.text import count
from .command import arg, command, flag
from .run import PREFIX, Run

_EDITS = 20


@command(
    "comms reserve src/auth 'tests/**/test_auth*' --for 1h --why 'Moving to tokens'\n"
    "comms reserve --release",
    arg("paths", nargs="*", metavar="PATH", help="a file, a folder, or a glob in quotes"),
    arg("--for", dest="length", metavar="TIME", help="how long (default: 30m)"),
    arg("--why", metavar="TEXT", help="one line, for those who are warned"),
    flag("--release", "end this session's reservations of these paths, or all of them"),
)
def reserve(run: Run, args: Namespace) -> None:
    """It locks nothing: another agent is warned once before it writes there."""
    cwd = folders.storable(folders.real(folders.current()))
    paths = [folders.storable(os.path.expanduser(path)) for path in args.paths]
    if len(paths) > PATHS:
        cause = f"That is {len(paths):,} paths, and the limit is {PATHS}."
        raise CommsError("TOO_LARGE", cause, "Name their folder, or put the glob in quotes.")
    if args.release:
        return _release(run, args, paths, cwd)
    if not paths:
        raise CommsError("USAGE", "Say what to reserve.", f"Type: {PREFIX} reserve PATH...")
    seconds = DEFAULT_SECONDS if args.length is None else durations.seconds(args.length)
    if not 0 < seconds <= LONGEST_SECONDS:
        cause = f"A reservation lasts more than 0s, and {durations.spell(LONGEST_SECONDS)} at most."
        raise CommsError("BAD_INPUT", cause, "Give another --for.")
    made = run.request(Reserve(paths=paths, cwd=cwd, seconds=seconds, why=args.why or ""))
    run.done(made, f"Reserved {_named(made.reservations, cwd)} for {durations.spell(seconds)}.")
    if made.overlaps and not run.json:
        run.hint("Others have reserved some of that too:", "warn", "!")
        run.err(reservation_lines.reservations(made.overlaps, run.err_width, cwd))


def _release(run: Run, args: Namespace, paths: list[str], cwd: str) -> None:
    if args.length is not None or args.why is not None:
        cause = "--for and --why do not go with --release."
        raise CommsError("USAGE", cause, f"Type: {PREFIX} reserve --release [PATH]...")
    ended = run.request(ReleaseReservations(paths=paths, cwd=cwd))
    if ended.released:
        run.done(ended, f"Released {_named(ended.released, cwd)}.")
    else:
        run.result(ended, cards.note("This session had no such reservation.", run.width))


def _named(found: list[Reservation], cwd: str) -> str:
    if len(found) > 3:
        return count(len(found), "path")
    return ", ".join(reservation_lines.short(each.path, cwd) for each in found)


@command("comms reservations")
def reservations(run: Run, args: Namespace) -> None:
    """It also lists the files that agents have edited in the last ten minutes."""
    listed = run.request(ListReservations())
    cwd = run.connect().calls.cwd
    lines = reservation_lines.reservations(listed.reservations, run.width, cwd)
    lines = lines or cards.note(reservation_lines.NONE, run.width)
    if listed.edits:
        lines += [[], *reservation_lines.edits(listed.edits[:_EDITS], run.width, cwd)]
    run.result(listed, lines)
