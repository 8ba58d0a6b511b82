"""send, ask, reply and cancel."""

from __future__ import annotations

import os
import sys
from argparse import SUPPRESS, Namespace

from comms.client import recipients
from comms.protocol import durations, limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.mail import Admit, Cancel
from comms.protocol.records import AskResult, Draft, Receipt, SendResult

from ..render import cards
from .command import arg, command, flag
from .run import HOW, Run
from .waiting import wait_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.client.calls import Call
    from comms.protocol.fields import Approval

_TO = "a peer's exact name or ID"
_TIMEOUT = arg(
    "--timeout",
    type=durations.parse,
    default=limits.TIMEOUT_DEFAULT,
    metavar="TIME",
    help="how long to wait for the reply: 90s, 5m, up to 24h (default: 60s)",
)
_QUIET = flag("--quiet", "wake no agent: it reads this at its next turn")
_MESSAGE = (
    arg("text", metavar="TEXT", nargs="?", help="the message, or - to read it from stdin"),
    arg("--file", metavar="PATH", help="read the message from a UTF-8 file"),
    arg("--subject", metavar="S", help="default: the first line; a reply inherits its subject"),
    arg("--ref", metavar="R", action="append", default=[], help="a path or link; may be repeated"),
    arg("--corrects", metavar="ID", help="mark this as a correction of that message"),
    flag("--wait-approval", "with no person here, wait for comms approve instead of failing"),
)


