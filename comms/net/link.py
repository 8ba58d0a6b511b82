"""The link: a client of the broker that seals what it is handed and opens what arrives.

It keeps nothing and decides nothing. The broker numbers, stores and resends, so a link can be
killed at any moment. It serves one broker: when that goes, the link ends, and the next starts its
own. A carrier drives it through `up`, `down`, `send_through` and `arrived`.
"""

import asyncio
import os
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NamedTuple

from comms.client import launch
from comms.net import pieces
from comms.net.channel import Channel, Frame
from comms.net.keys import Forged, Keys, PublicKeys, claimed_sender
from comms.net.twins import Holder
from comms.protocol import durations, wire
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations import Operation
from comms.protocol.operations.net import Arrived, Attach, Carrying, Rejected, Relayed
from comms.protocol.operations.sessions import Hello
from comms.system.home import Home

_ATTACH = 1  # the number of that call
_PARTING_SECONDS = 0.2
_BACKOFF_SECONDS = (0.1, 0.2, 0.5, 1.0, 2.0, 3.0, 5.0)
# Servers ban an address for a few failed logins, such as five in ten minutes.
_REFUSED_SECONDS = (120, 300, 900, 1800)
_STEADY_SECONDS = 10.0


class BrokerGone(Exception):
    """It went without telling the link to stop."""


class Outgoing(NamedTuple):
    """One piece of an envelope."""

    machine: str
    piece: bytes
    span: tuple[bytes, bytes] | None  # the envelope's items, as in Relayed; None if not to be kept
    envelope: int  # its number in this link
    last: bool


class MachineLink:
    def __init__(self, home: Home, keys: Keys, name: str, holder: Holder) -> None:
        """`holder` is this process, or at the far end of a pipe the link at the near end."""
        self.home = home
        self.keys = keys
        self.name = name
        self.holder = holder
        self.machines: dict[str, PublicKeys] = {}
        self.machines_changed = asyncio.Event()
        self.terms: Frame = {}  # for a pipe: its command, env and cwd
        self.is_up = False
        self._live: deque[Outgoing] = deque()
        self._kept: deque[Outgoing] = deque()
        self._has_outgoing = asyncio.Event()
        self._sealed = 0
        self._assemblies: defaultdict[str, pieces.Assembly] = defaultdict(pieces.Assembly)
        self._briefed = asyncio.Event()
        self._on_commit: dict[int, Callable[[], object]] = {}
        self._n = -1
        self._rejected = 0
        self._failures = 0
        self._refusals = 0
        self._up_since = 0.0

    async def run(self, carrier: Callable[["MachineLink"], Coroutine[Any, Any, None]]) -> None:
        """Attach to the broker, and carry until it says stop or the carrier is done."""
        if not (sock := launch.dial(self.home)):
            raise BrokerGone
        self._broker = Channel(sock.fileno(), sock.fileno())
        try:
            client = os.urandom(8).hex()
            self._tell(Hello(protocol=wire.PROTOCOL, client=client, pid=os.getpid(), via="link"))
            self._tell(Attach(link=self.name, place=self.holder.place, token=self.holder.token))
            while not self.machines_changed.is_set():
                self._take(await self._hear())
            await first_of(self._listen(), carrier(self))
        finally:
            self._broker.detach()
            sock.close()

    def up(self) -> None:
        """The broker now sends again whatever has no receipt."""
        self._live.clear()
        self._kept.clear()
        self.is_up = True
        self._up_since = asyncio.get_running_loop().time()
        self._refusals = 0
        self._tell(Carrying(up=True))

    def report(self, problem: str | None) -> None:
        self._tell(Carrying(up=self.is_up, problem=problem and problem[:1000]))

    async def down(self, failure: CommsError, patience: float = 1) -> None:
        """Say why, and wait before the next try: longer after each that did not last.

        The failure's `retry` is "later" if it needs a person, and "never" if a try would do harm.
        Pairing again ends either wait.
        """
        if self.is_up and asyncio.get_running_loop().time() - self._up_since > _STEADY_SECONDS:
            self._failures = 0
        self.is_up = False
        self._briefed.clear()
        retry = failure.details.get("retry")
        if retry == "never":
            self.report(str(failure))
            await self._briefed.wait()
        elif retry == "later":
            seconds = _step(_REFUSED_SECONDS, self._refusals)
            self._refusals += 1
            again = "Tries are {} apart now; {} makes the next command try at once."
            self.report(f"{failure} {Hint(again, durations.spell(seconds), Do('broker stop'))}")
            await first_of(self._briefed.wait(), asyncio.sleep(seconds))
        else:
            self.report(str(failure))
            await asyncio.sleep(_step(_BACKOFF_SECONDS, self._failures) * patience)
            self._failures += 1

    async def send_through(
        self, send: Callable[[Outgoing], Awaitable[None]], echo: Callable[[], Awaitable[object]]
    ) -> None:
        """Send for ever, in bursts. `echo` returns once the other end has all that was sent."""
        pace = pieces.Pace()
        while True:
            burst = 0
            while burst < pace.bytes:
                outgoing = await self._next_outgoing()
                burst += len(outgoing.piece)
                await send(outgoing)
            await echo()
            pace.arrived()

    async def _next_outgoing(self) -> Outgoing:
        """What is live goes first, so that no backlog makes this machine look silent."""
        while not (waiting := self._live or self._kept):
            self._has_outgoing.clear()
            await self._has_outgoing.wait()
        return waiting.popleft()

    def _seal(self, machine: str, body: bytes, span: tuple[bytes, bytes] | None) -> None:
        if not (recipient := self.machines.get(machine)):
            return
        self._sealed += 1
        cut = pieces.cut(self.keys.id, self.keys.seal(recipient, body))
        waiting = self._kept if span else self._live
        for number, piece in enumerate(cut, 1):
            waiting.append(Outgoing(machine, piece, span, self._sealed, number == len(cut)))
        self._has_outgoing.set()

    async def arrived(self, piece: bytes, on_done: Callable[[], object] | None = None) -> None:
        """`on_done` runs when the piece is of no more use: for an envelope's last, on commit."""
        body = None
        try:
            sender = self.machines[claimed_sender(piece)]
            if envelope := self._assemblies[sender.id].add(piece):
                body = self.keys.open(sender, envelope)
        except (KeyError, ValueError, Forged):
            self._reject()
        if body is None:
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
                self._briefed.set()
            elif self.is_up:
                self._seal(progress["to"], progress["body"], progress["span"])


def _step(seconds: tuple[float, ...], failures: int) -> float:
    return seconds[min(failures, len(seconds) - 1)]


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
