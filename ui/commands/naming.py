"""name, continue, topic and forget."""

from __future__ import annotations

from comms.commands.declaring import Args, arg, command, flag
from comms.protocol import limits
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.connection import Ping
from comms.protocol.operations.sessions import FindContinuable, Forget, Rename, SetTopic

from .person import Person


@command(
    "comms name reviewer\ncomms name reviewer --continue",
    arg("name", metavar="NAME", complete="offline", rest="name", help="up to 200 characters"),
    flag("--continue", "the same as comms continue NAME", dest="continues"),
)
async def name(front: Person, args: Args) -> None:
    """A name is only a label: contacts and mail follow the ID."""
    if args.continues:
        return await _take_over(front, args.name)
    limits.check_label("name", args.name)
    here = FindContinuable(name=args.name.strip(), folder=front.calls.cwd)
    has_namesake = front.is_terminal and (await front.request(here)).ids
    me = await front.request(Rename(name=args.name))
    if session := front.calls.welcome and front.calls.welcome.status.session:
        session.name = me.name
    await front.done(me, f"This session is {me.name} ({me.id}).")
    if has_namesake:
        said = "An offline session here has that name. For its contacts and mail: {}"
        await front.hint(Hint(said, Do("continue", me.name)))


@command(
    "comms continue reviewer",
    arg("name", metavar="SESSION", rest="name", help="an offline session's name or ID"),
)
async def continue_(front: Person, args: Args) -> None:
    """It shows a card. The session keeps its ID, name, contacts, tasks and waiting mail."""
    await _take_over(front, args.name)


async def _take_over(front: Person, name: str) -> None:
    me = await front.take_over(name)
    await front.request(Ping())  # so that the mail which came with it is mentioned
    await front.done(me, f"This session continues {me.name} ({me.id}).")


@command(
    'comms topic "Fixing the login redirect"',
    arg("text", metavar="TEXT", nargs="?", rest="words", help="one line; none clears it"),
)
async def topic(front: Person, args: Args) -> None:
    """Contacts see it in comms peers."""
    await front.request(SetTopic(topic=args.text or ""))
    text = " ".join((args.text or "").split())
    await front.done({"topic": text or None}, f"Topic: {text}" if text else "The topic is cleared.")


@command(
    "comms forget reviewer",
    arg("peer", metavar="SESSION", rest="name", help="an offline session's name or ID"),
)
async def forget(front: Person, args: Args) -> None:
    """Its mail and contacts are kept, and it is listed again if it returns."""
    peer = await front.request(Forget(peer=args.peer))
    await front.done({"forgotten": peer}, f"Forgot {peer.name} ({peer.id}).")
    if peer.waiting:
        await front.hint(Hint("Its waiting mail is kept: {}", Do("join", resume=peer.id)))
