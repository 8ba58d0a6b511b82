"""The actions of `comms net` that need keys, a relay or a card."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import Any

from comms.client.session import Session
from comms.commands.declaring import Args
from comms.commands.files import read_text
from comms.net import addresses, invites, keys, pairing, pipe, relay, setup
from comms.net.pipe import Stranger
from comms.net.server import Server
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.connection import Watch
from comms.protocol.operations.net import (
    AddMachine,
    GetNetwork,
    Machine,
    Network,
    ProposeMachine,
    ProposeTrust,
    ReloadRelay,
)
from comms.system import folders, identity
from comms.system.home import Home

from ..render.text import Line
from .run import Invocation

INVITE_SECONDS = 600
_LONGEST_INVITE = 24 * 3600
_LINK_SECONDS = 20


def connect(run: Invocation, args: Args) -> None:
    _need_person(run, "pair with a machine")
    for name in args.env or ():
        if name not in os.environ:
            raise CommsError("BAD_INPUT", f"${name} is not set.", "Give --env a variable's name.")
    env = pipe.recorded_environment(args.env or ())
    command = pipe.FarCommand(args.words, env, folders.current())
    terms = {"route": "command", "env": env, "cwd": command.cwd, "trusted": args.trust}

    async def pair(session: Session) -> None:
        side = await _side(run, session, terms)

        async def confirm(stranger: Stranger, working: pipe.FarCommand) -> bool:
            terms["command"] = working.argv
            return await side.confirm(stranger, [])

        stranger = await pipe.pair(side.home, command, side.keys, side.label, confirm)
        if not stranger:
            raise CommsError("DECLINED", "You said No.", "The machines are not paired.")
        await side.add(stranger)
        await _announce(run, session, stranger)

    _with_cards(run, pair)


def stdio(run: Invocation, args: Args) -> None:
    if os.isatty(0) or os.isatty(1):
        cause = "comms net stdio is the far end of comms net connect, and takes no terminal."
        fix = Hint("On the other machine: {} -- ssh THIS-ONE comms net stdio", Do("net connect"))
        raise CommsError("USAGE", cause, fix)
    run.reminds = False
    # A link is nobody's session, whatever the environment says.
    client = run.connect(session=None, terminal=False, shell=None)
    label = client.request(GetNetwork()).label
    client.close()

    def add(stranger: Stranger) -> None:
        client.request(AddMachine(keys=stranger.keys.raw, label=stranger.label, route="inbound"))

    asyncio.run(pipe.serve(Home(), keys.load(Home()), label, add))


def use_relay(run: Invocation, args: Args) -> None:
    if (args.listen is None) == (args.url is None):
        here = Do("net relay", listen=f"0.0.0.0:{addresses.OWN_PORT}")
        fix = Hint("Type {}, or {}.", here, Do("net relay", url="tls://HOST:PORT"))
        raise CommsError("USAGE", "Give --listen to run a relay, or --url to use one.", fix)
    if args.replicas is not None and not 1 <= args.replicas <= 5:
        raise CommsError("BAD_INPUT", "NATS keeps 1 to 5 replicas.", "Give --replicas 3.")
    _refuse_agents(run, "set up a relay")

    async def set_up(session: Session) -> None:
        home = Home()
        own_id = keys.load(home).id
        if args.url is None:
            settings = await setup.run_here(home, own_id, args.listen, args.advertise)
            said = f"The relay runs at {settings.address}, and starts with the broker from now on."
        else:
            authority = setup.authority_in(read_text(args.ca)) if args.ca else ""
            how = args.url, authority, _login(args), args.replicas or 1
            settings = await setup.use_existing(home, own_id, *how)
            said = f"This machine is on the relay at {settings.address}."
        await session.link.request(ReloadRelay())
        run.done(await _until(session, _relay_connected), said)
        run.hint(f"Bring in another machine: {Do('net invite')}")

    run.with_session(set_up)


def invite(run: Invocation, args: Args) -> None:
    _need_person(run, "invite a machine")
    seconds = INVITE_SECONDS if args.length is None else args.length
    if not 0 < seconds <= _LONGEST_INVITE:
        raise CommsError("BAD_INPUT", "An invite lasts up to 24h.", "Give --for 10m, say.")
    if not (settings := relay.load(Home())):
        here = Do("net relay", listen="HOST:PORT")
        fix = Hint("Run one with {}, or pair with {}.", here, Do("net connect"))
        raise CommsError("NET_FAILED", "This machine is on no relay.", fix)

    def show(made: invites.Invite) -> None:
        run.hint(f"On the other machine, within {durations.spell(seconds)}, a person runs:", "")
        # Never wrapped by us, so that it can be copied as one line.
        line: Line = [("key", str(Do("net join", made.code())))]
        (run.err if run.json else run.out)([line])
        if settings.pinned and not made.has_login:
            run.hint("It works only for a machine that is on this relay already.")
        run.hint("Waiting for it. Ctrl-C withdraws the invite.")

    async def pair(session: Session) -> None:
        side = await _side(run, session, {"route": "relay"})
        await _until(session, _relay_connected)
        await _announce(run, session, await pairing.invite(side, settings, seconds, show))

    _with_cards(run, pair)


def join(run: Invocation, args: Args) -> None:
    made = invites.parse("".join(args.words))
    _need_person(run, "join a machine")
    url = args.url and addresses.url(args.url[-1], made.url.partition(":")[0])
    login = _login(args)

    async def pair(session: Session) -> None:
        side = await _side(run, session, {"route": "relay"})
        await _announce(run, session, await pairing.join(side, made, login, url))

    _with_cards(run, pair)


def trust(run: Invocation, args: Args) -> None:
    _need_person(run, "trust a machine")

    async def decide(session: Session) -> None:
        card = await session.link.request(ProposeTrust(machine=args.machine, human=True))
        if not await session.decide(card):
            raise CommsError("DECLINED", "You said No.", "Nothing has changed.")
        said = f"Trusted. To undo it: {Do('net distrust', args.machine)}"
        run.done(await session.link.request(GetNetwork()), said)

    _with_cards(run, decide)


def leave(run: Invocation, args: Args) -> None:
    _refuse_agents(run, "leave the relay")
    home = Home()
    had_settings = relay.forget(home)
    run.request(ReloadRelay())
    network = run.request(GetNetwork())
    ran_here = bool(network.id) and Server(home, network.id or "").remove()
    if not (had_settings or ran_here):
        fix = Hint("Run {}.", Do("net status"))
        raise CommsError("NOT_FOUND", "This machine is on no relay.", fix)
    said = "The relay is stopped, and its logins are void." if ran_here else "Left the relay."
    run.done(network, said)
    if any(machine.route == "relay" for machine in network.machines):
        run.hint("Its machines stay paired, and mail to them waits here for another route.")


def end_login(run: Invocation, args: Args) -> None:
    home = Home()
    settings = relay.load(home)
    if settings and settings.listen:
        Server(home, settings.user).expel(args.machine)
        run.hint("Its login on this relay has ended too.")
    elif settings:
        run.hint("Its relay login stays until whoever runs the relay removes it.")


ACTIONS: dict[str, Callable[[Invocation, Args], None]] = {
    "connect": connect,
    "stdio": stdio,
    "relay": use_relay,
    "invite": invite,
    "join": join,
    "trust": trust,
    "leave": leave,
    "end login": end_login,
}


def _login(args: Args) -> tuple[str, str]:
    return setup.login_in(read_text(args.login)) if args.login else ("", "")


def _need_person(run: Invocation, to_do: str) -> None:
    if not run.human:
        raise CommsError("HUMAN_REQUIRED", f"Only a person can {to_do}.")


def _refuse_agents(run: Invocation, to_do: str) -> None:
    """For what a provisioning script may do with no terminal, and an agent may not."""
    run.request(GetNetwork())
    welcome = run.connect().calls.welcome
    if identity.agent_session() or (welcome and welcome.marked):
        raise CommsError("HUMAN_REQUIRED", f"An agent cannot {to_do}.")


def _with_cards(run: Invocation, work: Any) -> None:
    from ..screens import terminal

    run.with_session(work, terminal.confirm)


async def _side(run: Invocation, session: Session, terms: dict[str, Any]) -> pairing.Side:
    def of(stranger: Stranger) -> dict[str, Any]:
        return {"keys": stranger.keys.raw, "label": stranger.label, "human": True, **terms}

    async def confirm(stranger: Stranger, words: list[str]) -> bool:
        card = await session.link.request(ProposeMachine(words=words, **of(stranger)))
        return await session.decide(card)

    async def add(stranger: Stranger) -> None:
        await session.link.request(AddMachine(**of(stranger)))
        await session.link.request(ReloadRelay())

    label = (await session.link.request(GetNetwork())).label
    return pairing.Side(Home(), keys.load(Home()), label, confirm, add, run.hint)


async def _announce(run: Invocation, session: Session, stranger: Stranger) -> None:
    def paired(network: Network) -> Machine:
        for machine in network.machines:
            if machine.id == stranger.keys.id:
                return machine
        raise CommsError("UNKNOWN_MACHINE", f"{stranger.label} was removed meanwhile.")

    machine = paired(await _until(session, lambda network: paired(network).reachable))
    run.done(machine, f"Paired with {machine.label}. Its sessions are NAME@{machine.label}.")
    if machine.reachable:
        run.hint(f"See them with {Do('peers')}.")
    else:
        run.hint(f"It is not reachable yet: {Do('net status')} says why.", "warn", "!")


def _relay_connected(network: Network) -> bool:
    return bool(network.relay and network.relay.connected)


async def _until(session: Session, ready: Callable[[Network], bool]) -> Network:
    """The network once it is ready, or as it is after a fair wait."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_LINK_SECONDS):
            revision = None
            while True:
                revision = (await session.link.request(Watch(after=revision, all=True))).revision
                if ready(await session.link.request(GetNetwork())):
                    break
    return await session.link.request(GetNetwork())
