"""The server's end of the socket that command hooks report to."""

import asyncio
import contextlib
import json
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from comms.hosts.events import Event, sockets_folder
from comms.system import processes
from comms.system.home import Home

Output = dict[str, Any]  # what the hook prints, in its host's words


@contextlib.asynccontextmanager
async def listening(
    home: Home, host_pid: int, answer: Callable[[Event], Awaitable[Output]]
) -> AsyncIterator[None]:
    replies: set[asyncio.Task[None]] = set()

    async def reply(line: bytes, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            writer.write(json.dumps(await answer(Event.load(json.loads(line)))).encode() + b"\n")

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            if line := await reader.readline():
                replies.add(task := asyncio.create_task(reply(line, writer)))
                task.add_done_callback(replies.discard)
                try:
                    await reader.read()  # a hook that has gone must not be handed a wake
                finally:
                    task.cancel()

    path = Path(home / sockets_folder(), f"{host_pid}-{os.getpid()}")
    server = await asyncio.start_unix_server(serve, sock=_bind(home, path))
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)
        for task in replies:
            task.cancel()


def _bind(home: Home, path: Path) -> socket.socket:
    sock = socket.socket(socket.AF_UNIX)
    try:
        home.prepare()
        path.parent.mkdir(0o700, exist_ok=True)
        # Hosts kill their servers without warning, so each one tidies up after the others.
        for other in path.parent.glob("*-*"):
            pid = other.name.rpartition("-")[2]
            if other == path or (pid.isdecimal() and not processes.current().read(int(pid))):
                other.unlink(missing_ok=True)
        with contextlib.chdir(path.parent):  # the whole path may be too long for an address
            sock.bind(path.name)
        path.chmod(0o600)
    except OSError as error:
        sock.close()
        raise home.unusable(error) from None
    return sock
