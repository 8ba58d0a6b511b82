"""Two homes that run from one key, as after `cp -r`, a cloned VM, or a restore beside the original.

Other machines would take both for one, and believe either's word on mail that the other had got.
So only one link carries for a key at a time, and the later one stays out. Over a pipe the far
broker sees to that. On a relay the links settle it between themselves, in notes that are sealed to
their common key:

- A link that has connected asks whether another is there. It carries if nobody answers.
- One that carries answers, and so does one that is asking too and has the lower token.
- A link announces that it begins to carry. One that hears this was frozen when it was asked, and
  has to ask again.
"""

import os
import socket
from typing import NamedTuple

import msgpack

from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.system.home import Home

PURPOSE = b"comms twins"
_PLACE_CHARS = 200


class Holder(NamedTuple):
    """One link process that holds a machine's key."""

    place: str  # HOST:PATH of its home
    token: str

    @classmethod
    def new(cls, home: Home) -> "Holder":
        place = f"{socket.gethostname()}:{os.path.realpath(home.path)}"
        return cls(plain_place(place), os.urandom(8).hex())


class Note(NamedTuple):
    holder: Holder
    carrying: bool

    def pack(self) -> bytes:
        packed: bytes = msgpack.packb([*self.holder, self.carrying])
        return packed

    @classmethod
    def unpack(cls, packed: bytes) -> "Note":
        place, token, carrying = msgpack.unpackb(packed)
        return cls(Holder(plain_place(place), token), carrying)


def plain_place(place: object) -> str:
    return one_line(str(place).encode(errors="replace").decode())[:_PLACE_CHARS]


def kept_out(own: Holder, place: str) -> CommsError:
    """For the later link. One of the same name may be its own forerunner, so that is not final."""
    cause = f"Another home, {place}, runs from this machine's key, so this one carries no mail."
    fix = "Delete net/key in the copy and pair it anew. Or stop the other, and restart this broker."
    return CommsError("NET_FAILED", cause, fix, retry="soon" if place == own.place else "never")


def noticed(place: str) -> str:
    return f"A copy of the home, {place}, has the same key. It was kept out, and got no mail."
