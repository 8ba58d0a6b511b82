"""Restoring a backup into a home.

    1. `staged` unpacks and checks it inside the home, where a rename is all that is left to do.
    2. `foresee` says what would change, for the card.
    3. `install` stops the broker and holds its lock, so that no connected client starts another.
       It makes the new store, moves what that replaces into `replaced/TIME/`, and moves it in.
    4. A broker starts. If it refuses that store, everything moves back.

Nothing of the home's is ever deleted.
"""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import filelock
import msgpack

from comms.client.blocking import Client
from comms.client.stop import stop_broker
from comms.net import files as net_files
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.connection import Ping
from comms.protocol.operations.errands import ListBusy
from comms.system import config, durable, interpreter
from comms.system.home import (
    CONFIG,
    LOCK,
    REPLACED,
    RESTORING,
    SPAWN_LOCK,
    STORE,
    UNFINISHED,
    Home,
)

from . import archive, moves
from .archive import NET, WORKERS
from .merged import StoreMerge
from .moves import Move

_RESTORE_LOCK = "restore.lock"
_JOURNALS = (f"{STORE}-wal", f"{STORE}-shm", f"{STORE}-journal")
_ATTEMPTS = 10


class Staged(NamedTuple):
    folder: Path  # the backup's files
    contents: archive.Contents


class Outlook(NamedTuple):
    merged: StoreMerge
    settings: list[str]  # those in which the backup's config.toml differs
    settings_return: bool  # or else the present ones stay
    store_opens: bool  # no broker has refused the present one as damaged


@contextlib.contextmanager
def staged(home: Home, source: Path) -> Iterator[Staged]:
    """`source` is a backup, or a folder that an earlier restore filled with what it replaced."""
    with _scratch(home) as scratch:
        if source.is_dir():
            if not (source / STORE).is_file():
                raise CommsError("BAD_INPUT", f"{source} is a folder, and holds no comms store.")
            archive.write(Home(source), scratch / "backup")
            source = scratch / "backup"
        folder = scratch / "files"
        folder.mkdir()
        yield Staged(folder, archive.unpack(source, folder))


@contextlib.contextmanager
def _scratch(home: Home) -> Iterator[Path]:
    """An empty folder in the home, once whatever a killed restore had moved is back in place."""
    scratch = Path(home / RESTORING)
    try:
        home.prepare()
        with filelock.FileLock(home / _RESTORE_LOCK, timeout=0, mode=0o600):
            if os.path.exists(home / UNFINISHED):
                with _no_broker(home):
                    moves.take_back(home)
            shutil.rmtree(scratch, ignore_errors=True)
            durable.make_folder(scratch)
            try:
                yield scratch
            finally:
                if not os.path.exists(home / UNFINISHED):
                    shutil.rmtree(scratch, ignore_errors=True)
    except filelock.Timeout:
        cause = "Another restore of this home is going on."
        raise CommsError("BROKER_BUSY", cause, "Answer its card, or let it finish.") from None
    except OSError as error:
        raise home.unusable(error) from None


def foresee(home: Home, backup: Staged) -> Outlook:
    store_opens = _check_idle(home)
    merged, _ = _merge(home, backup, store_opens)
    returning = _replaces_config(Path(home.path), backup.folder)
    return Outlook(merged, _differing_settings(home, backup), returning, store_opens)


def install(home: Home, backup: Staged, shown: Outlook) -> Path:
    """Returns the folder that keeps what was replaced."""
    _check_idle(home)  # the card may have been up for long
    with _no_broker(home):
        merged, store = _merge(home, backup, shown.store_opens)
        if merged.store_stays != shown.merged.store_stays:
            cause = "The store changed while the card was up. Nothing was restored."
            raise CommsError("CARD_VOID", cause, "Run the restore again.")
        store.replace(backup.folder / STORE)
        _sync_all(backup.folder)
        kept = _place_for_replaced(home)
        renames = _renames(Path(home.path), backup.folder, kept, merged.store_stays)
        moves.make(home, renames)
    try:
        with contextlib.closing(Client({}, home)) as client:
            client.request(Ping())
    except CommsError as error:
        with _no_broker(home):
            journals = _those_there(Path(home.path), store.parent, _JOURNALS)
            moves.make(home, journals + moves.reversal(renames))
        kept.rmdir()
        raise _refusal(error) from None
    return kept


def _check_idle(home: Home) -> bool:
    """A running worker would lose its record and its files. Returns False for a damaged store."""
    try:
        with contextlib.closing(Client({}, home)) as client:
            busy = client.request(ListBusy()).names
    except CommsError as error:
        if error.code.startswith(("STORE_", "START_")):  # a broken home is what a restore is for
            return error.code != "STORE_DAMAGED"
        raise
    if busy:
        cause = f"Work is still under way: {', '.join(busy[:10])}. Nothing changed."
        end = Do("task cancel" if busy[0].startswith("t-") else "stop", busy[0])
        fix = Hint("Wait for it, or end each, as with {}.", end)
        raise CommsError("WORKER_STATE", cause, fix)
    return True


