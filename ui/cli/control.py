"""approve, revoke, pause and resume."""

from __future__ import annotations

from argparse import Namespace

from comms.protocol.errors import CommsError
from comms.protocol.operations.consent import EndGrant, Pause, Resume, Revoke

from ..render import cards, lists
from .command import arg, command
from .run import PREFIX, Run


@command(
    "comms approve\ncomms approve reviewer\ncomms approve --folder . --for 8h",
    arg("peer", metavar="PEER", nargs="?", help="pair this session with that peer"),
    arg("--folder", metavar="DIR", help="cover first contacts between sessions inside it"),
    arg("--scope", metavar="NAME", help="the same for a $COMMS_SCOPE"),
    arg("--for", dest="length", metavar="TIME", help="how long the grant lasts (default: 8h)"),
)
def approve(run: Run, args: Namespace) -> int:
    """Each shows a card, and needs a person at a terminal."""
    from ..screens import approving, terminal

    async def say(text: str) -> None:
        (run.err if run.json else run.out)(cards.note(text, run.width, "ok", "✓"))

    answers = run.with_session(
        lambda session: approving.approve(
            session, say, args.peer, args.folder, args.scope, args.length
        ),
        terminal.confirm,
    )
    run.call("ping")  # so that mail which a Yes released is mentioned
    run.result({"approved": answers.count(True), "declined": answers.count(False)}, [])
    return 0 if all(answers) else CommsError("DECLINED", "").exit_status


@command(
    "comms revoke reviewer\ncomms revoke --grant g-4f2a9c",
    arg("peer", metavar="PEER", nargs="?", help="default: every contact of this session"),
    arg("--grant", metavar="ID", help="end this grant, and the contacts that it made"),
)
def revoke(run: Run, args: Namespace) -> None:
    """What the peer sends afterwards is held, not lost."""
    if args.grant is not None and args.peer is not None:
        raise CommsError("USAGE", "Revoke a peer or a grant, not both at once.")
    if args.grant is not None:
        run.request(EndGrant(grant=args.grant))
        return run.done({"ended": args.grant}, lists.GRANT_ENDED)
    revoked = run.request(Revoke(peer=args.peer))
    run.done(revoked, lists.revoked(revoked.peers, PREFIX))


@command("comms pause")
def pause(run: Run, args: Namespace) -> None:
    """Nothing is lost."""
    session = run.request(Pause())
    run.done({"session": session}, f"Paused. Mail waits until a person runs {PREFIX} resume.")


@command("comms resume")
def resume(run: Run, args: Namespace) -> None:
    """It also resets the loop guard, and needs a person."""
    session = run.request(Resume(human=run.human))
    run.done({"session": session}, "Resumed.")
