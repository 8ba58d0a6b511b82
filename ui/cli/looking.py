"""peers, status, requests, inspect and hub. None of them changes anything by looking."""

from __future__ import annotations

from argparse import Namespace

from comms.protocol.records import Card, Grant, Peer, Status, View, Who
from comms.system import identity

from ..render import lists
from .command import arg, command, flag
from .run import PREFIX, Run


@command("comms peers", flag("--known", "list offline sessions too"))
def peers(run: Run, args: Namespace) -> None:
    """Online peers are listening; away ones have a shell open."""
    listed = run.call("peers", known=args.known)
    if run.json:
        return run.emit(listed)
    me = listed["self"] and Who.load(listed["self"])
    run.out(lists.peers(me, [Peer.load(peer) for peer in listed["peers"]], run.width))


@command("comms status --json")
def status(run: Run, args: Namespace) -> None:
    record = Status.load(run.call("status"))
    run.reminds = False
    run.result(record, lists.status(record, run.width, PREFIX))


@command("comms requests")
def requests(run: Run, args: Namespace) -> None:
    listed = run.call("requests")
    waiting, grants = map(Card.load, listed["requests"]), map(Grant.load, listed["grants"])
    run.result(listed, lists.requests(list(waiting), list(grants), run.width, PREFIX))


@command(
    'comms inspect\ncomms inspect x-12\ncomms inspect --search "merge conflict"',
    arg("id", metavar="ID", nargs="?", help="a message, an exchange or a handle"),
    arg("--peer", metavar="P", help="that peer's exchanges"),
    arg(
        "--request",
        metavar="ID",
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

    view = View.load(run.call("inspect", **query))
    run.reminds = False
    if run.json:
        return run.emit(view)
    run.out([line for _, lines in views.items(view, run.width, PREFIX) for line in lines])
    run.hint(f"There is more: add --page {view.next_page}" if view.next_page else "")
    if not view.session and not run.on_screen:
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
