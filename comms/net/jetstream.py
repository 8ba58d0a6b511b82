"""The carrier over NATS: one work-queue stream, and a durable pull consumer for each machine.

The relay keeps each piece of an envelope until its recipient has taken it. None carries a
`Nats-Msg-Id`, because the server's duplicate window would swallow a resend that is needed. After
any failure the connection is made afresh, with the stream and the consumer if they have gone, and
the broker sends again what has no receipt.
"""

import asyncio
import contextlib
import itertools
import json
from typing import Any

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from comms.net import pieces, relay, twins
from comms.net.keys import Forged
from comms.net.link import MachineLink, Outgoing, first_of
from comms.net.relay import STREAM, Settings
from comms.net.server import Server
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint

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
_UNACKNOWLEDGED = 2_000  # only a backstop: the size of a pull is what limits the flow
_PULL_SECONDS = 5
# Acknowledgements wait this long, so that they do not compete with the reply to an ask.
_SETTLE_SECONDS = 0.1
_TEND_SECONDS = 60
_TWIN_SECONDS = 3  # for an answer, where the server says that somebody is listening
_ECHO_SECONDS = 60
_QUICK_LOGINS = 3  # a server that is reloading its logins may refuse a good one


async def carry(link: MachineLink, settings: Settings, server: Server | None) -> None:
    """`server` is given on the machine that runs the relay."""
    if server:
        await first_of(_keep_connected(link, settings, server), _tend(link, server))
    else:
        await _keep_connected(link, settings, None)


async def _keep_connected(link: MachineLink, settings: Settings, server: Server | None) -> None:
    refused_logins = 0
    while True:
        try:
            if server:
                server.start()
            await _Connection(link, settings).run()
        except CommsError as error:
            failure = error
        except relay.FAILURES as error:
            failure = relay.explain(settings.urls[0], error)
        _heed_cancel()
        refused_logins = refused_logins + 1 if failure.details.get("login") else 0
        if refused_logins >= _QUICK_LOGINS:
            failure.details["retry"] = "later"
        if server and "retry" not in failure.details:
            failure = server.failure() or failure
        await link.down(failure)


async def _tend(link: MachineLink, server: Server) -> None:
    while True:
        link.machines_changed.clear()
        server.keep_only(link.machines)
        server.drop_old_logs()
        await first_of(link.machines_changed.wait(), asyncio.sleep(_TEND_SECONDS))


