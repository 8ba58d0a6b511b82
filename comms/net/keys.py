"""A machine's keys, and the envelopes that they seal.

A machine has an Ed25519 pair to sign with and an X25519 pair to be written to. An envelope is

    format (1 byte) | sender's ID (16) | recipient's ID (16) | signature (64)
    | sealed key (80) | nonce (12) | ciphertext

The body is encrypted with ChaCha20-Poly1305 under a random key, and that key is sealed to the
recipient with HPKE (RFC 9180). A run of envelopes to one machine carries the same sealed key, which
spares both ends the key exchange, and each still opens by itself.

The signature covers the rest of the envelope, and so both machines and the sequence numbers inside.
It is checked before anything is decrypted. The heading is also HPKE's `info` and the cipher's
associated data, so a machine cannot sign another's ciphertext as its own.
"""

import json
import os
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from comms.net import files
from comms.system.home import Home

MAIL = b"comms mail"  # what an envelope is for; one sealed for another purpose does not open
_FORMAT = b"\x01"
_SENDER, _HEADING, _SIGNATURE = slice(1, 17), slice(0, 33), slice(33, 97)
_SEALED_KEY, _NONCE = slice(97, 177), slice(177, 189)
_USES = 1_000  # of one key; random nonces would be safe for a million times as many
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


@dataclass
class _Run:
    sealed_key: bytes
    cipher: ChaCha20Poly1305
    uses: int = 0


class Keys:
    def __init__(self, secret: bytes) -> None:
        self._signing = Ed25519PrivateKey.from_private_bytes(secret[:32])
        self._sealing = X25519PrivateKey.from_private_bytes(secret[32:])
        halves = self._signing.public_key(), self._sealing.public_key()
        self.public = PublicKeys(b"".join(half.public_bytes_raw() for half in halves))
        self.id = self.public.id
        self._runs: dict[bytes, _Run] = {}  # the latest, by purpose, sender and recipient

    def seal(self, recipient: PublicKeys, body: bytes, purpose: bytes = MAIL) -> bytes:
        heading = _FORMAT + self.id.encode() + recipient.id.encode()
        context = purpose + heading
        run = self._runs.get(context)
        if run is None or run.uses >= _USES:
            key = ChaCha20Poly1305.generate_key()
            sealed_key = _SUITE.encrypt(key, recipient.sealing, info=context)
            run = self._runs[context] = _Run(sealed_key, ChaCha20Poly1305(key))
        run.uses += 1
        nonce = os.urandom(12)
        rest = run.sealed_key + nonce + run.cipher.encrypt(nonce, body, context)
        return heading + self._signing.sign(context + rest) + rest

    def open(self, sender: PublicKeys, envelope: bytes, purpose: bytes = MAIL) -> bytes:
        heading = _FORMAT + sender.id.encode() + self.id.encode()
        if envelope[_HEADING] != heading:
            raise Forged
        context, sealed_key = purpose + heading, envelope[_SEALED_KEY]
        try:
            sender.signing.verify(envelope[_SIGNATURE], context + envelope[_SIGNATURE.stop :])
            run = self._runs.get(context)
            if run is None or run.sealed_key != sealed_key:
                key = _SUITE.decrypt(sealed_key, self._sealing, info=context)
                run = self._runs[context] = _Run(sealed_key, ChaCha20Poly1305(key))
            return run.cipher.decrypt(envelope[_NONCE], envelope[_NONCE.stop :], context)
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
