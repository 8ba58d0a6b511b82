"""Putting a backup in the place of a home's present state.

    1. `staged` unpacks and checks it inside the home, where a rename is all that is left to do.
    2. `install` stops the broker and holds its lock, so that no connected client starts another.
    3. What is there moves into `replaced/TIME/`, and the backup's files move in.
    4. A broker starts. If it refuses that store, everything moves back.

Nothing is ever deleted, so a kill in between leaves every file in one place or the other. Only
whole entries of the home are renamed, so a link among them is moved and never followed.
"""

import contextlib
import filecmp
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from comms.client.blocking import Client
from comms.client.stop import stop_broker
from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import Ping
from comms.protocol.operations.workers import ListWorkers
from comms.system.home import CONFIG, LOCK, SPAWN_LOCK, STORE, Home

from . import archive

REPLACED = "replaced"
# The journals come first: one that met the other store would damage it.
_ENTRIES = (f"{STORE}-wal", f"{STORE}-shm", f"{STORE}-journal", *archive.COVERED)
_ATTEMPTS = 10


@contextlib.contextmanager
def staged(home: Home, source: Path) -> Iterator[tuple[Path, archive.Contents]]:
    """`source` is a backup, or a folder that an earlier restore filled with what it replaced."""
    try:
        home.prepare()
        scratch = tempfile.TemporaryDirectory(prefix="restoring-", dir=home.path)
    except OSError as error:
        raise home.unusable(error) from None
    with scratch:
        if source.is_dir():
            if not (source / STORE).is_file():
                raise CommsError("BAD_INPUT", f"{source} is a folder, and holds no comms store.")
            packed = Path(scratch.name, "backup")
            archive.write(Home(source), packed)
            source = packed
        folder = Path(scratch.name, "files")
        folder.mkdir()
        yield folder, archive.unpack(source, folder)


def check_no_worker_runs(home: Home) -> None:
    """A running worker would lose its record and its files."""
    try:
        with contextlib.closing(Client({}, home)) as client:
            workers = client.request(ListWorkers(human=True)).workers
    except CommsError as error:
        if error.code.startswith(("STORE_", "START_")):
            return  # a broken home is what a restore is for
        raise
    if running := [worker.id for worker in workers if worker.state != "parked"]:
        cause = f"Workers are still running: {', '.join(running[:10])}. Nothing changed."
        raise CommsError("WORKER_STATE", cause, "Wait for them, or end them with comms stop.")


def install(home: Home, folder: Path) -> Path:
    """Returns the folder that keeps what was replaced."""
    root = Path(home.path)
    try:
        (root / REPLACED).mkdir(0o700, exist_ok=True)
        stamp = time.strftime("%Y-%m-%d-%H%M%S-")
        kept = Path(tempfile.mkdtemp(prefix=stamp, dir=root / REPLACED))
        _exchange(home, folder, kept)
        try:
            with contextlib.closing(Client({}, home)) as client:
                client.request(Ping())
        except CommsError as error:
            _exchange(home, kept, folder)
            kept.rmdir()
            cause = f"The broker cannot use the backup, so nothing changed: {error.message}"
            raise CommsError(error.code, cause, "Upgrade comms, or use another backup.") from None
    except OSError as error:
        raise home.unusable(error) from None
    return kept


def _exchange(home: Home, incoming: Path, outgoing: Path) -> None:
    root = Path(home.path)
    with _no_broker(home):
        live = [path.relative_to(root) for path in archive.live_paths(root)]
        entries = list(_ENTRIES)
        if _is_link_to_the_same(root / CONFIG, incoming / CONFIG):
            (incoming / CONFIG).rename(outgoing / CONFIG)
            entries.remove(CONFIG)
        for source, destination in ((root, outgoing), (incoming, root)):
            for name in entries:
                if os.path.lexists(source / name):
                    (source / name).rename(destination / name)
        for path in live:
            if (root / path).parent.is_dir() and not os.path.lexists(root / path):
                (outgoing / path).rename(root / path)


def _is_link_to_the_same(present: Path, incoming: Path) -> bool:
    """Then the link stays, and goes on following its owner's dotfiles."""
    if not (present.is_symlink() and present.is_file() and incoming.is_file()):
        return False
    return filecmp.cmp(present, incoming, shallow=False)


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
