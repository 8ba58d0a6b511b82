"""A relay's address, as people type it."""

import ipaddress
import re
from typing import NamedTuple

from comms.protocol.errors import CommsError

PORT = 4222  # NATS's own
# For a relay that comms runs. Debian's package starts a server of its own on the usual one.
OWN_PORT = 4333
_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]{2,45})\]|([A-Za-z0-9_.-]{1,253}))(?::([0-9]{1,5}))?")


class Address(NamedTuple):
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse(text: str, port: int = PORT) -> Address:
    """From HOST:PORT, HOST or [IPV6]:PORT."""
    match = _ADDRESS.fullmatch(text.strip())
    if match:
        address = Address(match[1] or match[2], int(match[3] or port))
        labels_fit = all(0 < len(label) < 64 for label in address.host.rstrip(".").split("."))
        if labels_fit and 0 < address.port < 65536:
            return address
    cause = f"{text[:100]!r} is not an address."
    raise CommsError("BAD_INPUT", cause, f"Write HOST:PORT, such as box.example.com:{OWN_PORT}.")


def url(text: str, scheme: str = "nats") -> str:
    """The whole form, nats://HOST:PORT or tls://HOST:PORT."""
    given, separator, rest = text.strip().rpartition("://")
    if "@" in rest:
        cause = "A password in an address would show in the list of processes."
        raise CommsError("BAD_INPUT", cause, "Put USER:PASSWORD in a file, and give --login FILE.")
    if separator and given not in ("nats", "tls"):
        cause = f"A relay's address starts with nats:// or tls://, not {given[:20]!r}."
        raise CommsError("BAD_INPUT", cause)
    return f"{given or scheme}://{parse(rest.removesuffix('/'))}"


def of_url(whole: str) -> Address:
    return parse(whole.partition("://")[2])
