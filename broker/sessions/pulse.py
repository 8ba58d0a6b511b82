"""Activity pulses: datagrams that change what is displayed and nothing else."""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator
from typing import Any

import asyncio_dgram
import msgpack

from comms.protocol.inert import slug
from comms.protocol.records import Record
from comms.protocol.validation import Validator
from comms.system.home import PULSE

from ..server.cycle import Cycle
from .directory import Directory


class Pulse(Record):
    session: str
    busy: bool
    tool: str | None = None


@contextlib.asynccontextmanager
async def listening(cycle: Cycle, directory: Directory) -> AsyncIterator[None]:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(PULSE)
    sock = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    sock.bind(PULSE)
    stream = await asyncio_dgram.from_socket(sock)
    task = asyncio.create_task(_receive(cycle, directory, stream))
    try:
        yield
    finally:
        task.cancel()
        stream.close()


async def _receive(cycle: Cycle, directory: Directory, stream: Any) -> None:
    validator = Validator(Pulse)
    while True:
        data, _ = await stream.recv()
        try:
            pulse = validator.check(msgpack.unpackb(data))
        except (ValueError, TypeError):
            continue
        tool = slug(pulse.tool) if pulse.busy and pulse.tool else None
        cycle.run(directory.show_activity, pulse.session, pulse.busy, tool)
