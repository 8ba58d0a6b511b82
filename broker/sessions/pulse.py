"""Activity pulses: datagrams that change what is displayed and nothing else."""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator
from typing import Any

import asyncio_dgram
import msgpack

from comms.protocol.inert import slug
from comms.system.home import PULSE

from ..core import Core
from ..ops.door import Arguments


class Pulse(Arguments):
    session: str
    busy: bool
    tool: str | None = None


async def _receive(core: Core, stream: Any) -> None:
    while True:
        data, _ = await stream.recv()
        try:
            pulse = Pulse.model_validate(msgpack.unpackb(data))
        except (ValueError, TypeError):
            continue
        tool = slug(pulse.tool) if pulse.busy and pulse.tool else None
        core.turn.run(core.directory.show_activity, pulse.session, pulse.busy, tool)


@contextlib.asynccontextmanager
async def listening(core: Core) -> AsyncIterator[None]:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(PULSE)
    sock = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    sock.bind(PULSE)
    stream = await asyncio_dgram.from_socket(sock)
    task = asyncio.create_task(_receive(core, stream))
    try:
        yield
    finally:
        task.cancel()
        stream.close()
