"""Pairing two machines over the relay, with a person at each.

    joiner                                   inviter
    hello    keys, label, hash of a nonce ->
                                          <- offer     keys, label, its own nonce
    reveal   the nonce                    ->
             both show a card with the check words
    yes                                   ->
                                          <- welcome   the joiner's settings for the relay
    done                                  ->           either may say `no` in place of its step

Every step is encrypted with the invite's key, so the relay can neither read one nor make one. From
`reveal` on each is also sealed, which proves that its sender holds the keys that it named.

The check words cover both machines' keys and both nonces. The joiner is bound to its nonce before
it sees the other, so somebody who has stolen or swapped the invite cannot search for keys that give
matching words: they get one guess in 2^32. The inviter answers one hello only.
"""

import asyncio
import contextlib
import dataclasses
import hashlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple

import msgpack
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from nats.aio.client import Client
from nats.aio.msg import Msg

from comms.net import relay, setup
from comms.net.channel import Frame
from comms.net.invites import Invite
from comms.net.keys import Forged, Keys
from comms.net.link import first_of
from comms.net.pipe import Stranger, stranger_in
from comms.net.relay import Settings
from comms.net.server import Server
from comms.net.words import check_words
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.system.home import Home

CARD_SECONDS = 600  # for both people to answer
_STEP_SECONDS = 10
_HELLOS = 8  # one a second
_AGAIN = Hint("Start again with {}.", Do("net invite"))


class Side(NamedTuple):
    """This machine's part in a pairing."""

    home: Home
    keys: Keys
    label: str
    confirm: Callable[[Stranger, list[str]], Awaitable[bool]]  # shows the card with these words
    add: Callable[[Stranger], Awaitable[object]]
    say: Callable[[str], object]


async def invite(
    side: Side, settings: Settings, seconds: float, show: Callable[[Invite], object]
) -> Stranger:
    """Make an invite, wait that long for a machine to use it, and pair with that machine."""
    me = side.keys.id
    server = Server(side.home, me) if settings.listen else None
    made = Invite.new(*await _whereabouts(settings), me, has_login=bool(server))
    try:
        if server:
            server.admit(made.user, made.password, seconds + CARD_SECONDS)
        async with _conversation(side.keys, made, settings, me) as talk:
            show(made)
            try:
                hello = await talk.hear("hello", seconds)
            except TimeoutError:
                cause = "Nobody used the invite in time, and it has expired."
                raise CommsError("TIMEOUT", cause, _AGAIN) from None
            stranger = talk.meet(hello)
            talk.peer = made.user if server else stranger.keys.id
            nonce = os.urandom(32)
            await talk.say("offer", keys=side.keys.public.raw, label=side.label, nonce=nonce)
            theirs = _nonce_in(await talk.hear("reveal"))
            if hashlib.sha256(theirs).digest() != hello.get("commitment"):
                raise ValueError("the nonce is not the one promised")
            words = check_words(side.keys.public.raw, stranger.keys.raw, nonce, theirs)
            await _agree(side, talk, stranger, words, "yes")
            granted = dataclasses.replace(settings, user="", password="")
            if server:
                login = stranger.keys.id, os.urandom(16).hex()
                granted = Settings([made.url], settings.certificate, True, *login)
                server.admit(*login, CARD_SECONDS)
            await side.add(stranger)
            await talk.say("welcome", settings=dataclasses.asdict(granted))
            await talk.hear("done")
            return stranger
    finally:
        if server:
            server.expel(made.user)


async def _whereabouts(settings: Settings) -> tuple[str, bytes]:
    """The address for an invite, and the fingerprint of the certificate that is shown there."""
    if settings.pinned:
        return settings.address, relay.fingerprint(settings.certificate)
    if not settings.certificate:
        return settings.address, b""
    shown = await asyncio.to_thread(relay.shown_certificate, settings.address)
    return settings.address, relay.fingerprint(shown)


async def join(side: Side, made: Invite, login: tuple[str, str], url: str | None) -> Stranger:
    """Pair with the inviter, and save this machine's settings for the relay.

    `url` is another way to the same relay, such as a tunnel.
    """
    if made.inviter == side.keys.id:
        cause = "This invite was made on this machine."
        fix = Hint("Run {} on the other machine.", Do("net join", "CODE"))
        raise CommsError("BAD_INVITE", cause, fix)
    known = relay.load(side.home)
    settings = await _way_in(made, known, login, url)
    name = made.user if made.has_login else side.keys.id
    async with _conversation(side.keys, made, settings, name) as talk:
        talk.peer, nonce = made.inviter, os.urandom(32)
        offer = await _greet(side, talk, hashlib.sha256(nonce).digest())
        stranger = talk.meet(offer)
        if stranger.keys.id != made.inviter:
            raise ValueError("another machine has answered")
        await talk.say("reveal", nonce=nonce)
        words = check_words(stranger.keys.raw, side.keys.public.raw, _nonce_in(offer), nonce)
        welcome = await _agree(side, talk, stranger, words, "welcome")
        if settings is not known:
            granted = relay.parse_settings(welcome.get("settings"))
            user, password = (granted.user, granted.password) if made.has_login else login
            urls = [url] if url else granted.urls
            fields = granted.certificate, granted.pinned, user, password, granted.replicas
            Settings(urls, *fields).save(side.home)
        await side.add(stranger)
        await talk.say("done")
        return stranger


