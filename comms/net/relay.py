"""Reaching the relay: this machine's settings, the subjects, and a connection.

    comms.mail.TO.FROM     envelopes that JetStream keeps until machine TO has taken them
    comms.live.TO.FROM     envelopes for a machine that is listening now, which are not kept
    comms.live.ME.ME       notes between homes that have the same key
    comms.pair.TO.TOPIC    a pairing in progress

A login can publish only as its own machine, and read only what is addressed to it.
"""

import asyncio
import contextlib
import dataclasses
import functools
import hashlib
import json
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

import nats.errors
from nats.aio.client import Client
from pydantic import TypeAdapter

from comms.net import addresses, files
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.system import durable
from comms.system.home import Home

STREAM = "COMMS"
CONNECT_SECONDS = 5
PING_SECONDS = 5
FAILURES = (OSError, nats.errors.Error)  # asyncio's timeouts and TLS errors are OSErrors too

# Python 3.11 warns of its own stream class whenever a connection that was upgraded to TLS closes.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received" not in str(record.msg))


@dataclass
class Settings:
    urls: list[str]
    certificate: str = ""  # PEM, trusted in place of the system's authorities
    pinned: bool = False  # it is the relay's own, so the name in it does not matter
    user: str = ""
    password: str = ""  # with no user, a token
    replicas: int = 1
    # Only where this machine runs the relay:
    listen: str = ""
    advertise: str = ""

    @property
    def address(self) -> str:
        """Where other machines find the relay."""
        return f"tls://{self.advertise}" if self.listen else self.urls[0]

    def save(self, home: Home) -> None:
        files.write(home / files.RELAY, json.dumps(dataclasses.asdict(self), indent=2) + "\n")


def parse_settings(fields: object) -> Settings:
    """Raises ValueError if they are not whole."""
    settings = TypeAdapter(Settings).validate_python(fields)
    try:
        settings.urls = [addresses.url(url) for url in settings.urls]
        _tls(settings)
    except (CommsError, ssl.SSLError, TypeError) as error:
        raise ValueError(error) from None
    if not settings.urls:
        raise ValueError("no address")
    return settings


def load(home: Home) -> Settings | None:
    saved = files.read(home / files.RELAY)
    try:
        return None if saved is None else parse_settings(saved)
    except ValueError:
        raise files.damaged(home / files.RELAY) from None


def forget(home: Home) -> bool:
    """Whether there were settings to forget."""
    try:
        os.unlink(home / files.RELAY)
    except FileNotFoundError:
        return False
    durable.sync(home / files.FOLDER)
    return True


def fingerprint(certificate: str) -> bytes:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).digest()[:16]


def shown_certificate(url: str) -> str:
    """The certificate that the server shows, unchecked. No login is sent."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    address = addresses.of_url(url)
    try:
        with socket.create_connection(address, CONNECT_SECONDS) as plain:
            with plain.makefile("rb", buffering=0) as greeting:
                greeting.readline(1 << 16)  # a NATS server says INFO before it starts TLS
            with context.wrap_socket(plain, server_hostname=address.host) as secure:
                return ssl.DER_cert_to_PEM_cert(secure.getpeercert(binary_form=True) or b"")
    except OSError as error:
        raise explain(url, error) from None


def _tls(settings: Settings) -> ssl.SSLContext | None:
    """None leaves it to the library, which trusts the system's authorities."""
    if not settings.certificate:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=settings.certificate)
    if settings.pinned:
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