async def prepare(client: Client, settings: Settings, machine: str) -> None:
    """Make the stream and this machine's consumer, where they are missing."""
    url = settings.urls[0]
    consumer = {
        "durable_name": machine,
        "filter_subject": f"comms.mail.{machine}.*",
        "ack_policy": "explicit",
        "ack_wait": 30 * 10**9,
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
        fix = Hint("Run {} on the relay's machine.", Do("net status"))
        raise CommsError("NET_FAILED", cause, fix)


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


def _heed_cancel() -> None:
    """nats-py can swallow a cancellation, and a loop that went on would keep a dead link up."""
    task = asyncio.current_task()
    if task and task.cancelling():
        raise asyncio.CancelledError


class _Connection:
    def __init__(self, link: MachineLink, settings: Settings) -> None:
        self._link = link
        self._settings = settings
        self._me = link.keys.id
        self._ended: asyncio.Future[CommsError] = asyncio.get_running_loop().create_future()
        self._answered = asyncio.Event()  # the server says that no twin listens
        self._pull_over = asyncio.Event()
        self._unpulled = 0  # of the open request
        self._numbers = itertools.count()
        self._publishing: dict[str, Outgoing] = {}  # by reply subject
        self._spoiled = 0  # the latest envelope of which the relay has refused a piece
        self._to_acknowledge: list[str] = []
        self._relayed: dict[str, list[tuple[bytes, bytes]]] = {}  # runs of items, by machine
        self._unsettled = asyncio.Event()
        self._refusing = False
        self._denial: str | None = None

    async def run(self) -> None:
        """Carry until something fails, and raise that."""
        connection = relay.connect(self._settings, self._me, self._closed, self._denied)
        async with connection as client:
            _heed_cancel()
            self._client = client
            await first_of(self._raise_end(), self._carry())

    async def _carry(self) -> None:
        client = self._client
        await prepare(client, self._settings, self._me)
        self._inbox = client.new_inbox()
        await client.subscribe(f"{self._inbox}.pull", cb=self._on_pulled)
        await client.subscribe(f"{self._inbox}.put.*", cb=self._on_published)
        await client.subscribe(f"{self._inbox}.twin", cb=self._on_no_twin)
        await client.subscribe(f"comms.live.{self._me}.*", cb=self._on_live)
        await self._tell_twins(reply=f"{self._inbox}.twin")
        await first_of(self._answered.wait(), asyncio.sleep(_TWIN_SECONDS))
        if self._ended.done():
            return
        self._link.up()
        await self._tell_twins()
        if self._denial:
            self._link.report(self._denial)
        sending = self._link.send_through(self._publish, self._echo)
        await first_of(sending, self._pull(), self._settle())

    async def _send(self, subject: str, data: bytes, reply: str = "") -> None:
        await self._client.publish(subject, data, reply)
        _heed_cancel()

    async def _echo(self) -> None:
        # nats-py writes a ping ahead of whatever it has buffered, and the answer would then say
        # nothing of this burst. One turn of the loop lets it write the burst first.
        await asyncio.sleep(0)
        await self._client.flush(_ECHO_SECONDS)
        _heed_cancel()

    async def _closed(self) -> None:
        self._relay_failed("closed the connection")

    def _denied(self, denial: CommsError) -> None:
        """The server keeps the connection, so whatever else the login may do goes on."""
        self._denial = str(denial)
        self._link.report(self._denial)

    def _relay_failed(self, how: str) -> None:
        cause = f"The relay at {self._settings.urls[0]} {how}."
        self._end(CommsError("NET_FAILED", cause, "The link is connecting again."))

    def _end(self, failure: CommsError) -> None:
        if not self._ended.done():
            self._ended.set_result(failure)

    async def _raise_end(self) -> None:
        raise await self._ended

    # Other homes with this key

    async def _tell_twins(self, reply: str = "") -> None:
        keys = self._link.keys
        note = twins.Note(self._link.holder, self._link.is_up)
        sealed = keys.seal(keys.public, note.pack(), twins.PURPOSE)
        await self._send(f"comms.live.{self._me}.{self._me}", sealed, reply)

    async def _on_no_twin(self, _: Msg) -> None:
        self._answered.set()

    async def _on_twin(self, sealed: bytes) -> None:
        link = self._link
        note = twins.Note.unpack(link.keys.open(link.keys.public, sealed, twins.PURPOSE))
        if note.holder == link.holder:
            return
        if link.is_up and note.carrying:
            self._relay_failed("has another link with this machine's key")
        elif link.is_up or (not note.carrying and link.holder.token < note.holder.token):
            link.report(twins.noticed(note.holder.place))
            await self._tell_twins()
        else:
            self._end(twins.kept_out(link.holder, note.holder.place))

    # Mail

    async def _publish(self, outgoing: Outgoing) -> None:
        route = f"{outgoing.machine}.{self._me}"
        if outgoing.span is None:
            return await self._send(f"comms.live.{route}", outgoing.piece)
        reply = f"{self._inbox}.put.{next(self._numbers)}"
        self._publishing[reply] = outgoing
        await self._send(f"comms.mail.{route}", outgoing.piece, reply)

    async def _on_published(self, answer: Msg) -> None:
        if not (published := self._publishing.pop(answer.subject, None)):
            return
        if _status(answer):
            return self._relay_failed("has lost its stream")
        if error := _error_in(answer):
            self._refusing = True
            self._spoiled = published.envelope
            reason = str(error.get("description"))[:200]
            return self._link.report(f"The relay refuses mail ({reason}), so it waits here.")
        if self._refusing:
            self._refusing = False
            self._link.report(self._denial)
        if not (published.span and published.last) or published.envelope == self._spoiled:
            return
        after, through = published.span
        earlier = self._relayed.setdefault(published.machine, [])
        if earlier and earlier[-1][1] == after:
            after = earlier.pop()[0]
        earlier.append((after, through))
        self._unsettled.set()

    async def _pull(self) -> None:
        """Keep one request for mail open. Each has an expiry, so silence means a fault."""
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{self._me}"
        pace = pieces.Pace()
        while True:
            self._unpulled = pace.bytes // pieces.PIECE_BYTES
            self._pull_over.clear()
            request = json.dumps({"batch": self._unpulled, "expires": _PULL_SECONDS * 10**9})
            await self._send(subject, request.encode(), f"{self._inbox}.pull")
            while not self._pull_over.is_set():
                before = self._unpulled
                await first_of(self._pull_over.wait(), asyncio.sleep(3 * _PULL_SECONDS))
                if not self._pull_over.is_set() and self._unpulled == before:
                    raise TimeoutError
            pace.arrived()

    async def _on_pulled(self, message: Msg) -> None:
        if status := _status(message):
            if status != "408":  # the expiry
                self._relay_failed("has lost this machine's consumer")
            return self._pull_over.set()
        self._unpulled -= 1
        if self._unpulled <= 0:
            self._pull_over.set()
        await self._link.arrived(message.data, lambda: self._taken(message.reply))

    async def _on_live(self, message: Msg) -> None:
        if message.subject.endswith(f".{self._me}"):
            with contextlib.suppress(Forged):
                await self._on_twin(message.data)
        elif self._link.is_up and not self._ended.done():
            await self._link.arrived(message.data)

    def _taken(self, reply: str) -> None:
        self._to_acknowledge.append(reply)
        self._unsettled.set()

    async def _settle(self) -> None:
        """Tell the relay what has been taken, and the broker what has been relayed."""
        while True:
            await self._unsettled.wait()
            await asyncio.sleep(_SETTLE_SECONDS)
            self._unsettled.clear()
            replies, self._to_acknowledge = self._to_acknowledge, []
            relayed, self._relayed = self._relayed, {}
            for machine, spans in relayed.items():
                for span in spans:
                    self._link.relayed(machine, span)
            for reply in filter(None, replies):
                await self._send(reply, b"")
