"""`comms net`: its actions. Those that need keys, a relay or a card go on in `net_setup`."""

from __future__ import annotations

from comms.commands.declaring import Args, Group, arg, command, flag
from comms.protocol import durations
from comms.protocol.operations.net import EndTrust, GetNetwork, RemoveMachine

from ..render import machine_lines
from .run import Invocation

_MACHINE = arg("machine", metavar="MACHINE", help="its label")


def _set_up(action: str, run: Invocation, args: Args) -> None:
    from comms.net import program

    program.require_libraries()
    from . import net_setup

    net_setup.ACTIONS[action](run, args)


@command("comms net status")
def status(run: Invocation, args: Args) -> None:
    run.only_looks = True
    network = run.request(GetNetwork())
    run.result(network, machine_lines.network(network, run.width))


@command(
    "comms net connect -- ssh box comms net stdio",
    arg("words", metavar="-- CMD", nargs="+", help="what reaches comms net stdio over there"),
    arg("--env", action="append", metavar="NAME", help="record this variable too"),
    flag("--trust", "accept its first contacts here with no hold"),
)
def connect(run: Invocation, args: Args) -> None:
    _set_up("connect", run, args)


@command("comms net stdio")
def stdio(run: Invocation, args: Args) -> None:
    _set_up("stdio", run, args)


@command(
    "comms net relay --listen 0.0.0.0:4333",
    arg("--listen", metavar="HOST:PORT", complete="text", help="run one here"),
    arg(
        "--advertise",
        metavar="HOST:PORT",
        complete="text",
        needs="listen",
        help="where others reach it",
    ),
    arg("--url", action="append", complete="text", help="use an existing NATS server"),
    arg("--ca", metavar="FILE", needs="url", help="the authority of its certificate"),
    arg("--login", metavar="FILE", needs="url", help="holds USER:PASSWORD, or a token"),
    arg("--replicas", type=int, metavar="N", needs="url", help="copies in a cluster (default: 1)"),
)
def relay(run: Invocation, args: Args) -> None:
    _set_up("relay", run, args)


@command(
    "comms net invite --for 1h",
    arg("--for", dest="length", type=durations.parse, metavar="TIME", help="default: 10m"),
)
def invite(run: Invocation, args: Args) -> None:
    """It waits for the other machine, and shows a card."""
    _set_up("invite", run, args)


@command(
    "comms net join CODE",
    # A code may have been wrapped, and so have come as several words.
    arg("words", metavar="CODE", nargs="+", complete="text", help="from comms net invite"),
    arg("--url", action="append", complete="text", help="reach the relay here instead"),
    arg("--login", metavar="FILE", help="holds USER:PASSWORD, or a token"),
)
def join(run: Invocation, args: Args) -> None:
    _set_up("join", run, args)


@command("comms net trust box", _MACHINE)
def trust(run: Invocation, args: Args) -> None:
    _set_up("trust", run, args)


@command("comms net distrust box", _MACHINE)
def distrust(run: Invocation, args: Args) -> None:
    machine = run.request(EndTrust(machine=args.machine))
    run.done(machine, f"First contacts from {machine.label} are held for you again.")


@command("comms net remove box", _MACHINE)
def remove(run: Invocation, args: Args) -> None:
    machine = run.request(RemoveMachine(machine=args.machine))
    run.done(machine, f"Removed {machine.label}. Its contacts have ended; history stays.")
    if machine.route == "relay":
        _set_up("end login", run, Args(machine=machine.id))


@command("comms net leave")
def leave(run: Invocation, args: Args) -> None:
    _set_up("leave", run, args)


net = Group(
    "net",
    default="status",
    actions={
        status: "Show this machine, its relay and the others",
        connect: "Pair with a machine over ssh or docker, with no server",
        stdio: "Be the far end of net connect",
        relay: "Run a relay for a team, or use your own NATS server",
        invite: "Make a code that brings a machine onto the relay",
        join: "Pair with the machine that made a code",
        trust: "Accept a machine's first contacts with no hold",
        distrust: "Hold a machine's first contacts again",
        remove: "End a machine's contacts and its relay login",
        leave: "Leave the relay, and stop it if it runs here",
    },
)