@contextlib.asynccontextmanager
async def connect(
    settings: Settings,
    name: str,
    on_closed: Callable[[], Awaitable[None]] | None = None,
    on_denied: Callable[[CommsError], None] | None = None,
    tries: int = 1,
) -> AsyncIterator[Client]:
    """A connection to the first server that answers. It does not mend itself once lost.

    A server that reloads its logins drops the connections that are being made, and a new login
    takes it a moment. A caller that does not try again by itself gives `tries`.

    A server tells of a subject that the login may not use only on the side, and the caller would
    just wait in vain. So `on_denied` hears of it, and it is raised in place of a later failure.
    """

    async def note(error: Exception) -> None:
        """The library gives the reason for a failed connection only here, and would log it."""
        reasons[:] = [error]
        if "permissions violation" in str(error).lower():
            denials[:] = [_denial(url, error)]
            if on_denied:
                on_denied(denials[0])

    async def report_closing(closed: Client) -> None:
        if on_closed and closed is connected:
            await on_closed()

    failures: list[CommsError] = []
    reasons: list[Exception] = []
    denials: list[CommsError] = []
    connected = None
    for url in [_guarded(url, settings) for url in settings.urls] * tries:
        if len(failures) >= len(settings.urls):
            await asyncio.sleep(0.2)
        client = Client()
        try:
            async with asyncio.timeout(2 * CONNECT_SECONDS):
                await client.connect(
                    url,
                    name=f"comms {name}",
                    tls=_tls(settings),
                    user=settings.user or None,
                    password=settings.password if settings.user else None,
                    token=None if settings.user else settings.password or None,
                    inbox_prefix=f"_INBOX.{name}",
                    no_echo=True,  # so that a link does not count as a listener to its own notes
                    allow_reconnect=False,
                    max_reconnect_attempts=1,  # or it would dial a dead server for two minutes
                    reconnect_time_wait=0,
                    connect_timeout=CONNECT_SECONDS,
                    ping_interval=PING_SECONDS,
                    error_cb=note,
                    closed_cb=functools.partial(report_closing, client),
                )
        except FAILURES as error:
            gave_up = reasons and isinstance(error, nats.errors.NoServersError)
            failures.append(explain(url, reasons[0] if gave_up else error))
            _abort(client)
            continue
        try:
            connected = client
            yield client
        except FAILURES:
            if denials:
                raise denials[0] from None
            raise
        finally:
            with contextlib.suppress(*FAILURES):
                await asyncio.wait_for(client.close(), 1)
            _abort(client)
        return
    raise failures[0]


def _guarded(url: str, settings: Settings) -> str:
    """A login leaves this machine only inside TLS, whatever the address says."""
    address = addresses.of_url(url)
    if (settings.user or settings.password) and not address.is_loopback:
        return f"tls://{address}"
    return url


def _denial(url: str, error: Exception) -> CommsError:
    said = one_line(str(error).removeprefix("nats: "))[:300]
    fix = "Allow the login every subject that comms' guide to the network lists."
    return CommsError("NET_FAILED", f"The relay at {url} limits this login: {said}.", fix)


def _abort(client: Client) -> None:
    """The library has no public way to drop a connection that is frozen or only half made."""
    if writer := getattr(client._transport, "_io_writer", None):
        with contextlib.suppress(AttributeError):  # Python 3.11, if TLS has already closed it
            writer.transport.abort()


def explain(url: str, error: BaseException) -> CommsError:
    fix = "Check that it runs, and that this machine can reach that address."
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = f"shows a certificate that this machine does not trust ({error.verify_message})"
        fix = "Give its authority with --ca FILE. If it was set up anew, leave it and join again."
    elif isinstance(error, nats.errors.SecureConnWantedError | ssl.SSLError):
        cause = "does not speak TLS"
        fix = "Check the address. A login is never sent in clear: turn TLS on, or use a tunnel."
    elif isinstance(error, nats.errors.AuthorizationError) or "Authorization" in str(error):
        cause = "refuses this machine's login"
        fix = "Check the login. If the machine was removed, ask for a new invite."
        return CommsError("NET_FAILED", f"The relay at {url} {cause}.", fix, login=True)
    elif isinstance(error, TimeoutError):
        cause = "does not answer"
    elif isinstance(error, socket.gaierror):
        cause = "cannot be reached: its name is not known here"
    elif isinstance(error, OSError):
        cause = f"cannot be reached: {os.strerror(error.errno) if error.errno else error}"[:200]
    else:
        cause = f"failed: {str(error).removeprefix('nats: ')[:200]}"
    return CommsError("NET_FAILED", f"The relay at {url} {cause}.", fix)


def permissions(name: str, runs_relay: bool) -> dict[str, list[str]]:
    """What a machine's login may do. Only the relay's own machine can make the stream."""
    publish = [
        f"comms.mail.*.{name}",
        f"comms.live.*.{name}",
        "comms.pair.*.*",
        f"$JS.API.CONSUMER.CREATE.{STREAM}.{name}.comms.mail.{name}.*",
        f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{name}",
        f"$JS.ACK.{STREAM}.{name}.>",
        f"$JS.ACK.*.*.{STREAM}.{name}.>",  # with js_ack_fc_v2: a domain and an account come first
    ]
    if runs_relay:
        publish.append(f"$JS.API.STREAM.CREATE.{STREAM}")
    subscribe = [f"comms.live.{name}.*", f"comms.pair.{name}.*", f"_INBOX.{name}.>"]
    return {"publish": publish, "subscribe": subscribe}


def invite_permissions(name: str, inviter: str) -> dict[str, list[str]]:
    return {"publish": [f"comms.pair.{inviter}.*"], "subscribe": [f"comms.pair.{name}.*"]}