async def _way_in(
    made: Invite, known: Settings | None, login: tuple[str, str], url: str | None
) -> Settings:
    """The settings to pair with: this machine's own, or else those that the invite gives."""
    if known and known.pinned:
        same_relay = relay.fingerprint(known.certificate) == made.fingerprint
    else:
        same_relay = not known or made.url in known.urls or url in known.urls
    if not same_relay:
        raise setup.on_another("BAD_INVITE")
    if known and not made.has_login:
        return known
    user, password = (made.user, made.password) if made.has_login else login
    settings = Settings([url or made.url], user=user, password=password)
    if made.fingerprint:
        settings.certificate = await asyncio.to_thread(relay.shown_certificate, settings.urls[0])
        settings.pinned = True
        if relay.fingerprint(settings.certificate) != made.fingerprint:
            cause = f"The server at {settings.urls[0]} is not the relay that the invite names."
            raise CommsError("BAD_INVITE", cause)
    return settings


async def _greet(side: Side, talk: "_Conversation", commitment: bytes) -> Frame:
    for _ in range(_HELLOS):
        await talk.say("hello", keys=side.keys.public.raw, label=side.label, commitment=commitment)
        with contextlib.suppress(TimeoutError):
            return await talk.hear("offer", 1)
    raise _spent()


def _spent() -> CommsError:
    return CommsError("BAD_INVITE", "The invite has been used, has expired, or was withdrawn.")


def _nonce_in(frame: Frame) -> bytes:
    nonce = frame.get("nonce")
    if not isinstance(nonce, bytes) or len(nonce) != 32:
        raise ValueError("malformed")
    return nonce


async def _agree(
    side: Side, talk: "_Conversation", stranger: Stranger, words: list[str], awaited: str
) -> Frame:
    """Both people say Yes, in either order. A No at the other end takes this card down."""
    theirs = asyncio.create_task(talk.hear(awaited, CARD_SECONDS))

    async def their_no() -> None:
        await asyncio.shield(theirs)
        await asyncio.Event().wait()

    async def our_answer() -> bool:
        return await side.confirm(stranger, words)

    try:
        if not await first_of(our_answer(), their_no()):
            raise CommsError("DECLINED", "You said No.", "The machines are not paired.")
        await talk.say("yes")
        if not theirs.done():
            side.say(f"Waiting for the person at {stranger.label}.")
        return await theirs
    finally:
        theirs.cancel()


class _Conversation:
    def __init__(self, keys: Keys, made: Invite) -> None:
        self.client: Client
        self.peer = ""  # the login that the other side listens as
        self.stranger: Stranger | None = None
        self._keys, self._topic = keys, made.topic
        self._cipher = ChaCha20Poly1305(made.key)
        self._purpose = b"comms pair " + made.topic.encode()
        self._heard: asyncio.Queue[Frame | None] = asyncio.Queue()

    def meet(self, frame: Frame) -> Stranger:
        self.stranger = stranger_in(frame)
        return self.stranger

    async def say(self, step: str, **fields: object) -> None:
        packed = msgpack.packb({"step": step, **fields})
        if self.stranger and step != "offer":
            sealed = self._keys.seal(self.stranger.keys, packed, self._purpose)
            packed = msgpack.packb({"sealed": sealed})
        nonce = os.urandom(12)
        message = nonce + self._cipher.encrypt(nonce, packed, None)
        await self.client.publish(f"comms.pair.{self.peer}.{self._topic}", message)
        await self.client.flush(_STEP_SECONDS)

    async def hear(self, step: str, seconds: float = _STEP_SECONDS) -> Frame:
        async with asyncio.timeout(seconds):
            while (frame := await self._heard.get()) is not None:
                with contextlib.suppress(Forged, KeyError, ValueError, TypeError):
                    if self.stranger:
                        opened = self._keys.open(self.stranger.keys, frame["sealed"], self._purpose)
                        frame = dict(msgpack.unpackb(opened))
                    if frame["step"] == step:
                        return frame
                    if frame["step"] == "no" and self.stranger:
                        cause = f"The person at {self.stranger.label} said No, or gave up."
                        raise CommsError("DECLINED", cause, "The machines are not paired.")
        raise ConnectionError

    async def on_message(self, message: Msg) -> None:
        with contextlib.suppress(InvalidTag, ValueError, TypeError):
            packed = self._cipher.decrypt(message.data[:12], message.data[12:], None)
            self._heard.put_nowait(dict(msgpack.unpackb(packed)))

    async def on_closed(self) -> None:
        self._heard.put_nowait(None)


@contextlib.asynccontextmanager
async def _conversation(
    keys: Keys, made: Invite, settings: Settings, name: str
) -> AsyncIterator[_Conversation]:
    talk = _Conversation(keys, made)
    async with contextlib.AsyncExitStack() as stack:
        try:
            connection = relay.connect(settings, name, talk.on_closed, tries=3)
            talk.client = await stack.enter_async_context(connection)
        except CommsError as error:
            if error.details.get("login") and made.inviter != keys.id:
                raise _refused_login(made) from None
            raise
        try:
            await talk.client.subscribe(f"comms.pair.{name}.{made.topic}", cb=talk.on_message)
            await talk.client.flush(_STEP_SECONDS)
            yield talk
        except BaseException as error:
            if talk.stranger:
                with contextlib.suppress(*relay.FAILURES):
                    await asyncio.wait_for(talk.say("no"), 1)
            if isinstance(error, TimeoutError):
                raise CommsError("TIMEOUT", "The other machine fell silent.", _AGAIN) from None
            if isinstance(error, relay.FAILURES):
                raise CommsError("NET_FAILED", "The relay closed the connection.", _AGAIN) from None
            if isinstance(error, ValueError):
                cause = "The other machine broke the rules of pairing. Was the invite intercepted?"
                raise CommsError("BAD_INVITE", cause, _AGAIN) from None
            raise


def _refused_login(made: Invite) -> CommsError:
    if made.has_login:
        return _spent()
    fix = "First join an invite made on the relay's own machine, or give --login FILE."
    return CommsError("BAD_INVITE", "This machine has no login for that relay.", fix)
