"""peers, status, requests, inspect and hub. None of them changes anything by looking."""

from __future__ import annotations

from argparse import Namespace

from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import GetStatus
from comms.protocol.operations.consent import ListRequests
from comms.protocol.operations.inspection import Inspect
from comms.protocol.operations.sessions import ListPeers
from comms.system import identity

from ..render import lists
from .command import arg, command, flag
from .run import PREFIX, Run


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
def peers(run: Run, args: Namespace) -> None:
    """Online peers are listening; away ones have a shell open."""
    if args.limit is not None and args.limit < 1:
        raise CommsError("BAD_INPUT", f"--limit must be at least 1, not {args.limit}.")
    listed = run.request(ListPeers(known=args.known))
    if run.json:
        return run.emit({"self": listed.self, "peers": listed.peers[: args.limit]})
    run.out(lists.peers(listed.self, listed.peers, run.width, args.limit or lists.PEER_ROWS))


@command("comms status --json")
def status(run: Run, args: Namespace) -> None:
    record = run.request(GetStatus())
    run.reminds = False
    run.result(record, lists.status(record, run.width, PREFIX))


@command("comms requests")
def requests(run: Run, args: Namespace) -> None:
    listed = run.request(ListRequests())
    run.result(listed, lists.requests(listed.requests, listed.grants, run.width, PREFIX))


@command(
    'comms inspect\ncomms inspect x-12\ncomms inspect --search "merge conflict"',
    arg("id", metavar="ID", nargs="?", help="a message, an exchange or a handle"),
    arg("--peer", metavar="P", help="that peer's exchanges"),
    arg(
        "--request",
        metavar="MESSAGE",
        action="append",
        default=[],
        help="how that ask stands; may be repeated",
    ),
    arg("--search", metavar="WORDS", help="messages that hold all these words"),
    flag("--waiting", "mail that has not been read"),
    flag("--held", "mail that waits for a person's approval"),
    arg("--page", type=int, metavar="N", help="go on from where a page ended"),
    flag("--plain", "print it, instead of opening the full-screen inspector"),
)
def inspect(run: Run, args: Namespace) -> None:
    """A person at a terminal sees the whole home.
    Pipes, --json and agents see their own session's mail, without what is withheld."""
    query = {key: getattr(args, key) for key in ("id", "peer", "search", "waiting", "held", "page")}
    query["requests"] = args.request
    if run.full_screen and not args.plain:
        from ..screens import terminal
        from ..screens.browser import Browser
        from ..screens.inspector import ViewPage

        browser = Browser([ViewPage(PREFIX, **query)])
        return run.with_session(lambda session: terminal.browse(browser, session), browser.confirm)

    from ..render import views

    view = run.request(Inspect(**query))
    run.reminds = False
    if run.json:
        return run.emit(view)
    run.out(views.printed(view, run.width, PREFIX))
    if view.next_page:
        run.hint(f"There is more: add --page {view.next_page}")
    if not view.session and not run.on_screen and view.kind != "progress":
        run.hint("With no session, no mail is yours to see. Set COMMS_SESSION, or use a terminal.")


@command("comms hub")
def hub(run: Run, args: Namespace) -> None:
    from ..screens import terminal
    from ..screens.browser import Browser
    from ..screens.hub import tabs

    run.need_screen("hub", "In a script, use comms peers --json or comms inspect --json.")
    browser = Browser(tabs())
    hello = {**identity.surroundings(), "via": "hub"}  # it looks on, and is nobody's peer
    run.with_session(lambda session: terminal.browse(browser, session), browser.confirm, hello)
