"""Relays as they are found: beside Debian's own service, without TLS, with a narrow login."""

import json
import re
from pathlib import Path

from comms.net import program, relay
from comms.system.home import Home
from support import namespace
from support.machines import free_port, needs_server, until

pytestmark = needs_server
GUIDE = Path(__file__).parents[2] / "docs/guides/network.md"


async def serve(machine, host, port, **settings):
    config = machine.root / f"{port}.conf"
    settings |= {"listen": f"{host}:{port}", "jetstream": {"store_dir": str(machine.root)}}
    config.write_text(json.dumps(settings))
    log = machine.root / f"{port}.log"
    machine.spawn(program.find(), "--config", str(config), "--log", str(log), "--trace")
    await until(lambda: log.exists() and "Server is ready" in log.read_text())
    return log


def login_file(machine):
    (machine.root / "login").write_text("team:s3cret\n")
    return str(machine.root / "login")


@namespace.in_own_network
async def test_the_guides_relay_starts_beside_debians_service(machine):
    host = machine("host")
    await serve(host, "127.0.0.1", 4222)
    recipe = re.search(r"^comms (net relay --listen \S+)", GUIDE.read_text(), re.MULTILINE)
    host.run(None, *recipe[1].split())
    assert host.network().relay.connected


@namespace.in_own_network
async def test_no_login_leaves_this_machine_in_clear(machine):
    here = machine("here")
    namespace.run("ip address add 192.0.2.1/32 dev lo")
    log = await serve(here, "192.0.2.1", 4222, authorization={"user": "team", "password": "s3cret"})
    refused = here.run(
        None, "net", "relay", "--url", "192.0.2.1", "--login", login_file(here), status=1
    )
    assert "does not speak TLS" in refused.stderr

    relay.Settings(["nats://192.0.2.1:4222"], user="team", password="s3cret").save(Home(here.home))
    here.run(None, "broker", "stop")
    await until(lambda: "does not speak TLS" in (here.network().relay.problem or ""))
    assert "CONNECT" not in log.read_text()


async def test_a_subject_that_the_login_lacks_is_named(machine):
    one, other = machine("one"), machine("other")
    for lacking, status in (("$JS.API.CONSUMER.CREATE.>", 1), ("$JS.API.CONSUMER.MSG.>", 0)):
        user = {"user": "team", "password": "s3cret"}
        user["permissions"] = {"publish": {"deny": [lacking]}}
        here, port = (one if status else other), free_port()
        await serve(here, "127.0.0.1", port, authorization={"users": [user]})
        words = "net", "relay", "--url", f"127.0.0.1:{port}", "--login", login_file(here)
        said = here.run(None, *words, status=status).stderr
        if not status:
            said = await until(lambda: other.network().relay.problem)
        assert "permissions violation" in " ".join(said.lower().split())
        assert lacking.removesuffix(">").lower() in said.lower()


async def test_a_login_may_acknowledge_its_own_mail_in_either_form_and_no_others(machine):
    host = machine("host")
    host.run_relay()
    denied = []
    async with relay.connect(relay.load(Home(host.home)), host.id, None, denied.append) as client:
        # The second is how a server with js_ack_fc_v2 words it.
        for prefix in ("$JS.ACK", "$JS.ACK._.accounthash"):
            for consumer in (host.id, "another"):
                await client.publish(f"{prefix}.COMMS.{consumer}.1.1.1.1.0", b"")
        await until(lambda: len(denied) >= 2)
    assert ["another" in each.message for each in denied] == [True, True]
