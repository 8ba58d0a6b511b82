"""The carrier over NATS: one work-queue stream, and a durable pull consumer for each machine.

The relay keeps an envelope until its recipient's broker has committed it. None carries a
`Nats-Msg-Id`, because the server's duplicate window would swallow a resend that is needed. After
any failure the connection is made afresh, with the stream and the consumer if they have gone, and
the broker sends again what has no receipt.
"""

import asyncio
import itertools
import json
from typing import Any

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from comms.net import relay
from comms.net.link import Link, first_of
from comms.net.relay import STREAM, Settings
from comms.net.server import Server
from comms.protocol.errors import CommsError

_DAY_NANOSECONDS = 24 * 3600 * 10**9
_STREAM = {
    "name": STREAM,
    "subjects": ["comms.mail.*.*"],
    "retention": "workqueue",
    "storage": "file",
    # A full relay refuses new mail, which then waits at its sender. It drops nothing to make room.
    "discard": "new",
    "discard_new_per_subject": True,
    "max_msgs_per_subject": 10_000,
    "max_bytes": 1 << 30,
    "max_age": 7 * _DAY_NANOSECONDS,
}
_STREAM_EXISTS = 10058  # with other limits, which its administrator may choose
_NO_ROOM = 10047
_UNACKNOWLEDGED = 32  # of the largest envelopes, this many just fit a server's buffer for a client
_PULL_BATCH = 1_000
_PULL_SECONDS = 5
# Acknowledgements wait this long, so that they do not compete with the reply to an ask.
_SETTLE_SECONDS = 0.1
_TEND_SECONDS = 60


async def carry(link: Link, settings: Settings, server: Server | None) -> None:
    """`server` is given on the machine that runs the relay."""
    if server:
        await first_of(_keep_connected(link, settings, server), _tend(link, server))
    else:
        await _keep_connected(link, settings, None)


async def _keep_connected(link: Link, settings: Settings, server: Server | None) -> None:
    while True:
        try:
            if server:
                server.start()
            await _Connection(link, settings).run()
        except CommsError as error:
            failure = error
        except relay.FAILURES as error:
            failure = relay.explain(settings.urls[0], error)
        if server:
            failure = server.failure() or failure
        await link.down(str(failure))


async def _tend(link: Link, server: Server) -> None:
    while True:
        link.machines_changed.clear()
        server.keep_only(link.machines)
        server.drop_old_logs()
        await first_of(link.machines_changed.wait(), asyncio.sleep(_TEND_SECONDS))


async def prepare(client: Client, settings: Settings, machine: str) -> None:
    """Make the stream and this machine's consumer, where they are missing."""
    url = settings.urls[0]
    if client.max_payload < relay.PAYLOAD_BYTES:
        cause = f"The relay at {url} takes messages of up to {client.max_payload:,} bytes only."
        raise CommsError("NET_FAILED", cause, "Set max_payload: 2MB in its configuration.")
    consumer = {
        "durable_name": machine,
        "filter_subject": f"comms.mail.{machine}.*",
        "ack_policy": "explicit",
        "ack_wait": 10 * 10**9,
        "max_ack_pending": _UNACKNOWLEDGED,
        "inactive_threshold": 30 * _DAY_NANOSECONDS,  # so that a removed machine's goes too
    }
    subject = f"CONSUMER.CREATE.{STREAM}.{machine}.comms.mail.{machine}.*"
    request = {"stream_name": STREAM, "config": consumer}
    try:
        error = await _request(client, subject, request)
        if error and (settings.listen or not settings.pinned):
            error = await _make_stream(client, settings) or await _request(client, subject, request)
    except nats.errors.NoRespondersError:
        cause = f"The relay at {url} has no JetStream for this login."
        raise CommsError("NET_FAILED", cause, "Start nats-server with --jetstream.") from None
    if error:
        cause = f"The relay at {url} cannot keep mail: {error.get('description')}."
        raise CommsError("NET_FAILED", cause, "Run comms net status on the relay's machine.")


async def _make_stream(client: Client, settings: Settings) -> dict[str, Any] | None:
    stream = {**_STREAM, "num_replicas": settings.replicas}
    error = await _request(client, f"STREAM.CREATE.{STREAM}", stream)
    if error and error.get("err_code") == _NO_ROOM:  # a small disk, which is then the limit
        error = await _request(client, f"STREAM.CREATE.{STREAM}", {**stream, "max_bytes": -1})
    return None if error and error.get("err_code") == _STREAM_EXISTS else error


async def _request(client: Client, subject: str, request: object) -> dict[str, Any] | None:
    """One call of JetStream's API. The library's own wrappers need wider permissions."""
    body = json.dumps(request).encode()
    return _error_in(await client.request(f"$JS.API.{subject}", body, relay.CONNECT_SECONDS))


def _error_in(answer: Msg) -> dict[str, Any] | None:
    try:
        error = json.loads(answer.data).get("error")
        return dict(error) if error else None
    except (ValueError, TypeError, AttributeError):
        return {"description": "its answer is malformed"}


