"""The carrier over a command's standard streams, such as `ssh box comms net stdio`.

The near end runs the command, and again whenever it ends. The far end prints a greeting, and from
there on both write msgpack maps:

    near: {keys}                far: {keys}, or {error}       then {envelope} and {} both ways
    near: {keys, label, pair}   far: {keys, label}            to pair, from `comms net connect`
    near: {yes}                 far: {paired}, or {error}     once the person has said Yes

A pipe stores nothing, so mail waits at its sender while the pipe is down. The far end never pairs
on an ordinary connection, so a machine that was removed there stays removed.
"""

import asyncio
import contextlib
import os
import re
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import NamedTuple

from comms.net.channel import Channel, Frame
from comms.net.keys import Keys, PublicKeys
from comms.net.link import BrokerGone, Link, first_of
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.protocol.operations.net import LABEL
from comms.system.home import Home

GREETING = b"\ncomms net stdio 1\n"
_START_SECONDS = 60
_PING_SECONDS = 5
_SILENT_SECONDS = 15
_PATIENCE = 6  # each try starts ssh and a process at the far end, so wait up to 30 s between them
# The broker keeps no environment, so these are recorded when the machines pair.
_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "TMPDIR", "SSH_AUTH_SOCK", "KUBECONFIG")
_VARIABLE_PREFIXES = ("DOCKER_", "CONTAINER_", "KRB5", "XDG_")


class Command(NamedTuple):
    argv: Sequence[str]
    env: Sequence[str]  # NAME=VALUE
    cwd: str


class Stranger(NamedTuple):
    """A machine that offers to pair."""

    keys: PublicKeys
    label: str


def recorded_environment(also: Sequence[str]) -> list[str]:
    return [
        f"{name}={value}"
        for name, value in os.environ.items()
        if name in _VARIABLES or name in also or name.startswith(_VARIABLE_PREFIXES)
    ]


def stranger_in(frame: Frame) -> Stranger:
    """Raises ValueError unless the frame gives usable keys and a plain label."""
    keys, label = frame.get("keys"), frame.get("label")
    if not (isinstance(keys, bytes) and isinstance(label, str) and re.fullmatch(LABEL, label)):
        raise ValueError("malformed")
    return Stranger(PublicKeys(keys), label)


# The near end


async def carry(link: Link) -> None:
    command = Command(link.terms["command"], link.terms["env"], link.terms["cwd"])
    while True:
        try:
            async with _started(command) as far:
                far.send({"keys": link.keys.public.raw})
                if (await _answer(far)).get("keys") != link.machines[link.name].raw:
                    raise _other_key()
                await _pump(link, far)
        except CommsError as error:
            await link.down(str(error), _PATIENCE)


async def pair(
    command: Command, keys: Keys, label: str, confirm: Callable[[Stranger], Awaitable[bool]]
) -> Stranger | None:
    """Have the far end pair with this machine, if the person here says Yes."""
    async with _started(command) as far:
        far.send({"keys": keys.public.raw, "label": label, "pair": True})
        stranger = stranger_in(await _answer(far))
        if not await confirm(stranger):
            return None
        far.send({"yes": True})
        await _answer(far)
        return stranger


def _other_key() -> CommsError:
    cause = "The command now reaches a machine with another key, which is a stranger."
    return CommsError("NET_FAILED", cause, "If that is as it should be, run comms net connect.")


async def _answer(far: Channel) -> Frame:
    async with asyncio.timeout(_START_SECONDS):
        frame = await far.receive()
    if "error" in frame:
        cause = f"The far end says: {one_line(str(frame['error']))[:400]}"
        raise CommsError("NET_FAILED", cause, "Then run comms net connect here.")
    return frame


