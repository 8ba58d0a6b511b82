"""Turn a program into a peer: each message's text is its stdin, and its stdout is the reply."""

import asyncio
import contextlib
import hashlib
import os
import shlex
import shutil
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from comms.client.session import Session
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft, Message

_STDERR_BYTES = 2_000
_DRAIN_SECONDS = 2.0


class Failure(Exception):
    pass


@dataclass
class Program:
    argv: list[str]
    timeout: float

    def __post_init__(self) -> None:
        if not shutil.which(self.argv[0]):
            cause = f"{self.argv[0]!r} is not a program that can be run."
            raise CommsError("BAD_INPUT", cause, "There is no shell: give each word separately.")
        if not 0 < self.timeout < float("inf"):
            raise CommsError("BAD_INPUT", "The timeout must be a positive number of seconds.")

    async def run(self, text: str) -> str:
        """The program's output. Raises Failure with words fit for a reply."""
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *self.argv, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise Failure(f"It could not start: {error.strerror}.") from None
        assert process.stdin and process.stdout and process.stderr
        complaints = asyncio.create_task(_tail(process.stderr))
        try:
            async with asyncio.timeout(self.timeout):
                process.stdin.write(text.encode())
                process.stdin.close()
                try:
                    await process.stdout.readexactly(limits.TEXT_BYTES + 1)
                    raise Failure("Its output is over the limit of 1 MiB.")
                except asyncio.IncompleteReadError as ended:
                    output = ended.partial
                if status := await process.wait():
                    said = (output[-_STDERR_BYTES:] + await complaints).decode(errors="replace")
                    raise Failure(f"It exited with status {status}.\n{said}".strip())
            return output.decode()
        except TimeoutError:
            raise Failure(f"It was stopped after {self.timeout:g} s.") from None
        except UnicodeDecodeError:
            raise Failure("Its output is not UTF-8.") from None
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            # Its pipes close only once they are read to the end. A daemon may hold them for ever.
            ending = [
                complaints,
                *map(asyncio.create_task, (_tail(process.stdout), process.wait())),
            ]
            await asyncio.wait(ending, timeout=_DRAIN_SECONDS)
            for task in ending:
                task.cancel()


async def _tail(stream: asyncio.StreamReader) -> bytes:
    tail = b""
    while chunk := await stream.read(1 << 16):
        tail = (tail + chunk)[-_STDERR_BYTES:]
    return tail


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
    while True:
        session.pulse(busy=False)
        # One at a time: a claim on the next would make it look redelivered after a crash.
        (message,) = await session.take(1, wait=None)
        session.pulse(busy=True, tool=os.path.basename(program.argv[0]))
        outcome, text = await _answer(program, message, allowed)
        if text:
            try:
                await session.post(Draft(respond_to=message.respond_to, text=text, automatic=True))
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


async def _answer(program: Program, message: Message, allowed: set[str]) -> tuple[str, str]:
    if message.automatic:
        return "ignored an automatic reply", ""
    if allowed and message.sender.id not in allowed:
        return "refused", "Not run: this peer answers only the sessions on its --allow list."
    if message.redelivered:
        said = (
            "Not run again: an earlier run was cut short, and may or may not have had its effect."
        )
        return "not run again", f"{said} Send it again to repeat it."
    try:
        output = await program.run(message.text)
    except Failure as failure:
        return "failed", f"The command failed. {failure}"
    return "answered", output if output.strip() else "The command succeeded with no output."
