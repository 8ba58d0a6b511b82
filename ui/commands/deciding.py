"""approve, revoke, pause and resume."""

from __future__ import annotations

from comms.commands.declaring import Args, arg, command
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.connection import Ping
from comms.protocol.operations.consent import EndGrant, Pause, Resume, Revoke

from ..render import cards, lists
from .person import Person


@command(
    "comms approve\ncomms approve reviewer\ncomms approve --folder . --for 8h",
    arg(
        "peer",
        metavar="PEER",
        nargs="?",
        rest="name",
        without="folder scope",
        help="pair this session with that peer",
    ),
    arg("--folder", metavar="DIR", help="cover first contacts between sessions inside it"),
    arg("--scope", metavar="NAME", help="the same for a $COMMS_SCOPE"),
    arg(
        "--for",
        dest="length",
        metavar="TIME",
        needs="folder scope",
        help="how long the grant lasts (default: 8h)",
    ),
)
async def approve(front: Person, args: Args) -> int:
    """Each shows a card, and needs a person at a terminal."""
    from ..screens import approving

    async def say(text: str) -> None:
        if front.json:
            return await front.aside(lambda width: cards.note(text, width, "ok", "✓"))
        await front.done(None, text)

    if args.peer is None:
        front.only_looks()
    answers = await front.with_session(
        lambda session: approving.approve(
            session, say, args.peer, args.folder, args.scope, args.length
        ),
        cards=True,
    )
    await front.request(Ping())  # so that mail which a Yes released is mentioned
    counts = {"approved": answers.count(True), "declined": answers.count(False)}
    await front.show(counts, lambda width: [])
    return 0 if all(answers) else CommsError("DECLINED", "").exit_status


@command(
    "comms revoke reviewer\ncomms revoke --grant g-4f2a9c",
    arg(
        "peer",
        metavar="PEER",
        nargs="?",
        rest="name",
        without="grant",
        help="default: every contact of this session",
    ),
    arg("--grant", metavar="GRANT", help="end this grant, and the contacts that it made"),
)
async def revoke(front: Person, args: Args) -> None:
    """What the peer sends afterwards is held, not lost."""
    if args.grant is not None:
        front.only_looks()
        await front.request(EndGrant(grant=args.grant))
        return await front.done({"ended": args.grant}, lists.GRANT_ENDED)
    revoked = await front.request(Revoke(peer=args.peer))
    await front.done(revoked, lists.revoked(revoked.peers, front.prefix))


@command("comms pause")
async def pause(front: Person, args: Args) -> None:
    """Nothing is lost."""
    session = await front.request(Pause())
    said = Hint("Paused. Mail waits until a person runs {}.", Do("resume"))
    await front.done({"session": session}, said)


@command("comms resume")
async def resume(front: Person, args: Args) -> None:
    """It also resets the loop guard, and needs a person."""
    session = await front.request(Resume(human=front.human))
    await front.done({"session": session}, "Resumed.")
