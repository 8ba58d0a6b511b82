"""The other end of a benchmark, as a process of its own. It prints a line at each stage."""

import asyncio
import contextlib
import resource
import sys

import comms

TEXT = "a note about the upload queue and its retries " * 4


async def echo():
    async with comms.connect(session_id="echo") as me:
        print(flush=True)
        async for message in me.messages():
            await me.reply(message.respond_to, message.text)


async def sink(count):
    """Prints again each time that `count` more messages are admitted."""
    async with comms.connect(session_id="sink") as me:
        print(flush=True)
        left = count
        async for message in me.messages():
            if not (left := left - 1):
                await me.admit([message.id])
                print(flush=True)
                left = count


async def crowd(sessions, each):
    """A ring of sessions, each of which sends to the next. They then stay connected."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    async with contextlib.AsyncExitStack() as stack:
        ring = [await stack.enter_async_context(comms.connect()) for _ in range(sessions)]
        for sender, receiver in zip(ring, [*ring[1:], ring[0]], strict=True):
            await asyncio.gather(*(sender.send(receiver.id, f"{n} {TEXT}") for n in range(each)))
            await receiver.admit(message.id for message in await receiver.take(each))
        await ring[0].inspect()  # returns once the index has caught up
        print(flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(globals()[sys.argv[1]](*map(int, sys.argv[2:])))
