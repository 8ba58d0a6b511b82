"""The hosts that comms supports. Each name is a folder beside this file."""

from __future__ import annotations

import sys

from comms.hosts.description import Description
from comms.protocol.errors import CommsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.hosts.headless import Driver

NAMES = (
    "pi",
    "claude",
    "codex",
    "opencode",
    "copilot",
    "qwen",
    "gemini",
)


def host(name: str) -> Description:
    """One host's description. No other host's folder is imported."""
    if name not in NAMES:
        fix = f"Choose one of {', '.join(NAMES)}."
        raise CommsError("USAGE", f"comms knows no host {name!r}.", fix)
    __import__(f"comms.hosts.{name}")
    found: Description = sys.modules[f"comms.hosts.{name}"].HOST
    return found


def hosts() -> list[Description]:
    return [host(name) for name in NAMES]


def drivers() -> dict[str, type[Driver]]:
    """How each host is run as a worker, by its name. Those that cannot be are left out."""
    found = {}
    for each in hosts():
        if not each.no_worker:
            found[each.name] = getattr(each.part("worker"), each.driver)
    return found
