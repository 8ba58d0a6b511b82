"""name, topic and forget, and the card by which a terminal continues an offline session."""

from __future__ import annotations

from argparse import Namespace

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.sessions import FindContinuable, Forget, Rename, SetTopic
from comms.protocol.records import Who
from comms.system import identity

from .command import arg, command
from .run import PREFIX, Run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.client.session import Session
    from comms.protocol.operations.sessions import Continuable


@command(
    "comms name reviewer\ncomms name reviewer --continue",
    arg("name", metavar="NAME", help="up to 200 characters"),
    arg(
        "--continue",
        dest="continues",
        action="store_true",
        help="take over the offline session of that name, with its contacts and mail",
    ),
)
def name(run: Run, args: Namespace) -> None:
    """A name is only a label: contacts and mail follow the ID."""
    if args.continues:
        me = _take_over(run, args.name)
        run.call("ping")  # so that the mail which came with it is mentioned
        return run.done(me, f"This terminal continues {me.name} ({me.id}).")
    limits.check_label("name", args.name)
    earlier = _acts_as_terminal(run) and run.request(_here(args.name.strip())).ids
    me = run.request(Rename(name=args.name))
    run.done(me, f"This session is {me.name} ({me.id}).")
    if earlier:
        import shlex

        way = f"{PREFIX} name {shlex.quote(me.name)} --continue"
        run.hint(f"An offline session here has that name. For its contacts and mail: {way}")


@command(
    'comms topic "Fixing the login redirect"',
    arg("text", metavar="TEXT", help='one line; "" clears it'),
)
def topic(run: Run, args: Namespace) -> None:
    """Contacts see it in comms peers."""
    run.request(SetTopic(topic=args.text))
    text = " ".join(args.text.split())
    run.done({"topic": text or None}, f"Topic: {text}" if text else "The topic is cleared.")


@command("comms forget reviewer", arg("peer", metavar="PEER", help="an offline session"))
def forget(run: Run, args: Namespace) -> None:
    """Its mail and contacts are kept, and it is listed again if it returns."""
    peer = run.request(Forget(peer=args.peer))
    run.done({"forgotten": peer}, f"Forgot {peer.name} ({peer.id}).")
    if peer.waiting:
        run.hint(f"Its waiting mail is kept: {PREFIX} join --resume {peer.id}")


def before_joining(run: Run, name: str | None, resume: str | None) -> bool:
    """Settle whom `join` acts as. Returns whether that is an existing session, named by its ID."""
    if resume is not None:
        if _find(FindContinuable(name=resume)).is_id:
            run.session_id = resume
            return True
        _take_over(run, resume)
    elif name is not None and run.full_screen and _acts_as_terminal(run):
        _offer(run, name)
    return False


def _offer(run: Run, name: str) -> None:
    """No, or several to choose from, leaves this terminal to be a namesake."""
    limits.check_label("name", name)
    found = _find(_here(name.strip())).ids
    if not found or _is_named(run, name):
        return
    if len(found) > 1:
        way = f"To continue one: {PREFIX} join --resume ID"
        return run.hint(f"{len(found)} offline sessions have that name: {', '.join(found)}. {way}")
    _ask(run, f"id:{found[0]}")


def _take_over(run: Run, name: str) -> Who:
    if not run.human:
        raise CommsError("HUMAN_REQUIRED", "Only a person can continue another session.")
    # Before this terminal has a session, which could take a default name from the one meant.
    if len(found := _find(FindContinuable(name=name)).ids) == 1:
        name = f"id:{found[0]}"
    if not (me := _ask(run, name)):
        raise CommsError("DECLINED", "You said No.", "Nothing has changed.")
    return me


def _ask(run: Run, peer: str) -> Who | None:
    from ..screens import terminal

    async def ask(session: Session) -> Who | None:
        if await session.continue_as(peer):
            return Who(id=session.id, name=session.name)
        return None

    return run.with_session(ask, terminal.confirm)


def _here(name: str) -> FindContinuable:
    return FindContinuable(name=name, folder=identity.surroundings()["cwd"])


def _find(request: FindContinuable) -> Continuable:
    """On a connection that is nobody, so that looking makes no session for this terminal."""
    from comms.client.blocking import Client

    client = Client(identity.surroundings())
    try:
        return client.request(request)
    finally:
        client.close()


def _is_named(run: Run, name: str) -> bool:
    """Whether this terminal has that name already, and so has chosen before."""
    session = run.call("status")["session"]
    run.close()
    return bool(session) and session["name"] == name


def _acts_as_terminal(run: Run) -> bool:
    return bool(identity.of_command(run.session_id).get("terminal"))
