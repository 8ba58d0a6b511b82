"""Machines for tests: separate homes on this host, a relay on loopback, and ways to pair them."""

import asyncio
import contextlib
import json
import os
import socket
import time

import psutil
import pytest

import comms
from comms.client.blocking import Client
from comms.client.session import attach
from comms.net import keys, program, relay
from comms.net.server import Server
from comms.protocol.operations.consent import Decide
from comms.protocol.operations.net import AddMachine, GetNetwork, ProposeMachine, ReloadRelay
from comms.system.home import Home

from .clients import yes
from .sandbox import COMMS, PATIENCE, Sandbox

needs_server = pytest.mark.skipif(
    not program.find(), reason=f"the relay's tests need nats-server. {program.INSTALL_SERVER}"
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


async def until(condition, seconds=PATIENCE):
    """For what no event announces, such as the state of another process."""
    deadline = time.monotonic() + seconds
    while True:
        found = condition()
        if asyncio.iscoroutine(found):
            found = await found
        if found:
            return found
        assert time.monotonic() < deadline, f"never held: {condition}"
        await asyncio.sleep(0.05)


async def reaches(session, message_id, state):
    """Wait until the sender sees its message in that state, and give its entry."""

    async def entry():
        (found,) = (await session.inspect(message_id)).messages
        return found if found.state == state else None

    return await until(entry)


async def contacts(one, a, other, b):
    """A session on each machine, whose people have both approved the other."""
    first, second = await one.join(a), await other.join(b)
    await one.sees(f"{b}@{other.label}")
    await other.sees(f"{a}@{one.label}")
    await first.pair(f"{b}@{other.label}")
    await second.pair(f"{a}@{one.label}")
    return first, second


class Machine(Sandbox):
    def __init__(self, label, exits):
        super().__init__()
        self.label, self._exits = label, exits
        self.home.mkdir(0o700)
        self.configure("")
        self.keys = keys.load(Home(self.home))
        self.id = self.keys.id
        self.stdio = ["env", f"COMMS_HOME={self.home}", COMMS, "net", "stdio"]

    async def stop(self):
        self.run(None, "broker", "stop")
        await until(lambda: not self.brokers() and not self.links())

    def renew_key(self):
        (self.home / "net/key").unlink()
        self.keys = keys.load(Home(self.home))
        self.id = self.keys.id

    def configure(self, text):
        (self.home / "config.toml").write_text(f'machine = "{self.label}"\n{text}')

    def connect(self, session_id, **options):
        return comms.connect(session_id=session_id, approve=yes, home=self.home, **options)

    async def join(self, session_id, **options):
        return await self._exits.enter_async_context(self.connect(session_id, **options))

    async def attach_agent(self, session_id):
        hello = {"session": session_id, "pid": os.getpid(), "kind": "pi", "agent": True}
        agent = attach({**hello, "receiver": True}, Home(self.home), yes)
        return await self._exits.enter_async_context(agent)

    def client(self, **hello):
        hello = {"session": "person", "pid": os.getpid(), **hello}
        return contextlib.closing(Client(hello, Home(self.home)))

    def request(self, operation):
        with self.client(session=None) as client:
            return client.request(operation)

    def network(self):
        return self.request(GetNetwork())

    def view_of(self, other):
        return next(machine for machine in self.network().machines if machine.id == other.id)

    def add(self, other, route, **terms):
        """What `comms net` does once its person has said Yes."""
        terms |= {"keys": other.keys.public.raw, "label": other.label, "route": route}
        with self.client() as client:
            if route != "inbound":
                card = client.request(ProposeMachine(human=True, **terms))
                client.request(Decide(request=card.id, answer="yes", human=True))
            return client.request(AddMachine(human=True, **terms))

    def pipe_to(self, far, trusted=False):
        far.add(self, "inbound")
        env = [f"{name}={value}" for name, value in self.env.items()]
        self.add(far, "command", command=far.stdio, env=env, cwd=str(self.cwd), trusted=trusted)

    def run_relay(self):
        self.port = free_port()
        self.run(None, "net", "relay", "--listen", f"127.0.0.1:{self.port}")

    def use_relay(self, host, port=None):
        """What an invite gives: a login on the host's relay, here perhaps through another port."""
        password, theirs = os.urandom(8).hex(), relay.load(Home(host.home))
        Server(Home(host.home), host.id).admit(self.id, password, 3600)
        url = f"tls://127.0.0.1:{port or host.port}"
        relay.Settings([url], theirs.certificate, True, self.id, password).save(Home(self.home))
        self.request(ReloadRelay())

    def pair(self, other, trusted=False):
        self.add(other, "relay", trusted=trusted)
        other.add(self, "relay", trusted=trusted)

    async def sees(self, name, presence="online"):
        """Wait until a session on another machine is listed so."""

        def listed():
            with self.client(session=None) as client:
                peers = client.call("peers", known=True, everywhere=True, human=True)["peers"]
            return [peer for peer in peers if (peer["name"], peer["presence"]) == (name, presence)]

        await until(listed)

    def _started(self, *words):
        """The processes with these words, and a path of this machine, on their command line."""
        found = []
        for process in psutil.process_iter(["cmdline"]):
            argv = process.info["cmdline"] or []
            if set(words) <= set(argv) and any(word.startswith(f"{self.root}/") for word in argv):
                found.append(process)
        return found

    def links(self):
        return self._started("comms.net")

    def servers(self):
        return self._started("--config")

    def kill(self, processes):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def logins(self):
        return set(json.loads((self.home / "net/server/logins.json").read_text())["logins"])

    def halt(self):
        """Without its key, no link that is left brings the broker back."""
        (self.home / "net/key").unlink(missing_ok=True)
        self.kill(self.brokers())
        self.kill(self.links())
        self.kill(self.servers())


@contextlib.asynccontextmanager
async def fleet():
    """Gives `machine(label)`. Sessions end first, then every link, and only then the homes."""
    made = []

    def machine(label):
        made.append(Machine(label, sessions))
        return made[-1]

    try:
        async with contextlib.AsyncExitStack() as sessions:
            yield machine
    finally:
        for each in made:
            each.halt()
        for each in made:
            log = each.home / "broker.log"
            each.log = log.read_text() if log.exists() else ""
            each.halt()
            each.close()
    assert [each.log for each in made if "INTERNAL" in each.log or "Traceback" in each.log] == []
