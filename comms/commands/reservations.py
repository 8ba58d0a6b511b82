"""reserve and reservations."""

from __future__ import annotations

import os

from comms.commands.declaring import Args, arg, command, flag
from comms.commands.front import Front
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.operations.reservations import ListReservations, ReleaseReservations, Reserve
from comms.protocol.reservation_records import DEFAULT_SECONDS, LONGEST_SECONDS, PATHS, Reservation
from comms.system import folders


@command(
    "comms reserve src/auth 'tests/**/test_auth*' --for 1h --why 'Moving to tokens'\n"
    "comms reserve --release",
    arg("paths", nargs="*", metavar="PATH", help="a file, a folder, or a glob in quotes"),
    arg("--for", dest="length", metavar="TIME", without="release", help="how long (default: 30m)"),
    arg("--why", metavar="TEXT", without="release", help="one line, for those who are warned"),
    flag("--release", "end this session's reservations of these paths, or all of them"),
)
async def reserve(front: Front, args: Args) -> None:
    """It locks nothing: another agent is warned once before it writes there."""
    cwd = folders.storable(folders.real(front.cwd))
    paths = [folders.storable(os.path.expanduser(path)) for path in args.paths]
    if len(paths) > PATHS:
        cause = f"That is {len(paths):,} paths, and the limit is {PATHS}."
        raise CommsError("TOO_LARGE", cause, "Name their folder, or put the glob in quotes.")
    if args.release:
        ended = await front.request(ReleaseReservations(paths=paths, cwd=cwd))
        if not ended.released:
            return await front.done(ended, "This session had no such reservation.")
        return await front.done(ended, f"Released {_named(ended.released, cwd)}.")
    if not paths:
        raise reserve.misuse("Say what to reserve.")
    seconds = DEFAULT_SECONDS if args.length is None else durations.seconds(args.length)
    if not 0 < seconds <= LONGEST_SECONDS:
        cause = f"A reservation lasts more than 0s, and {durations.spell(LONGEST_SECONDS)} at most."
        raise CommsError("BAD_INPUT", cause, "Give another length of time.")
    made = await front.request(Reserve(paths=paths, cwd=cwd, seconds=seconds, why=args.why or ""))
    await front.done(
        made, f"Reserved {_named(made.reservations, cwd)} for {durations.spell(seconds)}."
    )
    if made.overlaps and not front.json:
        await front.hint("Others have reserved some of that too:", warn=True)
        await front.views.overlaps(made.overlaps)


def _named(found: list[Reservation], cwd: str) -> str:
    if len(found) > 3:
        return f"{len(found):,} paths"
    return ", ".join(os.path.relpath(each.path, cwd) for each in found)


@command("comms reservations")
async def reservations(front: Front, args: Args) -> None:
    """It also lists the files that agents have edited in the last ten minutes."""
    front.only_looks()
    await front.views.reservations(await front.request(ListReservations()))
