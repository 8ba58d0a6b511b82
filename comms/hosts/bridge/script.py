"""bridge.mjs, as set-up installs it."""

import json

from comms.hosts import plugin, steps
from comms.hosts.description import Description


def script(host: Description) -> str:
    """It names this installation of comms, since a host's PATH may lack it."""
    line = f"const SERVER = {json.dumps(plugin.server_line(host))};"
    return steps.shipped("bridge/bridge.mjs").replace("const SERVER = [];", line, 1)
