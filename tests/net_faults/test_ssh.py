"""The link over a real ssh and sshd, beside the person's own sessions."""

import os
import re
import socket
from pathlib import Path

import pytest

from support.machines import free_port, until
from support.sandbox import COMMS
from support.sshd import Sshd, echoes, leaves, needs_sshd
from support.terminal import Terminal

pytestmark = needs_sshd
README = Path(__file__).parents[2] / "README.md"


@pytest.fixture
def sshd(machine):
    return Sshd(machine("laptop"), machine("box"))


async def linked(sshd):
    sshd.link()
    await until(lambda: sshd.near.view_of(sshd.far).reachable)


def sharing(sshd):
    return f"ControlMaster auto\nControlPath {sshd.near.root}/master-%n\n"


async def test_the_readmes_recipe_works_where_pipx_has_installed_comms(sshd):
    laptop, box = sshd.near, sshd.far
    recipe = re.search(r"^(comms net connect .*)\n(.*@box.*)$", README.read_text(), re.MULTILINE)
    installed = box.root / ".local/bin/comms"
    installed.parent.mkdir(parents=True)
    installed.symlink_to(COMMS)
    await sshd.start(path=os.defpath)
    reviewer = await box.join("reviewer")
    shell = Terminal(laptop)
    shell.run("git init -q; echo old > file; git add file; echo new > file")

    shell.start(recipe[1])
    shell.wait("Pair this machine with box?")
    shell.wait("[y/N]")
    shell.press("y")
    assert shell.prompt() == 0, shell.text

    shell.start(recipe[2])
    shell.wait("[y/N]")
    shell.press("y")
    (card,) = await until(lambda: reviewer.requests(human=True))
    assert shell.prompt() == 3, shell.text
    await reviewer.decide(card)
    (request,) = await reviewer.take(wait=60)
    assert "+new" in request.text
    await reviewer.reply(request.respond_to, "Ship it")
    assert "Ship it" in shell.run("comms inbox --wait 60")


async def test_settings_for_a_persons_sessions_and_a_noisy_shell_do_not_reach_the_link(sshd):
    await sshd.start()
    port, ran = free_port(), sshd.near.root / "ran"
    sshd.configure(f"""
        RemoteCommand tmux attach
        RequestTTY force
        LocalForward 127.0.0.1:{port} 127.0.0.1:{sshd.port}
        PermitLocalCommand yes
        LocalCommand touch {ran}
    """)
    (sshd.far.root / ".bashrc").write_text("printf 'Welcome\\377'; echo warning >&2; seq 2000\n")
    await linked(sshd)
    socket.create_server(("127.0.0.1", port)).close()
    assert not ran.exists()


@pytest.mark.parametrize(
    "way", ["", "Host box\nProxyJump gate", "Host box\nProxyCommand ssh -W %h:%p gate"]
)
async def test_the_persons_session_outlives_the_link(sshd, way):
    await sshd.start()
    sshd.configure(sharing(sshd) + way)
    await linked(sshd)
    assert list(sshd.near.root.glob("master-*")) == []
    session = sshd.session()
    (link,) = sshd.near.links()
    (ssh,) = link.children()
    sshd.far.run(None, "broker", "stop")
    await until(lambda: not ssh.is_running())
    assert echoes(session)


async def test_the_link_holds_no_terminal_open_and_shares_a_master_in_the_background(sshd):
    await sshd.start()
    sshd.configure(sharing(sshd))
    session = sshd.session()
    await linked(sshd)
    assert leaves(session)

    sshd.near.run(None, "broker", "stop")
    sshd.configure(sharing(sshd) + "ControlPersist 60")
    sshd.session()
    sshd.authorized.write_text("")  # as where each login needs a person
    try:
        await until(lambda: sshd.near.view_of(sshd.far).reachable)
    finally:
        sshd.near.spawn("ssh", "-O", "exit", "box").wait()


async def test_a_refused_login_is_explained_and_not_tried_again_for_minutes(sshd):
    await sshd.start()
    sshd.configure("LogLevel QUIET")
    allowed = sshd.authorized.read_text()
    sshd.authorized.write_text("")
    sshd.link()
    problem = await until(lambda: sshd.near.view_of(sshd.far).problem)
    assert "Permission denied (publickey)" in problem
    assert "2m apart" in problem
    assert "staff" not in problem
    assert sshd.count("Failed publickey") == 1

    sshd.authorized.write_text(allowed)
    assert "comms broker stop" in problem
    sshd.near.run(None, "broker", "stop")
    await until(lambda: sshd.near.view_of(sshd.far).reachable)
