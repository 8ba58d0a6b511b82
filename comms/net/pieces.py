"""Envelopes in pieces, and how many bytes to have on the way.

Whatever is handed to a socket delays all that follows it, pings and beats included, and both
nats-server and its client take a long delay for a dead connection. So a large envelope is cut up,
and a carrier has only a few seconds' worth of pieces on the way. The rest waits where a beat can
overtake it.

    mark (1 byte) | sender's ID (16) | the envelope's name (8) | index (2) | count (2) | bytes

A piece proves nothing: the envelope is verified once it is whole. A small one travels as it is.
"""

import os
import struct
import time

PIECE_BYTES = 8 << 10
_MARK = b"\x02"  # an envelope begins with its format, which is 1
_HEADING = struct.Struct("!c16s8sHH")
_MOST_PIECES = 256  # the largest envelope is a 1 MiB text behind a full batch
_UNFINISHED = 3  # for one sender: one that is kept, one that is live, and a straggler
_MOST_BYTES = 1 << 20
_QUICK_SECONDS = 1.5
_SLOW_SECONDS = 3.0


def cut(sender: str, envelope: bytes) -> list[bytes]:
    if len(envelope) <= PIECE_BYTES:
        return [envelope]
    name = os.urandom(8)
    starts = range(0, len(envelope), PIECE_BYTES)
    return [
        _HEADING.pack(_MARK, sender.encode(), name, index, len(starts))
        + envelope[start : start + PIECE_BYTES]
        for index, start in enumerate(starts)
    ]


class Assembly:
    """The unfinished envelopes of one sender. Pieces may repeat, and come in any order."""

    def __init__(self) -> None:
        self._unfinished: dict[tuple[bytes, int], dict[int, bytes]] = {}  # the latest last

    def add(self, piece: bytes) -> bytes | None:
        """The envelope, if it is whole now. Raises ValueError for a malformed piece."""
        if not piece.startswith(_MARK):
            return piece
        if not _HEADING.size < len(piece) <= _HEADING.size + PIECE_BYTES:
            raise ValueError("the piece has a wrong size")
        _, _, name, index, count = _HEADING.unpack_from(piece)
        if not index < count <= _MOST_PIECES:
            raise ValueError("the piece has a wrong number")
        parts = self._unfinished.pop((name, count), {})
        parts[index] = piece[_HEADING.size :]
        if len(parts) == count:
            return b"".join(parts[index] for index in range(count))
        if len(self._unfinished) == _UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        self._unfinished[name, count] = parts
        return None


class Pace:
    """The size of a burst: it doubles while bursts arrive quickly, and halves when they do not."""

    def __init__(self) -> None:
        self.bytes = PIECE_BYTES
        self._began = time.monotonic()

    def arrived(self) -> None:
        """A burst has arrived, and the next begins. Idle time counts, since it proves no speed."""
        now = time.monotonic()
        if now - self._began < _QUICK_SECONDS:
            self.bytes = min(self.bytes * 2, _MOST_BYTES)
        elif now - self._began > _SLOW_SECONDS:
            self.bytes = max(self.bytes // 2, PIECE_BYTES)
        self._began = now
