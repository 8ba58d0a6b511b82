"""The link: a client of the broker that seals what it is handed and opens what arrives.

It keeps nothing and decides nothing. The broker numbers, stores and resends, so a link can be
killed at any moment. It serves one broker: when that goes, the link ends, and the next starts its
own. A carrier drives it through `up`, `down`, `outgoing` and `arrived`.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from comms.client import launch
from comms.net.channel import Channel, Frame
from comms.net.keys import Forged, Keys, PublicKeys, claimed_sender
from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.protocol.operations import Operation
from comms.protocol.operations.net import Arrived, Attach, Carrying, Rejected, Relayed
from comms.protocol.operations.sessions import Hello
from comms.system.home import Home

_ATTACH = 1  # the number of that call
_PARTING_SECONDS = 0.2
_BACKOFF_SECONDS = (0.1, 0.2, 0.5, 1.0, 2.0, 3.0, 5.0)
_STEADY_SECONDS = 10.0


class BrokerGone(Exception):
    """It went without telling the link to stop."""


class Outgoing(NamedTuple):
    machine: str
    envelope: bytes
    span: tuple[bytes, bytes] | None  # its items, as Relayed names them; None if not to be kept


class Link:
    def __init__(self, home: Home, keys: Keys, name: str) -> None:
        self.home, self.keys, self.name = home, keys, name
        self.machines: dict[str, PublicKeys] = {}
        self.machines_changed = asyncio.Event()
        self.terms: Frame = {}  # for a pipe: its command, env and cwd
        self.is_up = False
        self._outgoing: asyncio.Queue[Frame] = asyncio.Queue()
        self._on_commit: dict[int, Callable[[], object]] = {}
        self._n = -1
        self._rejected = 0
        self._failures = 0
        self._up_since = 0.0

    async def run(self, carrier: Callable[["Link"], Coroutine[Any, Any, None]]) -> None:
        """Attach to the broker, and carry until it says stop or the carrier is done."""
        if not (sock := launch.dial(self.home)):
            raise BrokerGone
        self._broker = Channel(sock.fileno(), sock.fileno())
        try:
            client = os.urandom(8).hex()
            self._tell(Hello(protocol=wire.PROTOCOL, client=client, pid=os.getpid(), via="link"))
            self._tell(Attach(link=self.name))
            while not self.machines_changed.is_set():
                self._take(await self._hear())
            await first_of(self._listen(), carrier(self))
        finally:
            self._broker.detach()
            sock.close()

    def up(self) -> None:
        """The broker now sends again whatever has no receipt."""
        self._outgoing = asyncio.Queue()
        self.is_up, self._up_since = True, asyncio.get_running_loop().time()
        self._tell(Carrying(up=True))

    def report(self, problem: str | None) -> None:
        self._tell(Carrying(up=self.is_up, problem=problem and problem[:1000]))

    async def down(self, problem: str, patience: float = 1) -> None:
        """Say why, and wait before the next try: longer after each that did not last."""
        if self.is_up and asyncio.get_running_loop().time() - self._up_since > _STEADY_SECONDS:
            self._failures = 0
        self.is_up = False
        self.report(problem)
        seconds = _BACKOFF_SECONDS[min(self._failures, len(_BACKOFF_SECONDS) - 1)]
        self._failures += 1
        await asyncio.sleep(seconds * patience)

    async def outgoing(self) -> Outgoing:
        while True:
            frame = await self._outgoing.get()
            if recipient := self.machines.get(frame["to"]):
                envelope = self.keys.seal(recipient, frame["body"])
                return Outgoing(recipient.id, envelope, frame["span"])

    async def arrived(self, envelope: bytes, on_done: Callable[[], object] | None = None) -> None:
        """`on_done` runs once the broker has committed it, or it has been rejected."""
        try:
            sender = self.machines[claimed_sender(envelope)]
            body = self.keys.open(sender, envelope)
        except (KeyError, Forged):
            self._reject()
            if on_done:
                on_done()
            return
        n = self._tell(Arrived(machine=sender.id, body=body, confirm=on_done is not None))
        if on_done:
            self._on_commit[n] = on_done
        await self._broker.drain()

    def relayed(self, machine: str, span: tuple[bytes, bytes]) -> None:
        self._tell(Relayed(machine=machine, after=span[0], through=span[1]))

    def _reject(self) -> None:
        """A flood of forgeries costs the broker ten calls a second."""
        if not self._rejected:
            asyncio.get_running_loop().call_later(0.1, self._report_rejected)
        self._rejected += 1

    def _report_rejected(self) -> None:
        self._tell(Rejected(count=self._rejected))
        self._rejected = 0

    def _tell(self, request: Operation[Any]) -> int:
        self._n += 1
        self._broker.send({"n": self._n, "op": request.op, **request.dump()})
        return self._n

    async def _hear(self) -> Frame:
        try:
            return await self._broker.receive()
        except OSError:
            raise BrokerGone from None

    async def _listen(self) -> None:
        while True:
            frame = await self._hear()
            if frame["n"] == _ATTACH and "ok" in frame:
                # The broker's last words to the other machines are still on their way.
                await asyncio.sleep(_PARTING_SECONDS)
                return
            self._take(frame)

    def _take(self, frame: Frame) -> None:
        if on_done := self._on_commit.pop(frame["n"], None):
            if "ok" in frame:  # or else the relay keeps it, and offers it again
                on_done()
        elif "error" in frame and frame["n"] <= _ATTACH:
            raise CommsError.load(frame["error"])
        elif progress := frame.get("progress"):
            if "machines" in progress:
                self.machines = {keys.id: keys for keys in map(PublicKeys, progress["machines"])}
                self.terms = progress
                self.machines_changed.set()
            elif self.is_up:
                self._outgoing.put_nowait(progress)


async def first_of(*work: Coroutine[Any, Any, Any]) -> Any:
    """Run them together. The first to end gives the result or the error, and ends the others."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
