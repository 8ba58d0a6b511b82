"""send, ask, reply and cancel."""

from __future__ import annotations

from comms.client import recipients
from comms.commands.declaring import Args, Argument, arg, command, flag
from comms.commands.files import read_text
from comms.protocol import durations, limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.mail import Cancel
from comms.protocol.records import Draft, Receipt, SendResult

from ..render import cards
from .person import Person

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.client.calls import Call

    from ..render.text import Line

_TO = "a peer's exact name or ID"
_ALSO = arg("--also", metavar="TO", action="append", help="this peer too")
_MESSAGE = (
    arg("text", metavar="TEXT", stdin=True, rest="message", help="the message, or - for stdin"),
    arg(
        "--file", metavar="PATH", fills="text", read=read_text, help="read the message from a file"
    ),
    arg("--subject", metavar="S", help="default: the first line; a reply inherits its subject"),
    arg("--ref", metavar="R", action="append", help="a path or link"),
    arg("--corrects", metavar="MESSAGE", help="mark this as a correction of that message"),
    flag("--wait-approval", "with no person here, wait for comms approve instead of failing"),
)


def _timeout(needs: str = "") -> Argument:
    help = "how long to wait for the reply: 90s, 5m, up to 24h (default: 60s)"
    return arg("--timeout", type=durations.parse, metavar="TIME", needs=needs, help=help)


async def _draft(front: Person, args: Args) -> Draft:
    """What the arguments say, not yet addressed."""
    if args.ref:
        from comms.client import refs

        for ref in refs.missing(args.ref, front.cwd):
            await front.hint(f"The ref {ref} names no file here.", warn=True)
    return Draft(text=args.text, subject=args.subject, refs=args.ref or (), corrects=args.corrects)


async def _post(front: Person, args: Args, drafts: list[Draft]) -> list[Call]:
    approval = front.approval(args.wait_approval)
    return await front.settle([front.calls.sending(draft, approval) for draft in drafts])


async def _send(front: Person, args: Args, draft: Draft) -> int:
    (call,) = await _post(front, args, [draft])
    receipt = Receipt.load(call.result())
    await front.sent(draft.text, receipt)
    return _status(receipt)


def _status(receipt: Receipt) -> int:
    return CommsError("HELD", "").exit_status if receipt.state == "held" else 0


async def _send_each(
    front: Person, args: Args, draft: Draft, everyone: list[recipients.Recipient]
) -> int:
    calls = await _post(front, args, [each.address(draft) for each in everyone])
    results = [call.send_result(each.label) for call, each in zip(calls, everyone, strict=True)]
    await front.show(
        {"results": [_as_json(result) for result in results]},
        lambda width: [line for result in results for line in _outcome(result, width)],
    )
    statuses = []
    for result in results:
        if result.receipt:
            await front.hint(cards.outlook(result.receipt))
            statuses.append(_status(result.receipt))
        elif result.error:
            statuses.append(result.error.exit_status)
    return next(filter(None, statuses), 0)


def _as_json(result: SendResult) -> dict[str, object]:
    """A plain send's `id`, `exchange` and `state`, which are null if nothing was stored."""
    receipt = result.receipt
    return {
        "to": result.to,
        "outcome": result.outcome,
        "id": receipt and receipt.id,
        "exchange": receipt and receipt.exchange,
        "state": receipt and receipt.state,
        "error": result.error,
    }


def _outcome(result: SendResult, width: int) -> list[Line]:
    if result.receipt:
        return cards.receipt(result.receipt, width)
    assert result.error
    lines = cards.note(f"{result.to} {result.outcome} · {result.error.message}", width, "bad", "✗")
    return lines + cards.note(result.error.next_action, width, "dim", "→")


async def _ask(front: Person, args: Args, drafts: list[Draft]) -> int:
    """Its status is that of the first request with no reply; else 1 if a served command failed."""
    timeout = limits.TIMEOUT_DEFAULT if args.timeout is None else args.timeout
    limits.check_ask(len(drafts), timeout)
    approval = front.approval(args.wait_approval)
    calls = await front.settle(
        [front.calls.asking(draft, approval, timeout, progress=True) for draft in drafts]
    )
    results = [call.ask_result(alone=len(calls) == 1) for call in calls]
    await front.replied(results)
    for result in results:
        if result.error:
            return result.error.exit_status
    return 1 if any(result.failed for result in results) else 0


@command(
    'comms send reviewer "The branch is ready." --ref src/app.py\n'
    'comms send --all "main has moved: rebase before you push."',
    arg("to", metavar="TO", without="all", help=_TO),
    *_MESSAGE,
    _ALSO,
    flag("--all", "in place of TO: every present contact; quiet unless --wake", without="also"),
    flag("--quiet", "wake no agent: it reads this at its next turn", without="wake"),
    flag("--wake", "with --all: wake the agents", needs="all"),
)
async def send(front: Person, args: Args) -> int:
    """Stored means safe on disk, not read."""
    if args.corrects and (args.all or args.also):
        cause = "--corrects names one message, which one peer got."
        raise CommsError("USAGE", cause, "Send each correction by itself.")
    draft = await _draft(front, args)
    draft.quiet = args.quiet or (args.all and not args.wake)
    if args.all:
        from comms.protocol.operations.sessions import ListPeers

        peers = (await front.request(ListPeers())).peers
        status = await _send_each(front, args, draft, recipients.present_contacts(peers))
        if front.human and not (args.wake or args.quiet):
            said = "Sent quietly: an agent reads it at its next turn. --wake would wake them."
            await front.hint(said)
        return status
    if args.also:
        return await _send_each(front, args, draft, recipients.named([args.to, *args.also]))
    draft.to = args.to
    return await _send(front, args, draft)


@command(
    'comms ask reviewer "Safe to merge?"\ngit diff | comms ask reviewer - --also tester',
    arg("to", metavar="TO", help=_TO),
    *_MESSAGE,
    _ALSO,
    _timeout(),
)
async def ask(front: Person, args: Args) -> int:
    """Piped, one ask prints just the reply's text."""
    draft = await _draft(front, args)
    everyone = [recipients.Recipient(to=to, label=to) for to in (args.to, *(args.also or ()))]
    return await _ask(front, args, [each.address(draft) for each in everyone])


@command(
    'comms reply h-k7m1 "Ship it"',
    arg("handle", metavar="HANDLE", help="from the message's card; it works any number of times"),
    *_MESSAGE,
    flag("--quiet", "wake no agent: it reads this at its next turn", without="wait"),
    flag("--wait", "wait for an answer to this reply"),
    arg("--to", metavar="TO", help="refused, since a reply goes to whoever sent the message"),
    _timeout(needs="wait"),
)
async def reply(front: Person, args: Args) -> int:
    draft = await _draft(front, args)
    draft.to = args.to
    draft.respond_to = args.handle
    draft.quiet = args.quiet
    if args.wait:
        return await _ask(front, args, [draft])
    return await _send(front, args, draft)


@command("comms cancel m-19b5601a2c47f3a90d1", arg("id", metavar="MESSAGE", help="its ID"))
async def cancel(front: Person, args: Args) -> None:
    receipt = await front.request(Cancel(id=args.id))
    await front.done(receipt, f"Cancelled. {receipt.to.name} will not get it.")
