"""Each test breaks something while mail flows both ways. `load` checks what arrived."""

import contextlib
import json
import shutil
import signal
import sys
import urllib.request

from comms.net import program
from support.machines import free_port, needs_server, reaches, until

from .rig import Proxy, load


def on_a_relay(machine, port_of=lambda host: None):
    host, guest = machine("host"), machine("guest")
    host.run_relay()
    guest.use_relay(host, port_of(host))
    host.pair(guest)
    return host, guest


@needs_server
async def test_killing_the_relay_either_link_and_either_broker(machine):
    host, guest = on_a_relay(machine)
    async with load(host, guest) as traffic:
        for victims in (host.servers, host.links, guest.links, host.brokers, guest.brokers):
            host.kill(await until(victims))
            await traffic.flowing()
        host.kill([*host.servers(), *host.links(), *guest.links(), *guest.brokers()])


@needs_server
async def test_cutting_and_freezing_the_connection(machine):
    with contextlib.ExitStack() as stack:
        proxies = []

        def through_a_proxy(host):
            proxies.append(stack.enter_context(contextlib.closing(Proxy(host.port))))
            return proxies[0].port

        host, guest = on_a_relay(machine, through_a_proxy)
        async with load(host, guest) as traffic:
            for fault in (proxies[0].cut, proxies[0].freeze, proxies[0].cut):
                fault()
                await traffic.flowing()


@needs_server
async def test_wiping_the_relays_disk_while_it_holds_mail(machine):
    host, guest = on_a_relay(machine)
    async with load(host, guest) as traffic:
        (link,) = guest.links()
        link.send_signal(signal.SIGSTOP)
        outward = traffic.flows[0]
        before = len(outward.sent)
        await until(lambda: len(outward.sent) > before + 30)
        await reaches(outward.sender, outward.sent[-1], "relayed")
        (server,) = host.servers()
        server.send_signal(signal.SIGSTOP)
        shutil.rmtree(host.home / "net/server/data")
        host.kill([server, link])


SKEWED = """
import runpy, sys, time
real, skew = time.time, float(sys.argv[1])
time.time = lambda: real() + skew
sys.argv[:3] = ["comms.broker"]
runpy.run_module("comms.broker", run_name="__main__")
"""


@needs_server
async def test_a_clock_that_is_years_ahead_and_then_right_again(machine):
    host, guest = machine("host"), machine("guest")
    ahead = guest.spawn(sys.executable, "-Pc", SKEWED, "3e8", "comms.broker", str(guest.home))
    ahead.stdout.buffer.read()
    host.run_relay()
    guest.use_relay(host)
    host.pair(guest)
    async with load(host, guest) as traffic:
        (broker,) = guest.brokers()
        assert "3e8" in broker.cmdline()
        await traffic.flowing()
        broker.kill()


async def test_killing_each_part_of_a_pipe_and_freezing_its_far_end(machine):
    near, far = machine("near"), machine("far")
    near.pipe_to(far)

    def far_ends():
        return [child for link in near.links() for child in link.children()]

    async with load(near, far) as traffic:
        for victims in (far_ends, near.links, far.brokers, near.brokers):
            near.kill(await until(victims))
            await traffic.flowing()
        (frozen,) = far_ends()
        frozen.send_signal(signal.SIGSTOP)
        await traffic.flowing()
        assert not frozen.is_running()


@needs_server
async def test_losing_the_leading_node_of_a_three_node_cluster(machine):
    one, other, room = machine("one"), machine("other"), machine("room")
    ports = [(free_port(), free_port(), free_port()) for _ in range(3)]
    nodes = {}
    for number, (port, route, monitor) in enumerate(ports):
        config = {
            "server_name": f"node{number}",
            "listen": f"127.0.0.1:{port}",
            "http": f"127.0.0.1:{monitor}",
            "max_payload": 2 << 20,
            "jetstream": {"store_dir": str(room.root / f"data{number}")},
            "cluster": {
                "name": "test",
                "listen": f"127.0.0.1:{route}",
                "routes": [f"nats://127.0.0.1:{each[1]}" for each in ports if each[1] != route],
            },
        }
        path = room.root / f"node{number}.conf"
        path.write_text(json.dumps(config))
        log = ["--log", f"{path}.log"]
        nodes[f"node{number}"] = room.spawn(program.find(), "--config", str(path), *log)
    urls = ",".join(f"127.0.0.1:{port}" for port, _, _ in ports)
    for each in (one, other):
        joining = ("net", "relay", "--url", urls, "--replicas", "3")
        await until(lambda e=each, j=joining: e.run(None, *j, status=None).returncode == 0)
    one.pair(other)
    async with load(one, other):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{ports[0][2]}/jsz?streams=true") as page:
            (stream,) = json.load(page)["account_details"][0]["stream_detail"]
        nodes[stream["cluster"]["leader"]].kill()
