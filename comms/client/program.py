"""One run of a served program: text in, output out, bounded in time and size.

A run is over when the program exits, and not when its pipes close: a child that it left in the
background may hold those for ever. Its whole process group is ended then.
"""

import asyncio
import contextlib
import os
import shutil
import signal
from dataclasses import dataclass
from typing import cast

from comms.protocol import limits
from comms.protocol.errors import CommsError

_STDERR_BYTES = 2_000
_DRAIN_SECONDS = 0.5  # for pipes that a daemon holds. What the program wrote is in them already


class Failure(Exception):
    """Its text is fit for a reply."""


@dataclass
class Program:
    argv: list[str]
    timeout: float

    def __post_init__(self) -> None:
        if not shutil.which(self.argv[0]):
            cause = f"{self.argv[0]!r} is not a program that can be run."
            raise CommsError("BAD_INPUT", cause, "There is no shell: give each word separately.")
        if not 0 < self.timeout < float("inf"):
            raise CommsError("BAD_INPUT", "The timeout must be a positive length of time.")

    async def run(self, text: str) -> str:
        """The program's output. Raises Failure."""
        loop = asyncio.get_running_loop()
        try:
            process, output = await loop.subprocess_exec(
                _Output, *self.argv, start_new_session=True
            )
        except OSError as error:
            raise Failure(f"It could not start: {error.strerror}.") from None
        stdin = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
        try:
            stdin.write(text.encode())
            stdin.close()
            async with asyncio.timeout(self.timeout):
                await output.over.wait()
        except TimeoutError:
            raise Failure(f"It was stopped after {self.timeout:g} s.") from None
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.get_pid(), signal.SIGKILL)
            await output.drain()
            if stdin.get_write_buffer_size():
                stdin.abort()
            process.close()
        return output.text(process.get_returncode())


class _Output(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.over = asyncio.Event()  # it has exited, or has written too much
        self._exited, self._closed = asyncio.Event(), asyncio.Event()
        self._stdout, self._stderr = bytearray(), b""

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr = (self._stderr + data)[-_STDERR_BYTES:]
        elif len(self._stdout) <= limits.TEXT_BYTES:
            self._stdout += data
        if len(self._stdout) > limits.TEXT_BYTES:
            self.over.set()

    def process_exited(self) -> None:
        self._exited.set()
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()

    async def drain(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(10 * _DRAIN_SECONDS):
                await self._exited.wait()
            async with asyncio.timeout(_DRAIN_SECONDS):
                await self._closed.wait()

    def text(self, status: int | None) -> str:
        if len(self._stdout) > limits.TEXT_BYTES:
            raise Failure("Its output is over the limit of 1 MiB.")
        if status:
            said = (self._stdout[-_STDERR_BYTES:] + self._stderr).decode(errors="replace")
            how = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
            raise Failure(f"It {how}.\n{said}".strip())
        try:
            return self._stdout.decode()
        except UnicodeDecodeError:
            raise Failure("Its output is not UTF-8.") from None
