"""Put comms into Pi: a small local package in Pi's own folder, registered by `pi install`."""

import functools
import json
import os
import shutil
import sys
from importlib import resources
from pathlib import Path

from comms.hosts.pi import HOST
from comms.hosts.steps import Finding, Step, program, run_host, version_of
from comms.protocol.errors import CommsError
from comms.system.home import Home

_APPLY = "Run comms setup pi --apply."


def extension() -> str:
    """pi.ts, pointed at this installation of comms."""
    source = _shipped("pi/pi.ts")
    return source.replace('PYTHON = "python3"', f"PYTHON = {json.dumps(sys.executable)}", 1)


def plan(home: Home, remove: bool) -> list[Step]:
    package, registered = _package(), _registered()
    if remove:
        steps = [_pi("remove")] * registered
        delete = Step(f"Delete {package}", lambda: shutil.rmtree(package))
        return steps + [delete] * any(path.exists() for path in _files())
    program(HOST)
    steps = [
        Step(f"Write {path}", functools.partial(_write, path, text))
        for path, text in _stale().items()
    ]
    return steps + [_pi("install")] * (not registered)


def check(home: Home) -> list[Finding]:
    try:
        version = version_of(HOST)
        registered, stale = _registered(), _stale()
    except CommsError as error:
        return [Finding(HOST.title, False, error.message, error.next_action)]
    if not registered:
        return [Finding(HOST.title, True, f"{version}, not set up: comms setup pi --apply")]
    if stale:
        detail = f"{version}; {next(iter(stale))} is missing, or belongs to another comms"
        return [Finding(HOST.title, False, detail, _APPLY)]
    return [Finding(HOST.title, True, f"{version}, set up in {_package()}")]


def _package() -> Path:
    folder = os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    return Path(os.path.abspath(os.path.expanduser(folder))) / "comms"


def _shipped(name: str) -> str:
    return resources.files("comms.hosts").joinpath(name).read_text(encoding="utf-8")


def _files() -> dict[Path, str]:
    return {
        _package() / "extensions" / "comms.ts": extension(),
        _package() / "skills" / "comms" / "SKILL.md": _shipped("SKILL.md"),
    }


def _stale() -> dict[Path, str]:
    return {
        path: text
        for path, text in _files().items()
        if not (os.access(path, os.R_OK) and path.read_bytes() == text.encode())
    }


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def _pi(verb: str) -> Step:
    package = str(_package())
    return Step(f"Run pi {verb} {package}", lambda: run_host(HOST, verb, package))


def _registered() -> bool:
    """Whether Pi's settings list the package. Only Pi ever writes them."""
    path = _package().parent / "settings.json"
    try:
        entries = json.loads(path.read_text(encoding="utf-8-sig").strip() or "{}").get("packages")
        sources = [each if isinstance(each, str) else each["source"] for each in entries or ()]
        places = [(path.parent / os.path.expanduser(source)).resolve() for source in sources]
    except FileNotFoundError:
        return False
    except (OSError, ValueError, AttributeError, KeyError, TypeError) as error:
        cause = f"Cannot read Pi's settings in {path}: {error}."
        raise CommsError("SETUP_FAILED", cause) from None
    return _package().resolve() in places