def read_text(text: str | None, path: str | None) -> str:
    """TEXT, stdin or --file, with its line ends as they are."""
    if (text is None) == (path is None):
        raise CommsError("USAGE", "Give the text once.", "Use TEXT, - for stdin, or --file PATH.")
    if text is not None and text != "-":
        return text
    source: int | str
    if path is None or path == "-":
        source, called = 0, "Standard input"
    else:
        source, called = path, f"The file {path}"
    try:
        with open(source, "rb") as file:
            data = file.read(limits.TEXT_BYTES + 4)  # a byte-order mark may take three
        if len(data) > limits.TEXT_BYTES + 3:
            raise limits.too_much_text()
        return data.decode("utf-8-sig")
    except OSError as error:
        raise CommsError("BAD_INPUT", f"{called} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise limits.not_utf8(called) from None


def _draft(run: Run, args: Namespace) -> Draft:
    """What the arguments say, not yet addressed."""
    if args.text == "-" and os.isatty(0):
        run.hint("Type the message. Ctrl-D on a line of its own ends it.")
    text = read_text(args.text, args.file)
    if args.ref:
        from comms.client import refs

        for ref in refs.missing(args.ref, os.curdir):
            run.hint(f"The ref {ref} names no file here.", "warn", "!")
    return Draft(text=text, subject=args.subject, refs=args.ref, corrects=args.corrects)


def _approval(run: Run, args: Namespace) -> Approval:
    if run.human:
        return "card"
    return "wait" if args.wait_approval else "none"


def _post(run: Run, args: Namespace, drafts: list[Draft]) -> list[Call]:
    """Send them all, and return once each has its outcome."""
    calls = run.connect().calls
    sends = [calls.sending(draft, _approval(run, args)) for draft in drafts]
    for each in sends:
        each.human = run.on_screen
    started = [calls.start(each) for each in sends]
    wait_for(run, started)
    if sent := [call.args["id"] for call in started if not call.error]:
        run.effect = f"The message was sent ({', '.join(sent)}): do not send it again."
    return started


def _send(run: Run, args: Namespace, draft: Draft) -> int:
    (call,) = _post(run, args, [draft])
    receipt = Receipt.load(call.result())
    run.result(receipt, cards.receipt(receipt, run.width))
    return _give_outlook(run, receipt)


def _give_outlook(run: Run, receipt: Receipt) -> int:
    """Say what stands between a stored message and its reader. Returns its exit status."""
    if receipt.state == "held":
        run.hint(cards.outlook(receipt), "warn")
        return CommsError("HELD", "").exit_status
    run.hint(cards.outlook(receipt))
    return 0


def _send_each(
    run: Run, args: Namespace, draft: Draft, everyone: list[recipients.Recipient]
) -> int:
    calls = _post(run, args, [each.address(draft) for each in everyone])
    results = [call.send_result(each.label) for call, each in zip(calls, everyone, strict=True)]
    if run.json:
        run.emit({"results": [_as_json(result) for result in results]})
    statuses = [_report(run, result) for result in results]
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


def _report(run: Run, result: SendResult) -> int:
    """Print one recipient's outcome. Returns its exit status."""
    if result.receipt:
        if not run.json:
            run.out(cards.receipt(result.receipt, run.width))
        return _give_outlook(run, result.receipt)
    assert result.error
    if not run.json:
        line = f"{result.to} {result.outcome} · {result.error.message}"
        run.out(cards.note(line, run.width, "bad", "✗"))
        run.out(cards.note(result.error.next_action, run.width, "dim", "→"))
    return result.error.exit_status


def _ask(run: Run, args: Namespace, drafts: list[Draft]) -> int:
    limits.check_ask(len(drafts), args.timeout)
    calls, approval = run.connect().calls, _approval(run, args)
    asks = [calls.asking(draft, approval, args.timeout, progress=True) for draft in drafts]
    for each in asks:
        each.human = run.on_screen
    started = [calls.start(each) for each in asks]
    wait_for(run, started)
    results = [call.ask_result(alone=len(started) == 1) for call in started]
    if any(result.state for result in results):
        run.effect = "The request was sent: do not ask again. Any reply waits in comms inbox."
    _print_results(run, results)
    if replies := [result.reply.id for result in results if result.reply]:
        run.request(Admit(ids=replies))
    if any(result.outcome == "timeout" for result in results):
        run.mention_mail()
    return _exit_status(results)


def _exit_status(results: list[AskResult]) -> int:
    """That of the first request with no reply; else 1 if a served command failed."""
    for result in results:
        if result.error:
            return result.error.exit_status
    return 1 if any(result.failed for result in results) else 0


def _print_results(run: Run, results: list[AskResult]) -> None:
    reply = results[0].reply
    if run.json or len(results) > 1 or (reply and os.isatty(1)):
        run.result({"results": results}, cards.ask(results, run.width, HOW))
    elif reply:  # for a program to read, so exactly as sent
        text = reply.text if reply.text.endswith("\n") else f"{reply.text}\n"
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    else:
        run.err(cards.ask(results, run.err_width))


def _check_send(args: Namespace) -> None:
    if args.all and args.to is not None:
        if args.text is not None or args.file is not None:
            raise CommsError("USAGE", "--all takes no TO.", "Leave one of them out.")
        args.to, args.text = None, args.to  # the only word given is the text
    if args.all and args.also:
        raise CommsError("USAGE", "--all takes no --also.", "Leave one of them out.")
    if not args.all and args.to is None:
        raise CommsError("USAGE", "There is no recipient.", "Give TO, or --all.")
    if args.quiet and args.wake:
        raise CommsError("USAGE", "--quiet and --wake are opposites.", "Leave one of them out.")
    if args.corrects and (args.all or args.also):
        cause = "--corrects names one message, which one peer got."
        raise CommsError("USAGE", cause, "Send each correction by itself.")


@command(
    'comms send reviewer "The branch is ready." --ref src/app.py\n'
    'comms send --all "main has moved: rebase before you push."',
    arg("to", metavar="TO", nargs="?", help=_TO),
    *_MESSAGE,
    arg("--also", metavar="TO", action="append", default=[], help="this peer too; may be repeated"),
    flag("--all", "in place of TO: every present, approved contact; quiet unless --wake"),
    _QUIET,
    flag("--wake", "with --all: wake the agents"),
)
def send(run: Run, args: Namespace) -> int:
    """Stored means safe on disk, not read."""
    _check_send(args)
    draft = _draft(run, args)
    draft.quiet = args.quiet or (args.all and not args.wake)
    if args.all:
        from comms.protocol.operations.sessions import ListPeers

        peers = run.request(ListPeers()).peers
        status = _send_each(run, args, draft, recipients.present_contacts(peers))
        if run.human and not (args.wake or args.quiet):
            run.hint("Sent quietly: an agent reads it at its next turn. --wake would wake them.")
        return status
    if args.also:
        return _send_each(run, args, draft, recipients.named([args.to, *args.also]))
    draft.to = args.to
    return _send(run, args, draft)


@command(
    'comms ask reviewer "Safe to merge?"\ngit diff | comms ask reviewer - --also tester',
    arg("to", metavar="TO", help=_TO),
    *_MESSAGE,
    arg("--also", metavar="TO", action="append", default=[], help="this peer too; may be repeated"),
    _TIMEOUT,
)
def ask(run: Run, args: Namespace) -> int:
    """Piped, one ask prints just the reply's text."""
    draft = _draft(run, args)
    everyone = [recipients.Recipient(to=to, label=to) for to in (args.to, *args.also)]
    return _ask(run, args, [each.address(draft) for each in everyone])


@command(
    'comms reply h-k7m1 "Ship it"',
    arg("handle", metavar="HANDLE", help="from the message's card; it works any number of times"),
    *_MESSAGE,
    _QUIET,
    flag("--wait", "wait for an answer to this reply"),
    arg("--to", help=SUPPRESS),  # only so that the error can say why a reply has none
    _TIMEOUT,
)
def reply(run: Run, args: Namespace) -> int:
    if args.quiet and args.wait:
        cause = "A quiet reply wakes nobody to answer it."
        raise CommsError("USAGE", cause, "Leave out --quiet or --wait.")
    draft = _draft(run, args)
    draft.to, draft.respond_to, draft.quiet = args.to, args.handle, args.quiet
    return _ask(run, args, [draft]) if args.wait else _send(run, args, draft)


@command(
    "comms cancel m-19b5601a2c47f3a90d1",
    arg("id", metavar="ID", complete="message", help="the message's ID"),
)
def cancel(run: Run, args: Namespace) -> None:
    receipt = run.request(Cancel(id=args.id))
    run.done(receipt, f"Cancelled. {receipt.to.name} will not get it.")
