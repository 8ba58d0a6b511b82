"""Putting this machine on a relay, and taking it off. Settings are saved only once they work."""

import asyncio
import socket
import ssl

from comms.net import addresses, jetstream, relay
from comms.net.relay import Settings
from comms.net.server import Server
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.system.home import Home

_START_SECONDS = 30


async def run_here(home: Home, own_id: str, listen: str, advertise: str | None) -> Settings:
    """Configure and start nats-server on this machine, or move it to another address."""
    before = relay.load(home)
    if before and not before.listen:
        raise on_another()
    address = addresses.parse(listen, addresses.OWN_PORT)
    host = socket.gethostname() if address.host in ("0.0.0.0", "::") else address.host
    public = addresses.parse(advertise, address.port) if advertise else address._replace(host=host)
    server = Server(home, own_id)
    settings = server.set_up(address, public)
    try:
        if not before or before.listen != settings.listen:
            server.stop()
        server.start()
        await _await_server(server, settings, own_id)
    except BaseException:
        if before:  # its link starts the server again, as it was
            server.set_up(addresses.parse(before.listen), addresses.parse(before.advertise))
        else:
            server.remove()
        raise
    settings.save(home)
    return settings


async def _await_server(server: Server, settings: Settings, own_id: str) -> None:
    deadline = asyncio.get_running_loop().time() + _START_SECONDS
    while True:
        try:
            return await _try(settings, own_id)
        except CommsError:
            if failure := server.failure():
                raise failure from None
            if asyncio.get_running_loop().time() > deadline:
                raise
        await asyncio.sleep(0.05)


async def use_existing(
    home: Home, own_id: str, urls: list[str], authority: str, login: tuple[str, str], replicas: int
) -> Settings:
    before = relay.load(home)
    if before and before.listen:
        raise on_another()
    scheme = "tls" if authority else "nats"
    whole = [addresses.url(url, scheme) for listed in urls for url in listed.split(",")]
    settings = Settings(whole, authority, False, *login, replicas)
    await _try(settings, own_id)
    settings.save(home)
    return settings


async def _try(settings: Settings, own_id: str) -> None:
    try:
        async with relay.connect(settings, own_id) as client:
            await jetstream.prepare(client, settings, own_id)
    except relay.FAILURES as error:
        raise relay.explain(settings.urls[0], error) from None


def on_another(code: str = "NET_FAILED") -> CommsError:
    cause = "This machine is on another relay, and can be on one only."
    return CommsError(code, cause, Hint("Run {} first.", Do("net leave")))


def login_in(text: str) -> tuple[str, str]:
    """From a file's USER:PASSWORD, or its token, which has no user."""
    lines = text.strip().splitlines()
    if len(lines) != 1:
        cause = "A login file holds one line: USER:PASSWORD, or a token."
        raise CommsError("BAD_INPUT", cause, "NKey and JWT credentials are not supported.")
    user, separator, password = lines[0].partition(":")
    return (user, password) if separator else ("", user)


def authority_in(text: str) -> str:
    """The PEM text of a certificate authority, without any comments that are not ASCII."""
    pem = text.encode("ascii", errors="ignore").decode()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        cause = "The file given as --ca holds no certificate in PEM form."
        raise CommsError("BAD_INPUT", cause, "Give the one with BEGIN CERTIFICATE.") from None
    return pem
