"""demo, prune and broker stop."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from comms.client.stop import stop_broker
from comms.commands.declaring import Args, arg, command, flag
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.operations.inspection import Prune
from comms.protocol.records import Card
from comms.system.home import REPLACED, RESTORING, Home

from ..render import cards
from ..render.text import count, folder
from .run import Invocation

_KEPT = "30d"
_CENTURY = 100 * 365 * 86400  # no message is older


@command("comms demo")
def demo(run: Invocation, args: Args) -> int:
    """It touches nothing of yours, and cleans up after itself."""
    from .demo import play

    return play(run)


@command(
    "comms prune --older-than 7d --dry-run\ncomms prune --all",
    arg("--older-than", metavar="TIME", help=f"keep what is newer (default: {_KEPT})"),
    flag("--all", "drop all history, whatever its age", without="older_than"),
    flag("--dry-run", "only count what would go"),
    flag("--yes", "with --all at a terminal, do not ask first"),
)
def prune(run: Invocation, args: Args) -> None:
    """Waiting mail stays, and return handles go on working."""
    run.only_looks = True
    age, which = 0.0, ""
    if not args.all:
        typed = _KEPT if args.older_than is None else args.older_than
        age, which = min(durations.seconds(typed), _CENTURY), f" older than {typed}"
    if args.dry_run:
        total = run.request(Prune(older_than=age, dry_run=True)).pruned
        said = f"This would prune {count(total, 'message')}{which}. Nothing changed."
        return run.result({"pruned": total, "dry_run": True}, cards.note(said, run.width, ""))
    if args.all and os.isatty(0) and not (args.yes or run.json):
        total = run.request(Prune(older_than=age, dry_run=True)).pruned
        if not _confirms_pruning(run, total):
            raise CommsError("DECLINED", "You said No.", "Nothing was pruned.")
    total, more = 0, True
    while more:
        step = run.request(Prune(older_than=age))
        total, more = total + step.pruned, step.more
    result: dict[str, object] = {"pruned": total}
    if copies := _copies(Home()):
        result["copies"] = copies
    run.done(result, f"Pruned {count(total, 'message')}{which}. Waiting mail was kept.")
    for path in copies:
        said = f"A restore left {folder(path)}, which may still hold them. Delete it to erase them."
        run.hint(said, "warn", "!")


def _copies(home: Home) -> list[str]:
    """The folders in which a restore has left a whole store."""
    patterns = (f"{REPLACED}/*", RESTORING)
    return sorted(str(path) for pattern in patterns for path in Path(home.path).glob(pattern))


def _confirms_pruning(run: Invocation, total: int) -> bool:
    card = Card(
        id="",
        title=f"Drop all history, {count(total, 'message')}, for good?",
        yes="It goes for every session, with the files of finished workers. Waiting mail stays.",
        no="Nothing changes. To keep a copy first: comms backup FILE",
    )
    if not run.human:  # stderr is not the terminal, so no card can be drawn there
        run.hint(f"{card.title} [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")
    import asyncio

    from ..screens import terminal

    return asyncio.run(terminal.confirm(card, "Prune?"))


@command("comms broker stop", arg("action", choices=["stop"], help="nothing is lost"))
def broker(run: Invocation, args: Args) -> None:
    """The next command, or any connected session, starts a new one."""
    if not (stopped := stop_broker(Home())):
        return run.done({"stopped": False}, "No broker is running.")
    run.done({"stopped": True, "pid": stopped.pid}, f"Stopped the broker (pid {stopped.pid}).")
    if others := stopped.connections - 1:
        run.hint(f"{count(others, 'connected client')} will start a new one.")
