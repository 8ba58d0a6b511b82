"""Frames over a pair of descriptors: the broker's socket, a child's pipes, or standard streams.

asyncio's pipe transports will not do: where stdin and stdout are one socket, as under some ssh
servers, they take incoming bytes for a hang-up.
"""

import asyncio
import os
from collections.abc import Iterator
from typing import Any

from comms.protocol import limits, wire

Frame = dict[str, Any]
_NOISE_BYTES = 1 << 16


class Channel:
    def __init__(self, read_fd: int, write_fd: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._read_fd, self._write_fd = read_fd, write_fd
        os.set_blocking(read_fd, False)
        os.set_blocking(write_fd, False)
        self._decoder = wire.Decoder(limits.FRAME_BYTES)
        self._frames: Iterator[Frame] = iter(())
        self._unsent = bytearray()
        self._flushed = asyncio.Event()
        self._flushed.set()
        self._readable: asyncio.Future[None] | None = None
        self._watching = False
        self.heard_at = self._loop.time()

    async def receive(self) -> Frame:
        """The next frame. Raises ConnectionError at the end, and CommsError for a bad frame."""
        while (frame := next(self._frames, None)) is None:
            self._frames = self._decoder.feed(await self._read())
        return frame

    async def skip_to(self, greeting: bytes) -> None:
        """Drop what comes before the greeting, such as the output of a remote shell's profile."""
        seen = b""
        while greeting not in seen:
            if len(seen) > _NOISE_BYTES:
                raise ConnectionError
            seen += await self._read()
        self._frames = self._decoder.feed(seen.partition(greeting)[2])

    def send(self, frame: Frame) -> None:
        self.write(wire.pack(frame))

    def write(self, data: bytes) -> None:
        """Never waits, and never fails: a reader that has gone shows as the end in `receive`."""
        self._unsent += data
        if self._flushed.is_set():
            self._flush()

    async def drain(self) -> None:
        await self._flushed.wait()

    def detach(self) -> None:
        """Stop using the descriptors. They stay their owner's to close."""
        self._loop.remove_reader(self._read_fd)
        self._loop.remove_writer(self._write_fd)

    async def _read(self) -> bytes:
        while True:
            if not self._watching:
                self._watching = True
                self._loop.add_reader(self._read_fd, self._on_readable)
            self._readable = self._loop.create_future()
            await self._readable
            try:
                data = os.read(self._read_fd, 1 << 16)
            except BlockingIOError:
                continue
            if not data:
                raise ConnectionError
            self.heard_at = self._loop.time()
            return data

    def _on_readable(self) -> None:
        """It stays watched between reads, unless the reader has fallen behind."""
        if self._readable and not self._readable.done():
            self._readable.set_result(None)
        else:
            self._watching = False
            self._loop.remove_reader(self._read_fd)

    def _flush(self) -> None:
        try:
            del self._unsent[: os.write(self._write_fd, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        if self._unsent and self._flushed.is_set():
            self._flushed.clear()
            self._loop.add_writer(self._write_fd, self._flush)
        elif not self._unsent and not self._flushed.is_set():
            self._flushed.set()
            self._loop.remove_writer(self._write_fd)