def _status(message: Msg) -> str | None:
    """The code of a notice from the server, which comes in place of a message."""
    return message.headers.get("Status") if message.headers and not message.data else None


class _Connection:
    def __init__(self, link: Link, settings: Settings) -> None:
        self._link, self._settings, self._me = link, settings, link.keys.id
        self._ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._pull_over = asyncio.Event()
        self._pulled = 0
        self._publishing: dict[str, tuple[str, tuple[bytes, bytes]]] = {}  # by reply subject
        self._to_acknowledge: list[str] = []
        self._relayed: dict[str, list[tuple[bytes, bytes]]] = {}  # runs of items, by machine
        self._unsettled = asyncio.Event()
        self._crowded = asyncio.Event()
        self._refusing = False

    async def run(self) -> None:
        """Carry until something fails, and raise that."""
        async with relay.connect(self._settings, self._me, self._closed) as client:
            self._client = client
            await first_of(self._carry(), self._raise_end())

    async def _carry(self) -> None:
        client = self._client
        await prepare(client, self._settings, self._me)
        self._inbox = client.new_inbox()
        await client.subscribe(f"{self._inbox}.pull", cb=self._on_pulled)
        await client.subscribe(f"{self._inbox}.put.*", cb=self._on_published)
        await client.subscribe(f"comms.live.{self._me}.*", cb=self._on_live)
        self._link.up()
        await first_of(self._publish(), self._pull(), self._settle())

    async def _closed(self) -> None:
        self._end("closed the connection")

    def _end(self, why: str) -> None:
        if not self._ended.done():
            self._ended.set_result(why)

    async def _raise_end(self) -> None:
        cause = f"The relay at {self._settings.urls[0]} {await self._ended}."
        raise CommsError("NET_FAILED", cause, "The link is connecting again.")

    async def _publish(self) -> None:
        for number in itertools.count():
            machine, envelope, span = await self._link.outgoing()
            if span is None:
                await self._client.publish(f"comms.live.{machine}.{self._me}", envelope)
                continue
            reply = f"{self._inbox}.put.{number}"
            self._publishing[reply] = machine, span
            await self._client.publish(f"comms.mail.{machine}.{self._me}", envelope, reply)

    async def _on_published(self, answer: Msg) -> None:
        if not (published := self._publishing.pop(answer.subject, None)):
            return
        if _status(answer):
            return self._end("has lost its stream")
        if error := _error_in(answer):
            self._refusing = True
            reason = str(error.get("description"))[:200]
            return self._link.report(f"The relay refuses mail ({reason}), so it waits here.")
        if self._refusing:
            self._refusing = False
            self._link.report(None)
        machine, (after, through) = published
        earlier = self._relayed.setdefault(machine, [])
        if earlier and earlier[-1][1] == after:
            after = earlier.pop()[0]
        earlier.append((after, through))
        self._unsettled.set()

    async def _pull(self) -> None:
        """Keep one request for mail open. Each has an expiry, so silence means a fault."""
        request = json.dumps({"batch": _PULL_BATCH, "expires": _PULL_SECONDS * 10**9}).encode()
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{self._me}"
        while True:
            self._pulled = 0
            self._pull_over.clear()
            await self._client.publish(subject, request, f"{self._inbox}.pull")
            while not self._pull_over.is_set():
                before = self._pulled
                await first_of(self._pull_over.wait(), asyncio.sleep(2 * _PULL_SECONDS))
                if not self._pull_over.is_set() and self._pulled == before:
                    raise TimeoutError

    async def _on_pulled(self, message: Msg) -> None:
        if status := _status(message):
            if status != "408":  # the expiry
                self._end("has lost this machine's consumer")
            return self._pull_over.set()
        self._pulled += 1
        if self._pulled >= _PULL_BATCH:
            self._pull_over.set()
        await self._link.arrived(message.data, lambda: self._taken(message.reply))

    async def _on_live(self, message: Msg) -> None:
        await self._link.arrived(message.data)

    def _taken(self, reply: str) -> None:
        self._to_acknowledge.append(reply)
        self._unsettled.set()
        if len(self._to_acknowledge) >= _UNACKNOWLEDGED // 2:
            self._crowded.set()

    async def _settle(self) -> None:
        """Tell the relay what has been taken, and the broker what has been relayed."""
        loop = asyncio.get_running_loop()
        while True:
            await self._unsettled.wait()
            timer = loop.call_later(_SETTLE_SECONDS, self._crowded.set)
            await self._crowded.wait()
            timer.cancel()
            self._unsettled.clear()
            self._crowded.clear()
            replies, self._to_acknowledge = self._to_acknowledge, []
            relayed, self._relayed = self._relayed, {}
            for machine, spans in relayed.items():
                for span in spans:
                    self._link.relayed(machine, span)
            for reply in filter(None, replies):
                await self._client.publish(reply, b"")