def _merge(home: Home, backup: Staged, store_opens: bool) -> tuple[StoreMerge, Path]:
    """Make the store to install, from copies of the two. Only the broker knows their tables."""
    work = Path(home / RESTORING, "stores")
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    theirs = work / "backup.db"
    ours = work / "present.db"
    shutil.copy(backup.folder / STORE, theirs)
    ours.touch(0o600)
    try:
        archive.copy_store(Path(home / STORE), ours)
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_BUSY")):
            cause = f"Cannot copy the present store: {error}. Nothing changed."
            raise CommsError("STORE_FAILED", cause) from None
    whole = "yes" if store_opens else "no"
    command = interpreter.command("comms.broker.restoring", str(theirs), str(ours), whole)
    verdict = msgpack.unpackb(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    if "error" in verdict:
        raise _refusal(CommsError.load(verdict["error"]))
    merged = StoreMerge.load(verdict)
    return merged, ours if merged.store_stays else theirs


def _refusal(error: CommsError) -> CommsError:
    cause = f"The broker cannot use the backup, so nothing changed: {error.message}"
    if error.code == "STORE_DAMAGED":
        return CommsError(error.code, cause, "Use another backup.")
    return CommsError(error.code, cause, error.hint)


def _differing_settings(home: Home, backup: Staged) -> list[str]:
    present = _settings(Path(home / CONFIG))
    incoming = _settings(backup.folder / CONFIG)
    return [name for name in sorted(present | incoming) if present.get(name) != incoming.get(name)]


def _replaces_config(root: Path, incoming: Path) -> bool:
    """Settings are decisions too, so the present ones stay unless they are missing or damaged."""
    try:
        config.read(str(root / CONFIG))
    except CommsError:
        return (incoming / CONFIG).exists()
    return False


def _settings(path: Path) -> dict[str, object]:
    try:
        return config.read(str(path))
    except CommsError:
        return {}


def _sync_all(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder, folder.parent):
        durable.sync(path)


def _place_for_replaced(home: Home) -> Path:
    durable.make_folder(home / REPLACED)
    kept = tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M%S-"), dir=home / REPLACED)
    durable.sync(home / REPLACED)
    return Path(kept)


def _renames(root: Path, incoming: Path, kept: Path, store_stays: bool) -> list[Move]:
    """A store that stays keeps the files that go with it, and gets those that it has lost."""
    replaced = [*_JOURNALS, STORE]
    if _replaces_config(root, incoming):
        replaced.append(CONFIG)
    if not (store_stays and _keys_are_whole(root)) and (incoming / NET).exists():
        replaced.append(NET)
    renames: list[Move] = []
    if store_stays and (root / WORKERS).is_dir():
        for folder in incoming.glob(f"{WORKERS}/*"):
            if not os.path.lexists(root / WORKERS / folder.name):
                renames.append((folder, root / WORKERS / folder.name))
    else:
        replaced.append(WORKERS)
    renames += _those_there(root, kept, replaced)
    renames += _those_there(incoming, root, replaced)
    if NET in replaced:
        for path in archive.live_paths(root):
            name = path.relative_to(root)
            if (incoming / name).parent.is_dir() and not (incoming / name).exists():
                renames.append((kept / name, path))
    return renames


def _those_there(source: Path, destination: Path, names: Sequence[str]) -> list[Move]:
    there = [name for name in names if os.path.lexists(source / name)]
    return [(source / name, destination / name) for name in there]


def _keys_are_whole(root: Path) -> bool:
    try:
        for path in (root / NET).glob("*.json"):
            net_files.read(str(path))
        return net_files.own_id(Home(root)) is not None
    except CommsError:
        return False


@contextlib.contextmanager
def _no_broker(home: Home) -> Iterator[None]:
    """The starters' lock keeps connected clients from winning the race for the broker's."""
    starters = filelock.FileLock(home / SPAWN_LOCK, mode=0o600)
    broker = filelock.FileLock(home / LOCK, mode=0o600)
    with contextlib.ExitStack() as held:
        with contextlib.suppress(filelock.Timeout):  # a starter may be suspended
            held.enter_context(starters.acquire(timeout=10))
        for _ in range(_ATTEMPTS):
            stop_broker(home)
            with contextlib.suppress(filelock.Timeout):
                held.enter_context(broker.acquire(timeout=1))
                break
        else:
            cause = "The broker keeps starting again. Nothing changed."
            raise CommsError("BROKER_BUSY", cause, "Close the connected sessions, and try again.")
        yield
