"""Redis Streams, doing what comms does: each message is added, read by a group and acknowledged.

It uses a server of its own on a Unix socket, with `appendfsync always`, and redis-py with hiredis.
Commands that follow one another go in one write. Run as a program, this is the other end.
"""

import asyncio
import contextlib
import sys

from redis import asyncio as redis
from redis.utils import HIREDIS_AVAILABLE

_GROUP = "readers"


@contextlib.asynccontextmanager
async def connected(box):
    """A server with a stream for each reader. Gives its address and a client."""
    assert HIREDIS_AVAILABLE
    address = str(box.root / "redis.sock")
    place = "--port", "0", "--unixsocket", address, "--dir", box.root
    syncing = "--appendonly", "yes", "--appendfsync", "always", "--save", ""
    server = box.spawn("redis-server", *place, *syncing)
    while "ready to accept connections" not in (line := server.stdout.readline()).lower():
        assert line, "redis-server ended"
    async with _client(address) as client:
        for name in ("me", "echo", "sink"):
            await client.xgroup_create(name, _GROUP, mkstream=True)
        yield address, client


def _client(address):
    return redis.Redis(unix_socket_path=address, socket_timeout=None)


def _read(client, name, count):
    return client.xreadgroup(_GROUP, name, {name: ">"}, count=count, block=0)


def _entries(answer):
    ((_, entries),) = answer
    return entries


def asker(client, text):
    """Gives a function that adds a request and reads its reply. As in comms, the reply's
    acknowledgement is sent, but not waited for."""
    acknowledging = set()

    async def ask():
        together = client.pipeline(transaction=False).xadd("echo", {"text": text})
        _, answer = await _read(together, "me", 1).execute()
        ((reply_id, fields),) = _entries(answer)
        assert fields[b"text"].decode() == text
        task = asyncio.create_task(client.xack("me", _GROUP, reply_id))
        acknowledging.add(task)
        task.add_done_callback(acknowledging.discard)

    return ask


async def echo(address):
    client = _client(address)
    print(flush=True)
    while True:
        ((request_id, fields),) = _entries(await _read(client, "echo", 1))
        together = client.pipeline(transaction=False).xadd("me", fields)
        await together.xack("echo", _GROUP, request_id).execute()


async def sink(address, count):
    """Prints again each time that `count` more messages are acknowledged."""
    client = _client(address)
    print(flush=True)
    left = int(count)
    while True:
        entries = _entries(await _read(client, "sink", 256))
        await client.xack("sink", _GROUP, *(entry_id for entry_id, _ in entries))
        left -= len(entries)
        if not left:
            print(flush=True)
            left = int(count)


if __name__ == "__main__":
    asyncio.run(globals()[sys.argv[1]](*sys.argv[2:]))
