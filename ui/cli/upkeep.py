"""demo, prune and broker stop."""

from __future__ import annotations

from argparse import Namespace

from comms.client.stop import stop_broker
from comms.protocol import durations
from comms.system.home import Home

from ..render.text import count
from .command import arg, command, flag
from .run import Run


@command("comms demo")
def demo(run: Run, args: Namespace) -> int:
    """It touches nothing of yours, and cleans up after itself."""
    from .demo import play

    return play(run)


@command(
    "comms prune --older-than 7d",
    arg("--older-than", default="30d", metavar="TIME", help="keep what is newer (default: 30d)"),
    flag("--all", "drop all history, whatever its age"),
)
def prune(run: Run, args: Namespace) -> None:
    """Waiting mail stays, and return handles go on working."""
    age = 0.0 if args.all else durations.seconds(args.older_than)
    total, more = 0, True
    while more:
        step = run.call("prune", older_than=age)
        total, more = total + step["pruned"], step["more"]
    which = "" if args.all else f" older than {args.older_than}"
    run.done({"pruned": total}, f"Pruned {count(total, 'message')}{which}. Waiting mail was kept.")


@command("comms broker stop", arg("action", choices=["stop"], help="nothing is lost"))
def broker(run: Run, args: Namespace) -> None:
    """The next command, or any connected session, starts a new one."""
    if not (stopped := stop_broker(Home())):
        return run.done({"stopped": False}, "No broker is running.")
    run.done({"stopped": True, "pid": stopped.pid}, f"Stopped the broker (pid {stopped.pid}).")
    if others := stopped.connections - 1:
        run.hint(f"{count(others, 'connected client')} will start a new one.")
