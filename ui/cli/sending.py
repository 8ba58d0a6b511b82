"""send, ask, reply and cancel."""

from __future__ import annotations

import os
import sys
from argparse import SUPPRESS, Namespace

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import AskResult, Draft, Receipt

from ..render import cards
from .run import HOW, Run
from .table import arg, command, flag
from .waiting import wait_for

_TO = arg("to", metavar="TO", help="a peer's exact name or ID")
_TIMEOUT = arg(
    "--timeout",
    type=float,
    default=limits.TIMEOUT_DEFAULT,
    metavar="S",
    help="seconds to wait for the reply, 0.1 to 600 (default: 60)",
)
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
    if text not in (None, "-"):
        return text or ""
    source = "Standard input" if path in (None, "-") else f"The file {path}"
    try:
        with open(0 if path in (None, "-") else path or "", "rb") as file:
            data = file.read(limits.TEXT_BYTES + 4)  # a byte-order mark may take three
        if len(data) > limits.TEXT_BYTES + 3:
            raise limits.too_much_text()
        return data.decode("utf-8-sig")
    except OSError as error:
        raise CommsError("BAD_INPUT", f"{source} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise limits.not_utf8(source) from None


def _drafts(
    run: Run, args: Namespace, recipients: list[str | None], handle: str | None = None
) -> list[Draft]:
    if args.text == "-" and os.isatty(0):
        run.hint("Type the message. Ctrl-D on a line of its own ends it.")
    text = read_text(args.text, args.file)
    return [
        Draft(
            to=to,
            respond_to=handle,
            text=text,
            subject=args.subject,
            refs=args.ref,
            corrects=args.corrects,
        )
        for to in recipients
    ]


def _approval(run: Run, args: Namespace) -> str:
    return "card" if run.human else "wait" if args.wait_approval else "none"


def _send(run: Run, args: Namespace, draft: Draft) -> int:
    calls = run.connect().calls
    call = calls.begin(
        "send", calls.draft(draft, approval=_approval(run, args), human=run.on_screen)
    )
    wait_for(run, [call])
    receipt = Receipt.load(call.result())
    run.result(receipt, cards.receipt(receipt, run.width))
    run.hint(cards.outlook(receipt), "warn" if receipt.state == "held" else "dim")
    return CommsError("HELD", "").exit_status if receipt.state == "held" else 0


def _ask(run: Run, args: Namespace, drafts: list[Draft]) -> int:
    limits.check_ask(len(drafts), args.timeout)
    client = run.connect()
    options = {"timeout": args.timeout, "approval": _approval(run, args), "human": run.on_screen}
    checked = [client.calls.draft(draft, progress=True, **options) for draft in drafts]
    calls = [client.calls.begin("ask", each) for each in checked]
    wait_for(run, calls)
    results = [call.ask_result(alone=len(calls) == 1) for call in calls]
    _print_results(run, results)
    if replies := [result.reply.id for result in results if result.reply]:
        run.call("admit", ids=replies)
    if any(result.outcome == "timeout" for result in results):
        run.mention_mail()
    return next((result.error.exit_status for result in results if result.error), 0)


def _print_results(run: Run, results: list[AskResult]) -> None:
    reply = results[0].reply
    if run.json or len(results) > 1 or (reply and os.isatty(1)):
        run.result({"results": results}, cards.ask(results, run.width, HOW))
    elif reply:  # for a program to read, so exactly as sent
        sys.stdout.buffer.write(reply.text.encode() + b"\n" * (not reply.text.endswith("\n")))
        sys.stdout.buffer.flush()
    else:
        run.err(cards.ask(results, run.err_width))


@command('comms send reviewer "The branch is ready." --ref src/app.py', _TO, *_MESSAGE)
def send(run: Run, args: Namespace) -> int:
    """Stored means safe on disk, not read."""
    return _send(run, args, _drafts(run, args, [args.to])[0])


@command(
    'comms ask reviewer "Safe to merge?"\ngit diff | comms ask reviewer - --also tester',
    _TO,
    *_MESSAGE,
    arg(
        "--also",
        metavar="TO",
        action="append",
        default=[],
        help="ask this peer too; may be repeated",
    ),
    _TIMEOUT,
)
def ask(run: Run, args: Namespace) -> int:
    """Piped, one ask prints just the reply's text."""
    return _ask(run, args, _drafts(run, args, [args.to, *args.also]))


@command(
    'comms reply h-k7m1 "Ship it"',
    arg("handle", metavar="HANDLE", help="from the message's card; it works any number of times"),
    *_MESSAGE,
    flag("--wait", "wait for an answer to this reply"),
    arg("--to", help=SUPPRESS),  # only so that the error can say why a reply has none
    _TIMEOUT,
)
def reply(run: Run, args: Namespace) -> int:
    drafts = _drafts(run, args, [args.to], args.handle)
    return _ask(run, args, drafts) if args.wait else _send(run, args, drafts[0])


@command("comms cancel m-19b5601a2c47f3a90d1", arg("id", metavar="ID", help="the message's ID"))
def cancel(run: Run, args: Namespace) -> None:
    receipt = Receipt.load(run.call("cancel", id=args.id))
    run.done(receipt, f"Cancelled. {receipt.to.name} will not get it.")
