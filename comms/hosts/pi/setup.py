"""Put comms into Pi: a small local package in Pi's own folder, registered by `pi install`."""

import json
import os
import shutil
from pathlib import Path

from comms.hosts.pi import HOST
from comms.hosts.steps import (
    Finding,
    SetupStep,
    program,
    run_host,
    shipped,
    skills,
    standing,
    writing,
)
from comms.protocol.errors import CommsError
from comms.system import interpreter
from comms.system.home import Home

_COMMAND = 'const COMMAND = ["python3", "-P", "-m", "comms.ui", "pi"];'


def extension() -> str:
    """pi.ts, pointed at this installation of comms."""
    command = json.dumps(interpreter.command("comms.ui", "pi"))
    return shipped("pi/pi.ts").replace(_COMMAND, f"const COMMAND = {command};", 1)


def plan(home: Home, remove: bool) -> list[SetupStep]:
    package, registered = _package(), _registered()
    steps = []
    if remove:
        if registered:
            steps.append(_pi("remove", f'Take {package} out of its "packages".'))
        if any(path.exists() for path in _files()):
            steps.append(SetupStep(f"Delete {package}", lambda: shutil.rmtree(package)))
        return steps
    program(HOST)
    steps = writing(_files())
    if not registered:
        steps.append(_pi("install", f'Add {json.dumps(str(package))} to its list "packages".'))
    return steps


def check(home: Home) -> list[Finding]:
    return [standing(HOST, _registered(), plan(home, remove=False))]


def _settings() -> Path:
    return _package().parent / "settings.json"


def _package() -> Path:
    folder = os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    return Path(os.path.abspath(os.path.expanduser(folder))) / "comms"


def _files() -> dict[Path, str]:
    files = {"extensions/comms.ts": extension(), **skills()}
    return {_package() / name: text for name, text in files.items()}


def _pi(verb: str, by_hand: str) -> SetupStep:
    def do() -> None:
        run_host(HOST, verb, str(_package()))
        # Pi reports success even when it could not save its settings.
        if _registered() != (verb == "install"):
            raise CommsError("SETUP_FAILED", f"pi {verb} did not change {_settings()}.", by_hand)

    return SetupStep(f"Run pi {verb} {_package()}", do, _settings(), by_hand)


def _registered() -> bool:
    """Whether Pi's settings list the package. Only Pi ever writes them."""
    path = _settings()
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
