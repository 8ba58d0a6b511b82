"""Turn a program into a peer: each message's text is its stdin, and its stdout is the reply."""

import asyncio
import contextlib
import hashlib
import os
import shlex
import signal
from collections.abc import Callable
from typing import Any, NamedTuple

from comms.client.program import Failure, Program
from comms.client.session import Session
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft, Message


class _Answer(NamedTuple):
    outcome: str  # for the log
    text: str = ""  # the reply, if there is to be one


def hello(command_hello: dict[str, Any], program: Program, name: str | None) -> dict[str, Any]:
    """Unless a session is named, a served program is its own, apart from its terminal's.

    Its ID comes from what it runs and where, so a restart keeps its contacts, and another command
    needs cards of its own.
    """
    if command_hello["marked"]:
        raise CommsError(
            "HUMAN_REQUIRED", "An agent's session cannot be turned into a served program."
        )
    label = name or os.path.basename(program.argv[0])
    what = repr((label, program.argv, command_hello["cwd"], command_hello["scope"]))
    own = {"session": f"serve-{hashlib.sha256(what.encode()).hexdigest()[:8]}", "name": label}
    return {
        **command_hello,
        **({"name": name} if "session" in command_hello else own),
        "shell": None,
        "kind": "serve",
        "command": program.argv,
        "receiver": True,
        "via": "serve",
    }


async def serve(
    session: Session,
    program: Program,
    allow: list[str],
    report: Callable[[Message, str], None],
    say: Callable[[str], None],
) -> None:
    serving = asyncio.current_task()
    assert serving
    # Cancelling ends a running program too. A shell's `&` leaves SIGINT ignored, so it is no help.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(ending, serving.cancel)
    allowed = {await _pin(session, peer, say) for peer in allow}
    say(f"Serving as {session.name} ({session.id}): {shlex.join(program.argv)}. Ctrl-C stops.")
    telling = asyncio.create_task(_tell_of_held_mail(session, say))
    try:
        await _answer_all(session, program, allowed, report)
    finally:
        telling.cancel()


async def _tell_of_held_mail(session: Session, say: Callable[[str], None]) -> None:
    """Such as another machine's first contact, which otherwise shows nowhere on this screen."""
    before = 0
    with contextlib.suppress(CommsError):  # taking mail meets the same failure, and reports it
        async for status in session.watch():
            held = status.session.held if status.session else 0
            if held > before:
                say("Mail is held for a person. To decide, in another terminal: comms approve")
            before = held


async def _answer_all(
    session: Session, program: Program, allowed: set[str], report: Callable[[Message, str], None]
) -> None:
    while True:
        session.pulse(busy=False)
        # One at a time: a claim on the next would make it look redelivered after a crash.
        (message,) = await session.take(1, wait=None)
        session.pulse(busy=True, tool=os.path.basename(program.argv[0]))
        outcome, text = await _answer(program, message, allowed)
        if text:
            reply = Draft(
                respond_to=message.respond_to,
                text=text,
                automatic=True,
                failed=outcome != "answered",
                quiet=message.quiet,  # or a note to all would wake its own sender
            )
            try:
                await session.post(reply)
            except CommsError as error:
                outcome = f"its reply was not stored: {error.message}"
        await session.admit([message.id])
        report(message, outcome)


async def _pin(session: Session, peer: str, say: Callable[[str], None]) -> str:
    """Anyone can take a name, so it is turned into an ID once, at the start."""
    try:
        found = (await session.inspect(peer=peer)).peer
    except CommsError as error:
        if error.code != "UNKNOWN_PEER":
            raise
        say(f"{peer!r} is not here now, so only a session with that exact ID will be answered.")
        return peer
    return found.id if found else peer


async def _answer(program: Program, message: Message, allowed: set[str]) -> _Answer:
    if message.automatic:
        return _Answer("ignored an automatic reply")
    if allowed and message.sender.id not in allowed:
        why = "this peer answers only the sessions on its --allow list"
        return _Answer("refused", f"Not run: {why}.")
    if message.redelivered:
        why = "an earlier run was cut short, and may or may not have had its effect"
        return _Answer("not run again", f"Not run again: {why}. Send it again to repeat it.")
    try:
        output = await program.run(message.text)
    except Failure as failure:
        return _Answer("failed", f"The command failed. {failure}")
    if not output.strip():
        return _Answer("answered", "The command succeeded with no output.")
    return _Answer("answered", output)
