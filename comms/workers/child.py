"""The program that a supervisor runs, in a process group of its own."""

import asyncio
import codecs
import contextlib
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, cast

from comms.hosts.headless import Failure

_COMPLAINT_CHARS = 2_000


def decoder() -> Callable[[bytes], str]:
    """For showing a stream whose chunks may end in the middle of a character."""
    return codecs.getincrementaldecoder("utf-8")("replace").decode


class Child(asyncio.SubprocessProtocol):
    """`exited` does not wait for the pipes, which a process that it left behind may hold open."""

    def __init__(self, output: Callable[[bytes], None], note: Callable[[str, str], None]) -> None:
        self._output, self._note, self._decode = output, note, decoder()
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self.failure: asyncio.Future[Failure] = asyncio.get_running_loop().create_future()
        self.status: int | None = None
        self.complaint = ""  # the end of its stderr
        self.on_complaint: Callable[[str], None] = lambda text: None
        self._transport: asyncio.SubprocessTransport | None = None

    async def start(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str], stdin: IO[bytes] | int
    ) -> None:
        try:
            await asyncio.get_running_loop().subprocess_exec(
                lambda: self, *argv, cwd=cwd, env=env, stdin=stdin, process_group=0
            )
        except OSError as error:
            raise Failure(f"It could not start: {error.strerror} ({error.filename}).") from None

    @property
    def started(self) -> bool:
        return self._transport is not None

    @property
    def stdin(self) -> asyncio.WriteTransport:
        assert self._transport
        return cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    @property
    def fate(self) -> str:
        if self.status is not None and self.status < 0:
            return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._note("stderr", text := self._decode(data))
            self.complaint = (self.complaint + text)[-_COMPLAINT_CHARS:]
            with self.failing():
                self.on_complaint(text)
        elif not self.failure.done():
            with self.failing():
                self._output(data)

    @contextlib.contextmanager
    def failing(self) -> Iterator[None]:
        """For a callback, which has no caller to raise a Failure to. The first one counts."""
        try:
            yield
        except Failure as failure:
            if not self.failure.done():
                self.failure.set_result(failure)

    def process_exited(self) -> None:
        assert self._transport
        self.status = self._transport.get_returncode()
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()
