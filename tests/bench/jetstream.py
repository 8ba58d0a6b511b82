"""NATS JetStream driven from Python, doing what comms does: every message is stored, then acked.

It uses a server of its own on loopback, file storage, and push consumers, which are its fastest.
Run as a program, this is the other end.
"""

import asyncio
import contextlib
import json
import os
import shutil
import sys

import nats
from nats.js import api

SERVER = shutil.which("nats-server", path=f"{os.environ.get('PATH', '')}:/usr/sbin")


@contextlib.asynccontextmanager
async def connected(box):
    """A server with one work queue. Gives its address and a client's JetStream context."""
    ports = "--port", "-1", "--ports_file_dir", box.root
    server = box.spawn(
        SERVER, "--jetstream", "--addr", "127.0.0.1", *ports, "--store_dir", box.root
    )
    while "Server is ready" not in (line := server.stderr.readline()):
        assert line, "nats-server ended"
    while (
        not (written := [path.read_text() for path in box.root.glob("*.ports")]) or not written[0]
    ):
        await asyncio.sleep(0.01)
    url = json.loads(written[0])["nats"][0]
    client = await nats.connect(url)
    try:
        stream = client.jetstream()
        await stream.add_stream(
            name="mail",
            subjects=["to.*"],
            storage=api.StorageType.FILE,
            retention=api.RetentionPolicy.WORK_QUEUE,
        )
        yield url, stream
    finally:
        await client.close()


def inbox(stream, name):
    config = api.ConsumerConfig(max_ack_pending=20_000)
    return stream.subscribe(f"to.{name}", durable=name, manual_ack=True, config=config)


async def asker(stream, text):
    """Gives a function that publishes a request, and consumes its stored reply."""
    replies = await inbox(stream, "me")

    async def ask():
        await stream.publish("to.echo", text.encode())
        reply = await replies.next_msg(timeout=30)
        await reply.ack()
        assert reply.data.decode() == text

    return ask


async def echo(url):
    stream = (await nats.connect(url)).jetstream()
    requests = await inbox(stream, "echo")
    print(flush=True)
    async for request in requests.messages:
        await stream.publish("to.me", request.data)
        await request.ack()


async def sink(url, count):
    """Prints again each time that `count` more messages are acknowledged."""
    messages = await inbox((await nats.connect(url)).jetstream(), "sink")
    print(flush=True)
    left = int(count)
    async for message in messages.messages:
        left -= 1
        if left:
            await message.ack()
        else:
            await message.ack_sync(timeout=30)
            print(flush=True)
            left = int(count)


if __name__ == "__main__":
    asyncio.run(globals()[sys.argv[1]](*sys.argv[2:]))
