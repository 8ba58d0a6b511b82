"""The carrier over a command's standard streams, such as `ssh box comms net stdio`.

The near end runs the command, and again whenever it ends. The far end prints a greeting, and from
there on both write msgpack maps:

    near: {keys, place, token}  far: {keys}, or {error}       to carry
    near: {keys, label, pair}   far: {keys, label}            to pair, from `comms net connect`
    near: {yes}                 far: {paired}, or {error}     once the person has said Yes

While carrying, each end writes {envelope} for an envelope or a piece of one, {} to show life, and
{echo} after a burst, which the other answers with {echoed}.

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

from comms.net import ssh, twins
from comms.net.channel import Channel, Frame
from comms.net.keys import Keys, PublicKeys
from comms.net.link import BrokerGone, MachineLink, Outgoing, first_of
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.inert import one_line
from comms.protocol.operations.net import LABEL
from comms.system.home import Home

GREETING = b"\ncomms net stdio 1\n"
_START_SECONDS = 60
_NOT_FOUND = 127  # a shell's exit status
_PING_SECONDS = 5
_SILENT_SECONDS = 15
_PATIENCE = 6  # each try starts ssh and a process at the far end, so wait up to 30 s between them
# The broker keeps no environment, so these are recorded when the machines pair.
_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "TMPDIR", "SSH_AUTH_SOCK", "KUBECONFIG")
_VARIABLE_PREFIXES = ("DOCKER_", "CONTAINER_", "KRB5", "XDG_")


class FarCommand(NamedTuple):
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


async def carry(link: MachineLink) -> None:
    command = FarCommand(link.terms["command"], link.terms["env"], link.terms["cwd"])
    while True:
        try:
            async with _started(link.home, command) as far:
                far.send({"keys": link.keys.public.raw, **link.holder._asdict()})
                if (await _answer(far)).get("keys") != link.machines[link.name].raw:
                    raise _other_key()
                await _pump(link, far)
        except CommsError as error:
            twin = error.details.get("twin")
            await link.down(twins.kept_out(link.holder, twin) if twin else error, _PATIENCE)


async def pair(
    home: Home,
    command: FarCommand,
    keys: Keys,
    label: str,
    confirm: Callable[[Stranger, FarCommand], Awaitable[bool]],
) -> Stranger | None:
    """Have the far end pair with this machine, if the person here says Yes.

    `confirm` is given the command that has worked, which is the one to keep.
    """
    try:
        async with _started(home, command) as far:
            far.send({"keys": keys.public.raw, "label": label, "pair": True})
            stranger = stranger_in(await _answer(far))
            if not await confirm(stranger, command):
                return None
            far.send({"yes": True})
            await _answer(far)
            return stranger
    except CommsError as error:
        if error.details.get("not_found") and (argv := ssh.in_local_bin(command.argv)):
            return await pair(home, command._replace(argv=argv), keys, label, confirm)
        raise


def _other_key() -> CommsError:
    cause = "The command now reaches a machine with another key, which is a stranger."
    fix = Hint("If that is as it should be, run {} again.", Do("net connect"))
    return CommsError("NET_FAILED", cause, fix, retry="later")


async def _answer(far: Channel) -> Frame:
    async with asyncio.timeout(_START_SECONDS):
        frame = await far.receive()
    if "twin" in frame:
        twin = twins.plain_place(frame["twin"])
        raise CommsError("NET_FAILED", "Another home runs from this machine's key.", twin=twin)
    if "error" in frame:
        cause = f"The far end says: {one_line(str(frame['error']))[:400]}"
        raise CommsError("NET_FAILED", cause, Hint("Then run {} here.", Do("net connect")))
    return frame


@contextlib.asynccontextmanager
async def _started(home: Home, command: FarCommand) -> AsyncIterator[Channel]:
    """Run the command up to its greeting. Whatever goes wrong is raised with its last words."""
    with contextlib.ExitStack() as ours:
        with contextlib.ExitStack() as theirs:
            (stdin, to_far), (from_far, stdout) = os.pipe(), os.pipe()
            for owner, ends in ((ours, (to_far, from_far)), (theirs, (stdin, stdout))):
                for end in ends:
                    owner.callback(os.close, end)
            child = await _spawn(home, command, stdin, stdout)
        far, said = Channel(from_far, to_far), bytearray()
        ours.callback(far.detach)
        listening = asyncio.create_task(_keep_last_words(child, said))
        try:
            async with asyncio.timeout(_START_SECONDS):
                await far.skip_to(GREETING)
            yield far
        except TimeoutError:
            raise _failed(command, "does not answer", said, None) from None
        except (OSError, ValueError):
            await asyncio.wait([listening], timeout=1)
            raise _failed(command, "ended", said, child.returncode) from None
        finally:
            ours.close()
            await _end(child)
            listening.cancel()


async def _spawn(
    home: Home, command: FarCommand, stdin: int, stdout: int
) -> asyncio.subprocess.Process:
    argv = list(command.argv)
    env = dict(entry.split("=", 1) for entry in command.env)
    ssh.launch_through(home, argv, env)
    try:
        # With no terminal, as it will be later, so that a prompt for a password fails now.
        return await asyncio.create_subprocess_exec(
            *argv,
            stdin=stdin,
            stdout=stdout,
            stderr=asyncio.subprocess.PIPE,
            env=env,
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
    await child.wait()


async def _end(child: asyncio.subprocess.Process) -> None:
    """Its input has closed, which is enough for most."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(child.wait(), 1)
    if child.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)


