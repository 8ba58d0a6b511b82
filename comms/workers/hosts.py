"""The hosts that a profile can name."""

from comms.workers.host import Host
from comms.workers.host_claude import Claude
from comms.workers.host_codex import Codex
from comms.workers.host_pi import Pi

HOSTS: dict[str, type[Host]] = {"pi": Pi, "claude": Claude, "codex": Codex}
