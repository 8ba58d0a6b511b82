"""What `comms doctor` looks at. It changes nothing in the home, and calls no model."""

import contextlib
import fcntl
import importlib
import os
import platform
import shlex
import sqlite3
import stat
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from comms import __version__
from comms.client import launch
from comms.client.blocking import Client
from comms.hosts import registry
from comms.hosts.checks import examine as examine_host
from comms.hosts.steps import Finding
from comms.plans import profiles
from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import GetStatus
from comms.system.config import ConfigFile
from comms.system.home import CONFIG, LOCK, SOCKET, STORE, Home

from ..render.text import Line, count, flow, folder
from . import doctor_net, doctor_trials


def examine(home: Home) -> Iterator[Finding]:
    version = f"{__version__}, protocol {wire.PROTOCOL}, Python {platform.python_version()}"
    yield Finding("comms", True, version)
    checks: dict[str, Callable[[Home], list[Finding]]] = {
        "Home": _home,
        "Disk": doctor_trials.disk,
        "Permissions": _permissions,
        "Config": _config,
        "Trial": doctor_trials.round_trip,
        "Broker": _broker,
        "Store": _store,
        **{host.title: partial(examine_host, host) for host in registry.hosts()},
        "Fence": doctor_trials.fence_holds,
        "Profiles": _profiles,
        "Network": doctor_net.network,
    }
    for subject, check in checks.items():
        try:
            yield from check(home)
        except CommsError as error:
            yield _failed(subject, error)
        except OSError as error:
            yield _failed(subject, home.unusable(error))


def lines(finding: Finding, width: int) -> list[Line]:
    mark = ("ok", "✓ ") if finding.ok else ("bad", "✗ ")
    if finding.ok and not finding.tried:
        mark = ("warn", "? ")
    drawn = flow([("", finding.detail)], width, [mark, ("bold", f"{finding.subject:<12} ")])
    if finding.next_action:
        drawn += flow([("dim", finding.next_action)], width, [("dim", f"{'→':>14} ")])
    return drawn


def _failed(subject: str, error: CommsError) -> Finding:
    return Finding(subject, False, error.message, error.next_action)


def _home(home: Home) -> list[Finding]:
    path = Path(home.path)
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if not nearest.is_dir():
        raise CommsError("HOME_UNUSABLE", f"{nearest} is not a folder.")
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        raise CommsError("HOME_UNUSABLE", f"You cannot write to {nearest}.")
    note = "" if nearest == path else " (the first command creates it)"
    return [Finding("Home", True, folder(home.path) + note)]


def _permissions(home: Home) -> list[Finding]:
    if not os.path.isdir(home.path):
        return []
    found = []
    for path in filter(os.path.exists, (home.path, home / STORE, home / SOCKET)):
        facts, quoted = os.stat(path), shlex.quote(path)
        if facts.st_uid != os.geteuid():
            fix = "Set COMMS_HOME to a folder of your own."
            found.append(Finding("Permissions", False, f"{path} belongs to another user", fix))
        elif facts.st_mode & 0o077:
            detail = f"{path} is open to others (mode {stat.S_IMODE(facts.st_mode):o})"
            found.append(Finding("Permissions", False, detail, f"Run chmod go= {quoted}"))
    return found or [Finding("Permissions", True, "only you have access")]


def _config(home: Home) -> list[Finding]:
    if not os.path.exists(home / CONFIG):
        return [Finding("Config", True, "none, so the defaults apply")]
    ConfigFile(home).strict()
    return [Finding("Config", True, folder(home / CONFIG))]


def _broker(home: Home) -> list[Finding]:
    if not os.path.isdir(home.path) or not (probe := launch.dial(home)):
        if _locked(home):
            fix = "If it is starting, try again. Otherwise end it: a new one starts by itself."
            raise CommsError("BROKER_UNREACHABLE", "It holds the lock but does not listen.", fix)
        return [Finding("Broker", True, "not running; the first command starts it", tried=False)]
    probe.close()
    # With the true revision, an older broker would make way, and that is a change.
    with contextlib.closing(Client({"revision": 1}, home, start=False)) as client:
        broker = client.request(GetStatus()).broker
    detail = f"{broker.version}, pid {broker.pid}"
    if broker.version != __version__:
        fix = "Run comms broker stop: nothing is lost, and a current one starts."
        return [Finding("Broker", False, f"{detail}, but this comms is {__version__}", fix)]
    return [Finding("Broker", True, detail)]


def _locked(home: Home) -> bool:
    try:
        with open(home / LOCK, "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except BlockingIOError:
        return True
    return False


def _store(home: Home) -> list[Finding]:
    if not os.path.exists(path := Path(home / STORE)):
        return [Finding("Store", True, "none yet")]
    if not os.access(path, os.R_OK | os.W_OK):
        raise CommsError("STORE_FAILED", f"You cannot read and write {path}.")
    # Even a read-only connection would create or repair the files beside it.
    how = "mode=ro&readonly_shm=1" if os.path.exists(f"{path}-shm") else "immutable=1"
    newest = len(importlib.import_module("comms.broker.store.schema").MIGRATIONS)
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?{how}", uri=True)) as store:
            (version,) = store.execute("PRAGMA user_version").fetchone()
            if version > newest:
                cause = f"{path} has format {version}; this comms knows up to {newest}."
                raise CommsError("STORE_TOO_NEW", cause)
            (verdict,) = store.execute("PRAGMA quick_check(1)").fetchone()
            if not version and store.execute("SELECT 1 FROM sqlite_master").fetchone():
                verdict = "it is not a comms store"
            query = "SELECT count(*) FROM messages" if version else "SELECT 0"
            (messages,) = store.execute(query).fetchone()
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict != "ok":
        raise CommsError("STORE_DAMAGED", f"{path} is damaged: {verdict}.")
    return [Finding("Store", True, f"format {version}, {count(messages, 'message')}")]


def _profiles(home: Home) -> list[Finding]:
    found = profiles.problems(home)
    findings = []
    if sound := [name for name, error in found if not error]:
        findings.append(Finding("Profiles", True, f"valid, and not run: {', '.join(sound)}"))
    for name, error in found:
        if error:
            findings.append(
                Finding("Profiles", False, f"{name}: {error.message}", error.next_action)
            )
    return findings