def _failed(command: FarCommand, how: str, said: bytearray, status: int | None) -> CommsError:
    cause = f"The command {command.argv[0]} {how}."
    if words := one_line(said.decode(errors="replace")).strip():
        cause += f" It said: {words}"
    if ssh.login_failed(words):
        fix = "It has to log in with no prompt: load your key with ssh-add, and try it by hand."
        return CommsError("NET_FAILED", cause, fix, retry="later")
    if status == _NOT_FOUND:
        fix = "Install comms with its net extra there, or give its whole path in the command."
        return CommsError("NET_FAILED", cause, fix, retry="later", not_found=True)
    far_end = Do("net stdio")
    hint = Hint("It has to reach {} with no prompt and no terminal: try it by hand.", far_end)
    return CommsError("NET_FAILED", cause, hint)


# The far end


async def serve(home: Home, keys: Keys, label: str, add: Callable[[Stranger], object]) -> None:
    """Be the far end on this process's standard streams, until they or the broker close."""
    near = Channel(0, 1)
    near.write(GREETING)

    async def carry_inbound(link: MachineLink) -> None:
        near.send({"keys": keys.public.raw})
        await _pump(link, near)

    try:
        hello = await near.receive()
        stranger = stranger_in({"label": "unsaid", **hello})
        if not hello.get("pair"):
            holder = twins.Holder(twins.plain_place(hello.get("place")), str(hello.get("token")))
            return await MachineLink(home, keys, stranger.keys.id, holder).run(carry_inbound)
        near.send({"keys": keys.public.raw, "label": label})
        if (await near.receive()).get("yes") is True:
            add(stranger)
            near.send({"paired": True})
    except CommsError as error:
        near.send({"error": error.message, **error.details})
    except (OSError, ValueError, BrokerGone):
        return  # the near end finds the pipe closed, and starts another
    finally:
        await first_of(near.drain(), asyncio.sleep(1))


# Both ends


async def _pump(link: MachineLink, other: Channel) -> None:
    """Carry until the pipe closes or falls silent, and raise that."""

    echoed = asyncio.Event()

    async def send(outgoing: Outgoing) -> None:
        other.send({"envelope": outgoing.piece})

    async def echo() -> None:
        echoed.clear()
        other.send({"echo": True})
        await echoed.wait()

    async def receive() -> None:
        while True:
            frame = await other.receive()
            if isinstance(piece := frame.get("envelope"), bytes):
                await link.arrived(piece)
            elif "echo" in frame:
                other.send({"echoed": True})
            elif "echoed" in frame:
                echoed.set()

    async def watch() -> None:
        other.heard_at = asyncio.get_running_loop().time()
        while asyncio.get_running_loop().time() - other.heard_at < _SILENT_SECONDS:
            other.send({})
            await asyncio.sleep(_PING_SECONDS)
        raise TimeoutError

    link.up()
    await first_of(link.send_through(send, echo), receive(), watch())
