"""mcp and hook: what a host runs."""

from __future__ import annotations

import os

from comms.commands.declaring import Args, arg, command, flag
from comms.hosts import registry
from comms.hosts.description import Description
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.records import Card
from comms.system.home import Home

from .run import Invocation, width_of

_HOST = arg("--host", choices=registry.NAMES, help="given by the plugin that comms setup writes")


@command(
    "comms mcp --name researcher",
    arg("--name", metavar="NAME", help="label the session"),
    _HOST,
)
def mcp(run: Invocation, args: Args) -> None:
    """An MCP client starts this, and speaks to it on stdin and stdout."""
    if os.isatty(0):
        fix = "Add it to a client as a stdio server, or run comms setup."
        raise CommsError("USAGE", "comms mcp is for an MCP client to start.", fix)
    if args.name is not None:
        limits.check_label("name", args.name)
    import asyncio

    from comms.hosts.mcp.any_client import ANY_CLIENT
    from comms.hosts.mcp.server import serve

    from ..render import elicitation, host_mail

    session = args.session or os.environ.get("COMMS_SESSION")
    host = _speaking_mcp(args.host) if args.host else ANY_CLIENT

    def draw(card: Card) -> str | None:
        if host.card == "brief":
            return elicitation.brief(card, _hosts_columns())
        return elicitation.whole(card)

    asyncio.run(serve(Home(), host, session, args.name, draw, host_mail.draw))


def _hosts_columns() -> int:
    """Its server has only pipes, but shares its controlling terminal, if it has one."""
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:
            return width_of(terminal.fileno())
    except OSError:
        return 80


@command(
    "comms hook --host claude < event.json",
    _HOST,
    flag("--wait", "stay until mail comes, then wake the host"),
)
def hook(run: Invocation, args: Args) -> int:
    """The plugin runs this with the event on stdin."""
    from comms.hosts.dialect import dialect_of
    from comms.hosts.hooks import hook

    try:
        if not args.host:
            fix = Hint("To renew the plugin that runs it: {}", Do("setup", apply=True))
            raise CommsError("USAGE", "comms hook needs --host.", fix)
        host = _speaking_mcp(args.host)
        return hook.run(Home(), dialect_of(host), args.wait)
    except CommsError as error:
        run.fail(error)
        return 1  # a host takes 2 as an order to block the prompt or the tool


def _speaking_mcp(name: str) -> Description:
    host = registry.host(name)
    if host.adapter != "mcp":
        cause = f"comms is in {host.title} as an extension, with no MCP server or hooks."
        raise CommsError("USAGE", cause, Hint("Run {}.", Do("setup", name, apply=True)))
    return host
