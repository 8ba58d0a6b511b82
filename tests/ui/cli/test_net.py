"""`comms net`, as people at two terminals use it."""

import json
import re
import shlex
import socket

import pytest

from comms.net import program
from comms.system.home import Home
from comms.ui.cli import doctor_net
from support.machines import fleet, free_port, needs_server, until
from support.terminal import Terminal

WORDS = re.compile(r"Words +((?:[a-z]+ ){3}[a-z]+)")


@pytest.fixture
async def machine(box):
    async with fleet() as make:
        yield make


def invited(host, *options):
    inviting = Terminal(host, "net", "invite", *options, columns=200)
    return inviting, inviting.wait(re.compile(r"comms net join (\S+)\n"))[1]


def answer(terminal, key):
    terminal.wait("[y/N]")
    terminal.press(key)


def pair_up(host, guest, *options):
    inviting, code = invited(host)
    joining = Terminal(guest, "net", "join", code, *options)
    assert inviting.wait(WORDS)[1] == joining.wait(WORDS)[1]
    answer(joining, "y")
    answer(inviting, "y")
    assert (inviting.exit_status(), joining.exit_status()) == (0, 0), joining.text
    assert f"Paired with {guest.label}." in inviting.text
    assert "See them with comms peers." in joining.text
    return code


def test_a_home_with_no_network_loads_none_of_it(box):
    assert "No machine is paired, and no port is open." in box.run(None, "net").stdout
    (broker,) = box.brokers()
    assert broker.net_connections("inet") == broker.children() == []
    assert not [each for each in broker.memory_maps() if "cryptography" in each.path]
    assert not (box.home / "net").exists()
    for status, *words in (
        (3, "invite"),
        (3, "connect", "--", "true"),
        (2, "join", "comms1_cut"),
        (2, "relay"),
        (2, "relay", "--listen", "127.0.0.1:99999"),
        (2, "relay", "--url", "nats://user:password@127.0.0.1:1"),
        (2, "status", "--listen", "127.0.0.1:1"),
        (2, "leave"),
        (5, "remove", "box"),
    ):
        failure = json.loads(box.run(None, "net", "--json", *words, status=status).stdout)
        assert failure["error"]["next_action"]


async def test_connect_shows_one_card_and_says_why_a_command_fails(machine):
    laptop, box = machine("laptop"), machine("box")
    shell = Terminal(laptop)
    said = shell.run("comms net connect -- sh -c 'echo Permission denied >&2'", status=1)
    assert "The command sh ended. It said: Permission denied" in said
    assert "Cannot run no-such-program" in shell.run("comms net connect -- no-such-program", 1)

    noisy = f"sh -c {shlex.quote('echo Welcome to box; exec ' + shlex.join(box.stdio))}"
    for key, status in (("n", 3), ("y", 0)):
        assert box.network().machines == []
        shell.start(f"SSH_AUTH_SOCK=/agent SECRET=x comms net connect -- {noisy}")
        shell.wait("Pair this machine with box?")
        answer(shell, key)
        assert shell.prompt() == status, shell.text
    assert re.search(r"● box +0 sessions +by sh", shell.run("comms net status"))
    assert re.search(r"● laptop .* connects here", box.run(None, "net", "status").stdout)
    (far_end,) = laptop.links()[0].children()
    assert (far_end.environ()["SSH_AUTH_SOCK"], "SECRET" in far_end.environ()) == ("/agent", False)

    assert [each.tried for each in doctor_net.network(Home(box.home))] == [True]
    await laptop.stop()
    await until(lambda: not box.view_of(laptop).reachable)
    for each in (laptop, box):
        assert [(it.ok, it.tried) for it in doctor_net.network(Home(each.home))] == [(True, False)]

    agent = {"CODEX_THREAD_ID": "an-agent"}
    for words in (("remove", "box"), ("trust", "box"), ("relay", "--listen", "127.0.0.1:1")):
        laptop.run(None, "net", *words, env=agent, status=3)


@needs_server
async def test_a_team_pairs_over_a_relay_with_invites_that_work_once(machine):
    host, guest, third = machine("host"), machine("guest"), machine("third")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = f"127.0.0.1:{taken.getsockname()[1]}"
        said = host.run(None, "net", "relay", "--listen", busy, status=1).stderr
    assert "address already in use" in said
    assert host.network().relay is None
    host.run_relay()

    inviting, code = invited(host)
    joining = Terminal(guest, "net", "join", code)
    joining.wait("[y/N]")
    answer(inviting, "n")
    assert (inviting.exit_status(), joining.exit_status()) == (3, 3)
    assert "The person at host said No" in joining.text
    assert (host.logins(), guest.network().relay) == ({host.id}, None)

    code = pair_up(host, guest)
    late = Terminal(third, "net", "join", code)
    assert late.exit_status() == 2
    assert "has been used, has expired" in late.text
    expired, _ = invited(host, "--for", "0.2s")
    assert expired.exit_status() == 4

    # The relay vouches for nobody: two guests pair for themselves.
    pair_up(host, third)
    assert [each.label for each in third.network().machines] == ["host"]
    pair_up(guest, third)
    secrets = [path for each in (host, guest) for path in (each.home / "net").rglob("*")]
    assert [path for path in secrets if path.stat().st_mode & 0o077] == []

    assert "login on this relay has ended" in host.run(None, "net", "remove", "guest").stderr
    await until(lambda: "refuses this machine's login" in (guest.network().relay.problem or ""))
    assert host.logins() == {host.id, third.id}
    host.run(None, "net", "leave")
    assert host.servers() == []
    await until(lambda: not host.links())


@needs_server
async def test_an_existing_server_is_checked_and_its_password_is_in_no_invite(machine):
    one, other = machine("one"), machine("other")
    url, config = f"127.0.0.1:{free_port()}", one.root / "own.conf"
    settings = {"listen": url, "authorization": {"user": "team", "password": "s3cret"}}
    settings |= {"jetstream": {"store_dir": str(one.root)}, "max_payload": 2 << 20}
    config.write_text(json.dumps(settings))
    one.spawn(program.find(), "--config", str(config), "--log", f"{config}.log")
    login = one.root / "login"
    login.write_text("\ufeffteam:s3cret\r\n")

    def refused():
        return "login" in one.run(None, "net", "relay", "--url", url, status=1).stderr

    await until(refused)
    nobody = ("net", "relay", "--url", f"127.0.0.1:{free_port()}")
    assert "Connection refused" in one.run(None, *nobody, status=1).stderr
    one.run(None, "net", "relay", "--url", url, "--login", str(login))
    inviting, code = invited(one)
    joining = Terminal(other, "net", "join", code)
    assert joining.exit_status() == 2
    assert "no login for that relay" in joining.text
    inviting.press("c-c")
    assert inviting.exit_status() == 130
    pair_up(one, other, "--login", str(login))
