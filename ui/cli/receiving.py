"""inbox, join and serve."""

from __future__ import annotations

import contextlib

from comms.commands.declaring import Args, arg, command, flag
from comms.protocol import durations, limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import GetStatus
from comms.protocol.operations.mail import Admit, Take
from comms.protocol.records import Message

from ..render import cards, lists
from .run import HOW, PREFIX, Invocation
from .waiting import ring_bell


def _take(run: Invocation, wait: float | None) -> list[Message]:
    messages = run.request(Take(limit=limits.WAITING_MESSAGES, wait=wait)).messages
    if wait != 0 and not all(message.quiet for message in messages):
        ring_bell(run)
    return messages


def _take_all(run: Invocation, wait: float) -> list[Message]:
    messages = _take(run, wait)
    while messages and (more := _take(run, 0)):  # one take is bounded in bytes
        messages += more
    return messages


def _admit(run: Invocation, messages: list[Message]) -> None:
    """Only for what has really been written out."""
    run.request(Admit(ids=[message.id for message in messages]))


def _hand_over(run: Invocation, messages: list[Message]) -> None:
    for message in messages:
        run.result(message, cards.message(message, run.width, HOW))
    _admit(run, messages)


def _mention_held_mail(run: Invocation) -> None:
    session = run.request(GetStatus()).session
    if session and (session.held or session.hold):
        decide = f"To decide: {PREFIX} inspect --held, {PREFIX} approve PEER"
        how = lists.hold_notice(session, PREFIX) or decide
        run.hint(f"{lists.mail(session).capitalize()}. {how}", "warn", "!")


@command(
    "comms inbox\ncomms inbox --wait 5m --json",
    arg("--wait", type=durations.parse, metavar="TIME", help="wait this long for a first message"),
    flag("--follow", "keep printing messages as they come (--json: one a line)"),
)
def inbox(run: Invocation, args: Args) -> int:
    """To look without taking, use comms inspect."""
    if args.wait is not None and not 0 <= args.wait <= 1e9:
        raise CommsError("BAD_INPUT", f"--wait takes a length of time, not {args.wait:g}.")
    run.connect(receiver=args.follow or args.wait is not None, via="inbox")
    run.reminds = False
    if args.follow:
        run.hint("Listening. Ctrl-C stops." if run.human else "")
        while messages := _take(run, args.wait):
            _hand_over(run, messages)
    else:
        messages = _take_all(run, args.wait or 0)
    timeout = None
    if args.wait is not None and not messages:
        cause = f"No message came within {durations.in_prose(args.wait)}."
        timeout = CommsError("TIMEOUT", cause, "Wait again.")
    if run.json and not args.follow:
        run.emit({"messages": messages, "error": timeout} if timeout else {"messages": messages})
        _admit(run, messages)
    elif messages:
        _hand_over(run, messages)
    else:
        run.hint(timeout.message if timeout else "No new messages.")
    _mention_held_mail(run)
    return timeout.exit_status if timeout else 0


@command(
    "comms join reviewer\ncomms join --resume reviewer",
    arg(
        "name",
        metavar="NAME",
        nargs="?",
        complete="offline",
        help="a label; offers to continue a namesake",
    ),
    arg("--resume", metavar="NAME|ID", help="go on as an earlier session, with its mail"),
)
def join(run: Invocation, args: Args) -> None:
    import asyncio

    from ..console.app import Console
    from .continuing import before_joining

    by_id = before_joining(run, args.name, args.resume)
    run.need_screen("join", "In a script, use comms inbox --follow.")
    hello = run.hello(name=args.name, resume=by_id, receiver=True, via="console")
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
        help="answer only this peer",
    ),
    arg(
        "--timeout",
        type=durations.parse,
        default=300.0,
        metavar="TIME",
        help="stop a run after this long (default: 5m)",
    ),
)
def serve(run: Invocation, args: Args) -> int:
    """It runs with no shell, one message at a time."""
    import asyncio

    from comms.client import serving
    from comms.client.program import Program

    def report(message: Message, outcome: str) -> None:
        event = {"id": message.id, "sender": message.sender, "outcome": outcome}
        line = f"{message.sender.name} · {outcome} · {message.subject}"
        run.result(
            event, cards.note(line, run.width, "ok" if outcome == "answered" else "warn", "•")
        )

    program = Program(args.command, args.timeout)
    # A signal is the ordinary way to stop it, and no failure.
    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
        run.with_session(
            lambda session: serving.serve(session, program, args.allow, report, run.hint),
            hello=serving.hello(run.hello(), program, args.name),
        )
    run.interrupted()
    run.hint("Stopped. Mail waits until the same command runs here again.")
    return CommsError("INTERRUPTED", "").exit_status