@contextlib.asynccontextmanager
async def _started(command: Command) -> AsyncIterator[Channel]:
    """Run the command up to its greeting. Whatever goes wrong is raised with its last words."""
    with contextlib.ExitStack() as ours:
        with contextlib.ExitStack() as theirs:
            (stdin, to_far), (from_far, stdout) = os.pipe(), os.pipe()
            for owner, ends in ((ours, (to_far, from_far)), (theirs, (stdin, stdout))):
                for end in ends:
                    owner.callback(os.close, end)
            child = await _spawn(command, stdin, stdout)
        far, said = Channel(from_far, to_far), bytearray()
        ours.callback(far.detach)
        listening = asyncio.create_task(_keep_last_words(child, said))
        try:
            async with asyncio.timeout(_START_SECONDS):
                await far.skip_to(GREETING)
            yield far
        except TimeoutError:
            raise _failed(command, "does not answer", said) from None
        except (OSError, ValueError):
            await asyncio.wait([listening], timeout=1)
            raise _failed(command, "ended", said) from None
        finally:
            ours.close()
            await _end(child)
            listening.cancel()


async def _spawn(command: Command, stdin: int, stdout: int) -> asyncio.subprocess.Process:
    try:
        # With no terminal, as it will be later, so that a prompt for a password fails now.
        return await asyncio.create_subprocess_exec(
            *command.argv,
            stdin=stdin,
            stdout=stdout,
            stderr=asyncio.subprocess.PIPE,
            env=dict(entry.split("=", 1) for entry in command.env),
            cwd=command.cwd if os.path.isdir(command.cwd) else "/",
            start_new_session=True,
        )
    except OSError as error:
        cause = f"Cannot run {command.argv[0]}: {error.strerror}."
        raise CommsError("NET_FAILED", cause, "Check the command after --.") from None


async def _keep_last_words(child: asyncio.subprocess.Process, said: bytearray) -> None:
    assert child.stderr
    while data := await child.stderr.read(4096):
        said[:] = (said + data)[-400:]


async def _end(child: asyncio.subprocess.Process) -> None:
    """Its input has closed, which is enough for most."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(child.wait(), 1)
    if child.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)


def _failed(command: Command, how: str, said: bytearray) -> CommsError:
    cause = f"The command {command.argv[0]} {how}."
    if words := one_line(said.decode(errors="replace")).strip():
        cause += f" It said: {words}"
    fix = "It has to reach comms net stdio with no prompt and no terminal: try it by hand."
    return CommsError("NET_FAILED", cause, fix)


# The far end


async def serve(home: Home, keys: Keys, label: str, add: Callable[[Stranger], object]) -> None:
    """Be the far end on this process's standard streams, until they or the broker close."""
    near = Channel(0, 1)
    near.write(GREETING)

    async def carry_inbound(link: Link) -> None:
        near.send({"keys": keys.public.raw})
        await _pump(link, near)

    try:
        hello = await near.receive()
        stranger = stranger_in({"label": "unsaid", **hello})
        if not hello.get("pair"):
            return await Link(home, keys, stranger.keys.id).run(carry_inbound)
        near.send({"keys": keys.public.raw, "label": label})
        if (await near.receive()).get("yes") is True:
            add(stranger)
            near.send({"paired": True})
    except CommsError as error:
        near.send({"error": error.message})
    except (OSError, ValueError, BrokerGone):
        return  # the near end finds the pipe closed, and starts another
    finally:
        await first_of(near.drain(), asyncio.sleep(1))


# Both ends


async def _pump(link: Link, other: Channel) -> None:
    """Carry until the pipe closes or falls silent, and raise that."""

    async def send() -> None:
        while True:
            other.send({"envelope": (await link.outgoing()).envelope})
            await other.drain()

    async def receive() -> None:
        while True:
            if isinstance(envelope := (await other.receive()).get("envelope"), bytes):
                await link.arrived(envelope)

    async def watch() -> None:
        other.heard_at = asyncio.get_running_loop().time()
        while asyncio.get_running_loop().time() - other.heard_at < _SILENT_SECONDS:
            other.send({})
            await asyncio.sleep(_PING_SECONDS)
        raise TimeoutError

    link.up()
    await first_of(send(), receive(), watch())
