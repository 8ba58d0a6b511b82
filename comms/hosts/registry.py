"""The hosts that comms supports. Each name is a folder beside this file."""

from __future__ import annotations

import sys

from comms.hosts.description import Description
from comms.protocol.errors import CommsError

NAMES = (
    "pi",
    "claude",
    "codex",
)

# The plugins of the first release run `comms hook` without --host, with this host's input.
UNNAMED_HOOKS = "claude"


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


TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.hosts.headless import Host

    HOSTS: dict[str, type[Host]]
else:

    def __getattr__(name):
        """HOSTS, the workers' drivers by name. They are too heavy to import with this file."""
        if name != "HOSTS":
            raise AttributeError(name)
        able = [each for each in hosts() if not each.no_worker]
        return {each.name: _driver(each) for each in able}

    def _driver(each):
        module = each.part("worker")
        return getattr(module, "DRIVER", None) or getattr(module, each.name.title())
