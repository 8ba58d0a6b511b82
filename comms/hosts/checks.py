"""What `comms doctor` finds out about a host.

The host's own setup.py compares what is installed with what set-up would write. That shows only
that the files are right. So the adapter is also started, by the command line in those files, and
has to answer. It gets a home of its own, and is asked nothing that would start a broker.
The host itself is asked only for its version, so only the tested version gets a tick.
"""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import replace

from comms.hosts.description import Description
from comms.hosts.steps import Finding, setup_of, version_number
from comms.system import interpreter
from comms.system.home import Home

_PATIENCE = 60
_INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "comms doctor", "version": "1"},
    },
}
# No extension has this protocol, so the child answers with a refusal and joins nothing.
_START = {"op": "start", "id": 1, "size": [80, 24], "args": {"protocol": 0}}


def installed(host: Description) -> bool:
    return shutil.which(host.program) is not None


def examine(host: Description, home: Home) -> list[Finding]:
    if not installed(host):
        detail = f"not installed: no {host.program} on PATH"
        return [Finding(host.title, True, detail, tried=False)]
    setup = setup_of(host.name)
    standing, *faults = setup.check(home)
    unsupported = version_faults(host)
    if not standing.tried:  # comms is not in it, so no version is a failure
        return [standing, *(replace(each, ok=True, tried=False) for each in unsupported)]
    faults += unsupported
    if not standing.ok:
        return [standing, *faults]
    if complaint := _try_adapter(host):
        fix = f"Install comms again, then run comms setup {host.name} --apply."
        faults.append(Finding(host.title, False, f"its adapter does not start: {complaint}", fix))
    if faults:
        return [replace(standing, tried=False), *faults]
    detail = f"{standing.detail}, and comms' side answers"
    if version_number(host.name) not in (host.tested, host.earlier):
        return [Finding(host.title, True, f"{detail}; not tested with this version", tried=False)]
    return [Finding(host.title, True, detail)]


def version_faults(host: Description) -> list[Finding]:
    """What speaks against the installed version."""
    version = version_number(host.name)
    if version and not host.knows(version):
        detail = f"{version} is a major version that comms does not know, and may not work in"
        fix = f"Upgrade comms, or install {host.title} {host.tested}."
        return [Finding(host.title, False, detail, fix)]
    if version and not host.supports(version):
        oldest = host.minimum_for(version)
        detail = f"{version} is older than {oldest}, the oldest that comms is known to work in"
        return [Finding(host.title, False, detail, f"Upgrade {host.title}.")]
    return []


def _try_adapter(host: Description) -> str:
    if host.adapter == "extension":
        return _complaint(host, ["pi"], json.dumps(_START))
    return _complaint(host, ["mcp", "--host", host.name], json.dumps(_INITIALIZE))


def _complaint(host: Description, arguments: list[str], request: str) -> str:
    """Why this comms command does not answer the request. Empty if it does."""
    # In an agent's own shell, the adapter would take that for its session, and join.
    environment = {key: value for key, value in os.environ.items() if key != host.shell_variable}
    with tempfile.TemporaryDirectory() as scratch:
        try:
            done = subprocess.run(
                interpreter.command("comms.ui", *arguments),
                env=environment | {"COMMS_HOME": scratch},
                input=f"{request}\n",
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_PATIENCE,
            )
        except subprocess.TimeoutExpired:
            return f"no answer in {_PATIENCE} s"
    if done.returncode == 0 and done.stdout.startswith("{"):
        return ""
    return (done.stderr or done.stdout).strip().rpartition("\n")[2] or "it says nothing"
