"""The fence: the system keeps a command, and all that it starts, from changing some paths.

Like consent, it guards against mistakes. A command that cannot be fenced does not run.

May import: comms.protocol.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from comms.protocol.errors import CommsError

Kind = Literal["mounts", "landlock", "seatbelt"]

# The better kind comes first. `linux.py` says what each of its two cannot do.
_KINDS: dict[str, tuple[Kind, ...]] = {"linux": ("mounts", "landlock"), "darwin": ("seatbelt",)}
_LINUX = os.path.join(os.path.dirname(__file__), "linux.py")
_PROBE_SECONDS = 60.0
_TRY_BOTH = 'echo > "$1/file"; echo > "$2/file"'


@dataclass(frozen=True)
class Fence:
    """Everything stays as writable as it was, except for what is `read_only`.

    The `writable` folders lie inside those paths, and are left out of them whole.
    A path that does not exist is passed over.
    """

    read_only: Sequence[str]
    writable: Sequence[str] = ()

    def wrap(self, argv: Sequence[str]) -> list[str]:
        """The command line that runs `argv` inside, in the same process and folder."""
        found = probe()
        if found.kind is None:
            fix = "Allow user namespaces or Landlock, or set confine = false in the profile."
            raise CommsError("NOT_ALLOWED", f"No fence works here: {found.reason}", fix)
        return self.wrap_in(found.kind, argv)

    def wrap_in(self, kind: Kind, argv: Sequence[str]) -> list[str]:
        read_only = _real(self.read_only)
        writable = _real(self.writable)
        if kind == "seatbelt":
            return [*_seatbelt(read_only, writable), *argv]
        # -I and -S keep the project's Python settings and modules out, and make it start quickly.
        return [sys.executable, "-I", "-S", _LINUX, kind, json.dumps([read_only, writable]), *argv]


class Probe(NamedTuple):
    kind: Kind | None  # the best that works here
    reason: str  # why no better one does


@functools.cache
def probe() -> Probe:
    """Tries each kind for real, since a kernel can offer what its security policy then refuses."""
    faults: list[str] = []
    for kind in _KINDS.get(sys.platform, ()):
        fault = fault_of(kind)
        if fault is None:
            return Probe(kind, " ".join(faults))
        faults.append(f"{kind}: {fault.rstrip('.')}.")
    return Probe(None, " ".join(faults) or f"comms has none for {sys.platform}.")


def fault_of(kind: Kind) -> str | None:
    """None if a fence of that kind stops one write and lets another through."""
    try:
        with tempfile.TemporaryDirectory(prefix="comms-fence-") as closed:
            opened = os.path.join(closed, "open")
            os.mkdir(opened)
            attempt = ["/bin/sh", "-c", _TRY_BOTH, "sh", closed, opened]
            done = subprocess.run(
                Fence([closed], [opened]).wrap_in(kind, attempt),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                cwd="/",
                env={"TMPDIR": opened},
                timeout=_PROBE_SECONDS,
            )
            if os.path.exists(f"{closed}/file"):
                return "it let a write through"
            if not os.path.exists(f"{opened}/file"):
                return done.stderr.strip().rpartition("\n")[2] or "it refused every write"
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return None


def _real(paths: Sequence[str]) -> list[str]:
    """Every kind judges a file by where it really is. Sorted, a folder precedes its contents."""
    return sorted({os.path.realpath(path) for path in paths if os.path.exists(path)})


def _seatbelt(read_only: list[str], writable: list[str]) -> list[str]:
    """The paths are parameters, so that no character in one can change the profile."""
    closed = {f"CLOSED_{number}": path for number, path in enumerate(read_only)}
    opened = {f"OPEN_{number}": path for number, path in enumerate(writable)}
    exceptions = "".join(f' (require-not (subpath (param "{name}")))' for name in opened)
    rules = [
        f'(deny file-write* (require-all (subpath (param "{name}")){exceptions}))'
        for name in closed
    ]
    profile = "\n".join(["(version 1)", "(allow default)", *rules])
    parameters = [f"-D{name}={path}" for name, path in (closed | opened).items()]
    return ["/usr/bin/sandbox-exec", "-p", profile, *parameters, "--"]
