"""peers, status, requests, inspect and hub. None of them changes anything by looking."""

from __future__ import annotations

from comms.commands.declaring import Args, arg, command, flag
from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import GetStatus
from comms.protocol.operations.consent import ListRequests
from comms.protocol.operations.inspection import Inspect
from comms.protocol.operations.sessions import ListPeers

from ..render import lists
from .person import Person


@command(
    "comms peers\ncomms peers --known --limit 200",
    flag("--known", "list offline sessions too"),
    arg(
        "--limit",
        type=int,
        metavar="N",
        help=f"list the first N (default: {lists.PEER_ROWS}, and all with --json)",
    ),
)
async def peers(front: Person, args: Args) -> None:
    """Online peers are listening; away ones have a shell open."""
    if args.limit is not None and args.limit < 1:
        raise CommsError("BAD_INPUT", f"--limit must be at least 1, not {args.limit}.")
    listed = await front.request(ListPeers(known=args.known))
    await front.show(
        {"self": listed.self, "peers": listed.peers[: args.limit]},
        lambda width: lists.peers(listed.self, listed.peers, width, args.limit or lists.PEER_ROWS),
    )


@command("comms status --json")
async def status(front: Person, args: Args) -> None:
    record = await front.request(GetStatus())
    front.reminds = False
    await front.show(record, lambda width: lists.status(record, width, front.prefix))


@command("comms requests")
async def requests(front: Person, args: Args) -> None:
    front.only_looks()
    listed = await front.request(ListRequests())
    await front.show(
        listed, lambda width: lists.requests(listed.requests, listed.grants, width, front.prefix)
    )


@command(
    'comms inspect\ncomms inspect x-12\ncomms inspect --search "merge conflict"',
    arg("id", metavar="ID", nargs="?", help="a message, an exchange or a handle"),
    arg("--peer", metavar="PEER", complete="known", help="that peer's exchanges"),
    arg("--request", metavar="MESSAGE", action="append", help="how that ask stands"),
    arg("--search", metavar="WORDS", rest="words", help="messages that hold all these words"),
    flag("--waiting", "mail that has not been read"),
    flag("--held", "mail that waits for a person's approval"),
    arg("--page", type=int, metavar="N", help="go on from where a page ended"),
    flag("--plain", "print it, instead of opening the full-screen inspector"),
)
async def inspect(front: Person, args: Args) -> None:
    """A person at a terminal sees the whole home.
    Pipes, --json and agents see their own session's mail, without what is withheld."""
    front.only_looks()
    query = {key: getattr(args, key) for key in ("id", "peer", "search", "waiting", "held", "page")}
    query["requests"] = args.request or []
    if front.can_browse and not args.plain:
        from ..screens.browser import Browser
        from ..screens.inspector import ViewPage

        return await front.browse(Browser([ViewPage(front.prefix, **query)]))

    from ..render import views

    view = await front.request(Inspect(**query))
    front.reminds = False
    await front.show(view, lambda width: views.printed(view, width, front.prefix))
    if front.json:
        return
    if view.next_page:
        await front.hint(f"There is more: add --page {view.next_page}")
    if not view.session and front.piped and view.kind != "progress":
        said = "With no session, no mail is yours to see. Set COMMS_SESSION, or use a terminal."
        await front.hint(said)


@command("comms hub")
async def hub(front: Person, args: Args) -> None:
    await front.open_hub()
