"""A machine's keys, and the envelopes that they seal.

A machine has an Ed25519 pair to sign with and an X25519 pair to be written to. An envelope is

    format (1 byte) | sender's ID (16) | recipient's ID (16) | signature (64) | ciphertext

The ciphertext is HPKE (RFC 9180) to the recipient. The signature covers the rest of the envelope,
and so both machines and the sequence numbers inside. It is checked before anything is decrypted.
The heading is also HPKE's `info`, so a machine cannot sign another's ciphertext as its own.
"""

import json
import os

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from comms.net import files
from comms.system.home import Home

MAIL = b"comms mail"  # what an envelope is for; one sealed for another purpose does not open
_FORMAT = b"\x01"
_SENDER, _HEADING, _SIGNATURE = slice(1, 17), slice(0, 33), slice(33, 97)
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)


class Forged(Exception):
    """Not an envelope from that machine to this one, or not as it was sent."""


class PublicKeys:
    def __init__(self, raw: bytes) -> None:
        """Raises ValueError unless these are 64 bytes that can be sealed to."""
        self.raw = raw
        self.id = files.machine_id(raw)
        self.signing = Ed25519PublicKey.from_public_bytes(raw[:32])
        self.sealing = X25519PublicKey.from_public_bytes(raw[32:])
        X25519PrivateKey.generate().exchange(self.sealing)  # fails for a point of low order


class Keys:
    def __init__(self, secret: bytes) -> None:
        self._signing = Ed25519PrivateKey.from_private_bytes(secret[:32])
        self._sealing = X25519PrivateKey.from_private_bytes(secret[32:])
        halves = self._signing.public_key(), self._sealing.public_key()
        self.public = PublicKeys(b"".join(half.public_bytes_raw() for half in halves))
        self.id = self.public.id

    def seal(self, recipient: PublicKeys, body: bytes, purpose: bytes = MAIL) -> bytes:
        heading = _FORMAT + self.id.encode() + recipient.id.encode()
        ciphertext = _SUITE.encrypt(body, recipient.sealing, info=purpose + heading)
        return heading + self._signing.sign(purpose + heading + ciphertext) + ciphertext

    def open(self, sender: PublicKeys, envelope: bytes, purpose: bytes = MAIL) -> bytes:
        heading = _FORMAT + sender.id.encode() + self.id.encode()
        if envelope[_HEADING] != heading:
            raise Forged
        ciphertext = envelope[_SIGNATURE.stop :]
        try:
            sender.signing.verify(envelope[_SIGNATURE], purpose + heading + ciphertext)
            return _SUITE.decrypt(ciphertext, self._sealing, info=purpose + heading)
        except (InvalidSignature, InvalidTag, ValueError):
            raise Forged from None


def claimed_sender(envelope: bytes) -> str:
    """Whose keys to open it with. Until it has opened, this is only a claim."""
    return envelope[_SENDER].decode("ascii", errors="replace")


def load(home: Home) -> Keys:
    """This machine's keys, made at their first use."""
    path = home / files.KEY
    if not os.path.exists(path):
        secret = os.urandom(64)
        made = {"secret": secret.hex(), "public": Keys(secret).public.raw.hex()}
        # Of two commands that get here at once, the first to finish decides.
        files.write(path, json.dumps(made), replace=False)
    saved = files.read(path) or {}
    try:
        keys = Keys(bytes.fromhex(saved["secret"]))
    except (KeyError, TypeError, ValueError):
        raise files.damaged(path) from None
    if keys.id != files.own_id(home):
        raise files.damaged(path)
    if os.stat(path).st_mode & 0o077:
        os.chmod(path, 0o600)
    return keys
