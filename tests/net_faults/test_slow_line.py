"""A message that takes longer to cross than any ping or beat may."""

import asyncio

from support import namespace
from support.machines import contacts, needs_server
from support.sshd import Sshd, needs_sshd

LARGE = "x" * 900_000


async def crosses_slowly(one, other):
    sender, receiver = await contacts(one, "sender", other, "receiver")
    namespace.run("tc qdisc add dev lo root tbf rate 256kbit burst 8kb latency 400ms")
    await sender.send(f"receiver@{other.label}", LARGE)
    await sender.send(f"receiver@{other.label}", "word")
    got = []
    async with asyncio.timeout(150):
        while len(got) < 2:
            got += await receiver.take(wait=2)
            assert one.view_of(other).reachable
            assert other.view_of(one).reachable
    assert [(each.text, each.redelivered) for each in got] == [(LARGE, False), ("word", False)]


@needs_server
@namespace.in_own_network
async def test_a_slow_line_to_the_relay_and_from_it_only_delays_mail(machine):
    host, guest = machine("host"), machine("guest")
    host.run_relay()
    guest.use_relay(host)
    host.pair(guest)
    await crosses_slowly(guest, host)


@needs_sshd
@namespace.in_own_network
async def test_a_slow_line_under_ssh_only_delays_mail(machine):
    near, far = machine("near"), machine("far")
    sshd = await Sshd(near, far).start()
    sshd.link()
    await crosses_slowly(near, far)
    assert sshd.count("Accepted publickey") == 1
