"""Frames: one msgpack map after another on a stream. docs/reference/protocol.md has the rest."""

from __future__ import annotations

import msgpack

from comms.protocol.errors import CommsError
from comms.protocol.records import dump

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

PROTOCOL = 1
# Counts additions within the protocol. A broker makes way for a client with a higher revision.
REVISION = 3

# Making a Packer or an Unpacker costs more than a frame does, and each keeps its largest buffer.
# So connections borrow them, and give back those that have seen only small frames.
_SMALL = 1 << 16
_LONE = 1024  # a read this short is most often one whole frame, which needs no Unpacker
_packers: list[Any] = []
_unpackers: dict[int, Any] = {}


def pack(frame: dict[str, Any]) -> bytes:
    try:
        packer = _packers.pop()
    except IndexError:
        packer = msgpack.Packer(default=dump, buf_size=1024)
    packed: bytes = packer.pack(frame)
    if len(packed) < _SMALL:
        _packers.append(packer)
    return packed


class Decoder:
    """Turns a stream's bytes into frames of at most `limit` bytes each."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._unpacker: Any = None
        self._borrowed_at = self._fed = self._frame_start = 0

    def feed(self, data: bytes) -> Iterator[dict[str, Any]]:
        """The frames that `data` completes. Exhaust them before feeding more."""
        if self._unpacker is None and len(data) <= min(_LONE, self._limit):
            try:
                if isinstance(frame := msgpack.unpackb(data), dict):
                    return iter((frame,))
            except (ValueError, TypeError):
                pass  # less or more than one frame
        return self._stream(data)

    def _stream(self, data: bytes) -> Iterator[dict[str, Any]]:
        if self._unpacker is None:
            self._unpacker = _unpackers.pop(self._limit, None) or msgpack.Unpacker(
                read_size=1024,
                max_buffer_size=self._limit + (1 << 20),
                max_array_len=1 << 16,
                max_map_len=256,
            )
            self._borrowed_at = self._fed = self._frame_start = self._unpacker.tell()
        self._fed += len(data)
        try:
            self._unpacker.feed(data)
            for frame in self._unpacker:
                end = self._unpacker.tell()
                if end - self._frame_start > self._limit:
                    raise msgpack.BufferFull
                if not isinstance(frame, dict):
                    raise ValueError
                self._frame_start = end
                yield frame
            if self._fed - self._frame_start > self._limit:
                raise msgpack.BufferFull
        except (msgpack.BufferFull, MemoryError):
            self._unpacker = None
            cause = f"A frame is over the limit of {self._limit:,} bytes."
            raise CommsError("TOO_LARGE", cause) from None
        except (ValueError, TypeError):
            cause = "A frame is malformed: each must be a msgpack map with UTF-8 strings."
            raise CommsError("PROTOCOL", cause) from None
        if self._fed == self._frame_start:
            if self._fed - self._borrowed_at < _SMALL:
                _unpackers[self._limit] = self._unpacker
            self._unpacker = None
