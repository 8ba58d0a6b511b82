"""inbox, join and serve."""

from __future__ import annotations

import contextlib
from argparse import Namespace

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Message, Status

from ..render import cards, lists
from .run import HOW, PREFIX, Run
from .table import arg, command, flag


def _take(run: Run, wait: float | None) -> list[Message]:
    taken = run.call("take", limit=limits.WAITING_MESSAGES, wait=wait)["messages"]
    return [Message.load(message) for message in taken]


def _hand_over(run: Run, messages: list[Message]) -> None:
    """Only what has really been written out is admitted."""
    for message in messages:
        run.result(message, cards.message(message, run.width, HOW))
    run.call("admit", ids=[message.id for message in messages])


@command(
    "comms inbox\ncomms inbox --wait 60 --json",
    arg("--wait", type=float, metavar="S", help="wait up to S seconds for the first message"),
    flag("--follow", "keep printing messages as they come (--json: one a line)"),
)
def inbox(run: Run, args: Namespace) -> int:
    """To look without taking, use comms inspect."""
    if args.wait is not None and not 0 <= args.wait <= 1e9:
        raise CommsError("BAD_INPUT", f"--wait takes a number of seconds, not {args.wait:g}.")
    run.connect(receiver=args.follow or args.wait is not None, via="inbox")
    run.reminds = False
    if args.follow:
        run.hint("Listening. Ctrl-C stops." if run.human else "")
        while messages := _take(run, args.wait):
            _hand_over(run, messages)
    else:
        messages = _take(run, args.wait or 0)
        while messages and (more := _take(run, 0)):
            messages += more
    timeout = None
    if args.wait is not None and not messages:
        timeout = CommsError("TIMEOUT", f"No message came within {args.wait:g} s.", "Wait again.")
    if run.json and not args.follow:
        run.emit({"messages": messages, **({"error": timeout} if timeout else {})})
        run.call("admit", ids=[message.id for message in messages])
    else:
        _hand_over(run, messages)
        run.hint("" if messages else timeout.message if timeout else "No new messages.")
    if (session := Status.load(run.call("status")).session) and (session.held or session.hold):
        how = (
            lists.hold_notice(session, PREFIX)
            or f"To decide: {PREFIX} inspect --held, {PREFIX} approve PEER"
        )
        run.hint(f"{lists.mail(session).capitalize()}. {how}", "warn", "!")
    return timeout.exit_status if timeout else 0


@command(
    "comms join reviewer",
    arg("name", metavar="NAME", nargs="?", help="a label for this session"),
    arg("--resume", metavar="ID", help="go on as an earlier session, with its contacts and mail"),
)
def join(run: Run, args: Namespace) -> None:
    import asyncio

    from ..console.app import Console

    run.need_screen("join", "In a script, use comms inbox --follow.")
    run.session_id = args.resume or run.session_id
    hello = run.hello(name=args.name, resume=bool(args.resume), receiver=True, via="console")
    asyncio.run(Console().run(hello))


@command(
    "comms serve --name counter -- wc -w",
    arg(
        "command",
        metavar="-- CMD",
        nargs="+",
        help="gets each text on stdin; its stdout is the reply",
    ),
    arg("--name", metavar="N", help="a label for the peer (default: the program's name)"),
    arg(
        "--allow",
        metavar="PEER",
        action="append",
        default=[],
        help="answer only this peer; may be repeated",
    ),
    arg(
        "--timeout",
        type=float,
        default=300.0,
        metavar="S",
        help="stop a run after S seconds (default: 300)",
    ),
)
def serve(run: Run, args: Namespace) -> int:
    """It runs with no shell, one message at a time."""
    import asyncio

    from comms.client import serving

    def report(message: Message, outcome: str) -> None:
        event = {"id": message.id, "sender": message.sender, "outcome": outcome}
        line = f"{message.sender.name} · {outcome} · {message.subject}"
        run.result(
            event, cards.note(line, run.width, "ok" if outcome == "answered" else "warn", "•")
        )

    program = serving.Program(args.command, args.timeout)
    # A signal is the ordinary way to stop it, and no failure.
    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
        run.with_session(
            lambda session: serving.serve(session, program, args.allow, report, run.hint),
            hello=serving.hello(run.hello(), program, args.name),
        )
    run.interrupted()
    run.hint("Stopped. Mail waits until the same command runs here again.")
    return CommsError("INTERRUPTED", "").exit_status
