"""Stand-ins for a person's answers, and a client that speaks the wire protocol by hand."""

import asyncio
import contextlib
import itertools
import os
import socket

import msgpack
import pytest

from comms import CommsError
from comms.client import launch
from comms.system.home import Home

from .sandbox import PATIENCE


async def yes(card):
    return True


async def no(card):
    return False


class Person:
    """An `approve=` callback whose cards stay open until the test answers them."""

    def __init__(self):
        self.cards = asyncio.Queue()
        self.open = 0

    async def __call__(self, card):
        answer = asyncio.get_running_loop().create_future()
        self.cards.put_nowait((card, answer))
        self.open += 1
        try:
            return await answer
        finally:
            self.open -= 1

    async def answer(self, yes):
        card, answer = await self.cards.get()
        answer.set_result(yes)
        return card


@contextlib.contextmanager
def refused(code, saying=""):
    """Expect a CommsError with this code, some words of its cause, and a next action."""
    with pytest.raises(CommsError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert saying in caught.value.message
    assert caught.value.next_action


async def read(session, wait=0):
    """Take and admit the waiting mail."""
    messages = await session.take(wait=wait)
    await session.admit(message.id for message in messages)
    return messages


async def texts(session, wait=0):
    return [message.text for message in await read(session, wait)]


async def arrival(session):
    """Wait for the next message, and admit it."""
    (message,) = await session.take(1, wait=PATIENCE)
    await session.admit([message.id])
    return message


async def until(session, condition, everything=True):
    """Wait until `condition(status)` holds, looking again at each change that the broker pushes."""
    async for status in session.watch(everything=everything):
        if condition(status):
            return status


class Wire:
    """A bare connection to the sandbox's broker, started if need be. It never reconnects."""

    def __init__(self, box):
        self.sock = socket.socket(fileno=launch.reach(Home(box.home)).detach())
        self.sock.settimeout(PATIENCE)
        self._unpacker = msgpack.Unpacker()
        self._numbers = itertools.count(1)

    def write(self, **frame):
        self.sock.sendall(msgpack.packb(frame))

    def read(self):
        """The next frame, or None once the broker has hung up."""
        while (frame := next(self._unpacker, None)) is None:
            try:
                data = self.sock.recv(1 << 16)
            except ConnectionResetError:
                return None
            if not data:
                return None
            self._unpacker.feed(data)
        return frame

    def hello(self, session=None, **fields):
        fields = {"protocol": 1, "client": os.urandom(8).hex(), "pid": os.getpid(), **fields}
        self.write(n=0, op="hello", session=session, **fields)
        return self.read()

    def begin(self, op, **args):
        self.write(n=(n := next(self._numbers)), op=op, **args)
        return n

    def call(self, op, **args):
        """The next frame after a request: `ok`, `error` or `progress`."""
        self.begin(op, **args)
        return self.read()

    def close(self):
        self.sock.close()
