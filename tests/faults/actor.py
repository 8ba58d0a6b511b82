"""`actor.py ROLE SESSION LIFE JOURNAL`: one process of a storm. It runs until it is killed.

It writes down each thing that comms tells it, at once and in one write, so a kill can only make
the journal say less than happened. A text starts with its key, `SESSION:LIFE:NUMBER`.
"""

import asyncio
import itertools
import os
import sys
import zlib

import comms

RECEIVERS = ("reader", "taker")
WINDOW = 8


def text_of(key):
    """Mostly short, sometimes longer than a socket's buffer."""
    number = zlib.crc32(key.encode())
    return f"{key} " + "é" * (150_000 if number % 400 == 0 else number % 200)


class Actor:
    def __init__(self, me, life, journal):
        self.me = me
        self._keys = (f"{me.id}:{life}:{number}" for number in itertools.count())
        self._journal = os.open(journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def note(self, *words):
        os.write(self._journal, f"\n{' '.join(map(str, words))} .".encode())

    def got(self, message):
        key = message.text.partition(" ")[0]
        whole = message.text == text_of(key) and key.startswith(f"{message.sender.id}:")
        self.note("got" if whole else "garbled", key, message.id, int(message.redelivered))

    async def post(self, to, handle=None):
        key = next(self._keys)
        try:
            send = self.me.reply if handle else self.me.send
            receipt = await send(handle or to, text_of(key))
        except comms.CommsError as error:
            self.note("refused", key, error.code)
        else:
            self.note("held" if receipt.state == "held" else "stored", key, to)

    async def ask(self, to):
        key = next(self._keys)
        result = await self.me.ask(to, text_of(key), timeout=600)
        if result.reply:
            self.got(result.reply)
            self.note("replied" if result.reply.reply_to == result.request_id else "garbled", key)
        else:
            self.note("unanswered" if result.state else "refused", key, result.error.code)
        if result.state:
            self.note("stored", key, to)

    async def answer(self, message):
        self.got(message)
        if message.ask:
            await self.post(message.sender.id, message.respond_to)

    async def reader(self):
        async for message in self.me.messages():
            await self.answer(message)

    async def taker(self):
        while True:
            messages = await self.me.take(50, wait=None)
            for message in messages:
                await self.answer(message)
            await self.me.admit(message.id for message in messages)
            self.note("admitted", *(message.id for message in messages))

    async def sender(self):
        """It takes its mail too: replies that its asks, or those of its last life, have missed."""
        loops = [repeat(self.post, to) for to in RECEIVERS for _ in range(WINDOW)]
        await asyncio.gather(self.taker(), *loops, *(repeat(self.ask, to) for to in RECEIVERS))

    async def intruder(self):
        await asyncio.gather(
            *(repeat(how, to) for to in RECEIVERS for how in (self.post, self.ask))
        )


async def repeat(action, to):
    while True:
        await action(to)
        await asyncio.sleep(
            0.03
        )  # keeps the load below what a receiver that is often dead can take


async def main(role, session, life, journal):
    async with comms.connect(session_id=session) as me:
        await getattr(Actor(me, life, journal), role)()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
