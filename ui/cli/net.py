"""`comms net`: its words, and the actions that need only the broker."""

from __future__ import annotations

from argparse import Namespace

from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.operations.net import EndTrust, GetNetwork, RemoveMachine

from ..render import machine_lines
from .command import arg, command, flag
from .run import PREFIX, Run

# action: its words, and its options
_USAGE = {
    "status": ("", ()),
    "connect": ("-- COMMAND...", ("env", "trust")),
    "stdio": ("", ()),
    "relay": ("", ("listen", "advertise", "url", "ca", "login", "replicas")),
    "invite": ("", ("length",)),
    "join": ("CODE", ("url", "login")),
    "trust": ("MACHINE", ()),
    "distrust": ("MACHINE", ()),
    "remove": ("MACHINE", ()),
    "leave": ("", ()),
}
_OPTIONS = {option for _, options in _USAGE.values() for option in options}


@command(
    "comms net connect -- ssh box comms net stdio\n"
    "comms net relay --listen 0.0.0.0:4333\n"
    "comms net invite\n"
    'comms ask reviewer@box "Safe to merge?"',
    arg("action", choices=list(_USAGE), nargs="?", default="status", metavar="ACTION"),
    arg("words", nargs="*", metavar="WORD", complete="machine", help="a machine, code or command"),
    arg("--env", action="append", metavar="NAME", help="connect: record this variable too"),
    flag("--trust", "connect: accept its first contacts here with no hold"),
    arg("--listen", metavar="HOST:PORT", complete="text", help="relay: run one here"),
    arg("--advertise", metavar="HOST:PORT", complete="text", help="relay: where others reach it"),
    arg("--url", action="append", complete="text", help="relay, join: an existing NATS server"),
    arg("--ca", metavar="FILE", help="relay --url: the authority of its certificate"),
    arg("--login", metavar="FILE", help="relay --url, join: holds USER:PASSWORD, or a token"),
    arg("--replicas", type=int, metavar="N", help="relay --url: copies in a cluster (default: 1)"),
    arg("--for", dest="length", type=durations.parse, metavar="TIME", help="invite: default 10m"),
)
def net(run: Run, args: Namespace) -> int:
    """ACTION is one of:
    status                  this machine, its relay and the others
    connect -- COMMAND      pair over ssh or docker, with no server
    stdio                   what that command runs at the far end
    relay                   run a relay for a team, or use your own NATS
    invite, join CODE       pair two machines on the relay
    trust M, distrust M     skip the hold on M's first contacts, or stop
    remove M                end M's contacts and its relay login
    leave                   leave the relay, and stop it if it runs here"""
    _check_usage(args)
    if args.action == "status":
        network = run.request(GetNetwork())
        run.result(network, machine_lines.network(network, run.width))
    elif args.action == "distrust":
        machine = run.request(EndTrust(machine=args.words[0]))
        run.done(machine, f"First contacts from {machine.label} are held for you again.")
    elif args.action == "remove":
        machine = run.request(RemoveMachine(machine=args.words[0]))
        run.done(machine, f"Removed {machine.label}. Its contacts have ended; history stays.")
        if machine.route == "relay":
            _setting_up(run, args, machine.id)
    else:
        _setting_up(run, args)
    return 0


def _setting_up(run: Run, args: Namespace, removed: str = "") -> None:
    from comms.net import program

    program.require_libraries()
    from . import net_setup

    if removed:
        net_setup.end_login(run, removed)
    else:
        net_setup.ACTIONS[args.action](run, args)


def _check_usage(args: Namespace) -> None:
    words, options = _USAGE[args.action]
    usage = f"Type: {PREFIX} net {args.action} {words}".rstrip()
    if words and not args.words:
        raise CommsError("USAGE", "Something is missing.", usage)
    # A code may have been wrapped, and so have come as several words.
    if args.action not in ("connect", "join") and len(args.words) > len(words.split()):
        raise CommsError("USAGE", "There are too many words.", usage)
    for name in sorted(_OPTIONS - set(options)):
        if (value := getattr(args, name)) is not None and value is not False:
            option = "--for" if name == "length" else f"--{name}"
            cause = f"{option} does not go with net {args.action}."
            raise CommsError("USAGE", cause, f"Run {PREFIX} net --help.")
