"""mcp and hook: what a host runs."""

from __future__ import annotations

import os
from argparse import Namespace

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.system.home import Home

from .run import Run
from .table import arg, command, flag


@command(
    "comms mcp --name researcher",
    arg("--name", metavar="NAME", help="label the session"),
    arg("--host", choices=["claude", "codex"], help="given by the plugin that comms setup writes"),
)
def mcp(run: Run, args: Namespace) -> None:
    """An MCP client starts this, and speaks to it on stdin and stdout."""
    if os.isatty(0):
        fix = "Add it to a client as a stdio server, or run comms setup claude or codex."
        raise CommsError("USAGE", "comms mcp is for an MCP client to start.", fix)
    if args.name is not None:
        limits.check_label("name", args.name)
    import asyncio

    from comms.hosts.mcp.server import serve

    from ..render import elicitation

    session = args.session or os.environ.get("COMMS_SESSION")
    draw = elicitation.brief if args.host == "claude" else elicitation.whole
    asyncio.run(serve(Home(), args.host, session, args.name, draw))


@command("comms hook < event.json", flag("--wait", "stay until mail comes, then wake the host"))
def hook(run: Run, args: Namespace) -> int:
    """The plugin runs this with the event on stdin."""
    from comms.hosts.hooks import hook

    try:
        return hook.run(Home(), args.wait)
    except CommsError as error:
        run.fail(error)
        return 1  # a host takes 2 as an order to block the prompt or the tool
