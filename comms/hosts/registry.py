"""The hosts that a profile can name."""

from comms.hosts.claude.worker import Claude
from comms.hosts.codex.worker import Codex
from comms.hosts.headless import Host
from comms.hosts.pi.worker import Pi

HOSTS: dict[str, type[Host]] = {"pi": Pi, "claude": Claude, "codex": Codex}
