"""An invite: the code that one person hands another, so that their machines can find each other.

It says where the relay is, which certificate to expect there and which machine invites, and holds
a secret. All else comes from the secret, by derivations that do not give it away: the relay learns
the topic and the password, but not the key to what is said under that topic. An invite carries no
time, since clocks differ: it is good while `comms net invite` waits, and for one machine.
"""

import base64
import os
import re
import zlib
from typing import NamedTuple

import msgpack
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from comms.net import addresses
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint

PREFIX = "comms1_"
_LONGEST = 1_000


class Invite(NamedTuple):
    url: str
    fingerprint: bytes  # of the relay's certificate; empty if the system's authorities vouch for it
    inviter: str
    secret: bytes
    has_login: bool  # the inviter runs the relay, and has made a login for this invite

    @classmethod
    def new(cls, url: str, fingerprint: bytes, inviter: str, has_login: bool) -> "Invite":
        return cls(url, fingerprint, inviter, os.urandom(16), has_login)

    @property
    def topic(self) -> str:
        return self._derive(b"topic")[:8].hex()

    @property
    def user(self) -> str:
        return f"invite-{self.topic}"

    @property
    def password(self) -> str:
        return self._derive(b"password")[:16].hex()

    @property
    def key(self) -> bytes:
        return self._derive(b"key")

    def code(self) -> str:
        packed = msgpack.packb(self)
        checked = packed + zlib.crc32(packed).to_bytes(4)
        return PREFIX + base64.urlsafe_b64encode(checked).decode().rstrip("=")

    def _derive(self, purpose: bytes) -> bytes:
        return HKDF(hashes.SHA256(), 32, None, b"comms invite " + purpose).derive(self.secret)


def parse(code: str) -> Invite:
    """Read a code as people pass it on: wrapped over lines, quoted, or with its command."""
    _, found, rest = "".join(code.split()).partition(PREFIX)
    if not found:
        cause = f"That is not an invite: one starts with {PREFIX}."
        fix = Hint("Run {} on the other machine.", Do("net invite"))
        raise CommsError("BAD_INVITE", cause, fix)
    letters = re.sub(r"[^A-Za-z0-9_-]", "", rest[:_LONGEST])
    try:
        return _decode(base64.urlsafe_b64decode(letters + "=="))
    except (ValueError, TypeError, CommsError):
        cause = "The invite is cut short or mistyped."
        raise CommsError("BAD_INVITE", cause, "Copy the whole code again.") from None


def _decode(checked: bytes) -> Invite:
    packed = checked[:-4]
    if zlib.crc32(packed).to_bytes(4) != checked[-4:]:
        raise ValueError
    invite = Invite(*msgpack.unpackb(packed))
    if [type(field) for field in invite] != [str, bytes, str, bytes, bool]:
        raise ValueError
    sizes_fit = len(invite.secret) == 16 and len(invite.fingerprint) in (0, 16)
    if not sizes_fit or not re.fullmatch("[a-z2-7]{16}", invite.inviter):
        raise ValueError
    return invite._replace(url=addresses.url(invite.url))
