"""Load to run faults under, and a loopback proxy to cut and freeze."""

import asyncio
import contextlib
import socket
import sqlite3
import threading

from support.machines import contacts, until
from support.sandbox import PATIENCE

_MIX = 25


class Flow:
    """Numbered messages from one session to another, and a record of what arrived."""

    def __init__(self, sender, to, receiver):
        self.sender, self._to, self._receiver = sender, to, receiver
        self.sent, self.got, self.sending = [], [], True

    async def send(self):
        while self.sending:
            number = len(self.sent)
            # Small mail goes live, and this much is kept by the relay.
            padding = "x" * (100_000 if number % _MIX == 0 else 0)
            self.sent.append((await self.sender.send(self._to, f"{number} {padding}")).id)
            await asyncio.sleep(0.01)

    async def receive(self):
        async for message in self._receiver.messages():
            number = int(message.text.split()[0])
            if not (message.redelivered and number in self.got):  # a repeat has to say so
                self.got.append(number)
            await self._receiver.admit([message.id])

    async def caught_up(self):
        """Wait for mail that is sent from now on, which proves both ways through the relay."""
        wanted = len(self.sent) + _MIX
        await until(lambda: len(self.got) >= wanted, 2 * PATIENCE)


class Load:
    def __init__(self, flows):
        self.flows = flows

    async def flowing(self):
        for flow in self.flows:
            await flow.caught_up()


@contextlib.asynccontextmanager
async def load(one, other):
    """Mail both ways between two paired machines. At the end, all of it came once and in order."""
    a, b = await contacts(one, "a", other, "b")
    flows = [Flow(a, f"b@{other.label}", b), Flow(b, f"a@{one.label}", a)]
    async with asyncio.TaskGroup() as group:
        senders = [group.create_task(flow.send()) for flow in flows]
        receivers = [group.create_task(flow.receive()) for flow in flows]
        await Load(flows).flowing()
        yield Load(flows)
        await Load(flows).flowing()
        for flow in flows:
            flow.sending = False
        await asyncio.gather(*senders)
        await until(lambda: all(len(flow.got) >= len(flow.sent) for flow in flows))
        for machine in (one, other):
            await until(lambda machine=machine: _states_of_sent(machine) == {"admitted"})
        for task in receivers:
            task.cancel()
    for flow in flows:
        assert flow.got == list(range(len(flow.sent)))


def _states_of_sent(machine):
    with contextlib.closing(sqlite3.connect(machine.home / "comms.db")) as store:
        sent = "SELECT DISTINCT state FROM messages WHERE recipient LIKE '%@%'"
        return {state for (state,) in store.execute(sent)}


class Proxy:
    """Forwards a loopback port to another."""

    def __init__(self, target):
        self._target, self._pairs = target, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    far = socket.create_connection(("127.0.0.1", self._target))
                except OSError:
                    near.close()
                    continue
                frozen = threading.Event()
                self._pairs.append((near, far, frozen))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=_copy, args=(*ends, frozen), daemon=True).start()

    def freeze(self):
        """Its connections stay open and carry nothing more, as when a laptop changes network."""
        for _, _, frozen in self._pairs:
            frozen.set()

    def cut(self):
        pairs, self._pairs = self._pairs, []
        for near, far, _ in pairs:
            for end in (near, far):
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
                end.close()

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()


def _copy(source, sink, frozen):
    with contextlib.suppress(OSError):
        while (data := source.recv(1 << 16)) and not frozen.is_set():
            sink.sendall(data)
        if not frozen.is_set():
            sink.shutdown(socket.SHUT_RDWR)
