"""A backup: one gzipped tar file of a home's store, config, worker files and network keys.

It needs nothing of the broker. SQLite's own backup gives a consistent copy of the store while
mail goes on, and the other files are only ever appended to or replaced whole.

An archive holds plain files and folders under the names in `COVERED`, and nothing else. Unpacking
refuses any other member, so no archive can write outside the folder that it is unpacked into.
"""

import contextlib
import gzip
import os
import shutil
import sqlite3
import stat
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.system import durable
from comms.system.home import CONFIG, STORE, Home

NET = "net"
WORKERS = "workers"
COVERED = (STORE, CONFIG, WORKERS, NET)
# These belong to the processes that run now, and the relay's queue is no one's record.
_LIVE = (
    "net/bin",
    "net/server/data",
    "net/*.log",
    "net/*.lock",
    "net/*.pid",
    "net/*/*.log",
    "net/*/*.lock",
    "net/*/*.pid",
)
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


class Contents(NamedTuple):
    made_at: float
    messages: int
    sessions: int
    files: int  # beside the store
    machine_key: bool  # it holds the secret by which other machines know this one
    skipped: tuple[str, ...] = ()  # links and the like, which a backup leaves out


def live_paths(root: Path) -> list[Path]:
    """What a backup leaves out on purpose, and a restore leaves where it is."""
    found = [path for pattern in _LIVE for path in root.glob(pattern)]
    return [path for path in found if path.parent == path.parent.resolve()]


def write(home: Home, target: Path) -> Contents:
    """The file appears whole or not at all. It replaces an earlier backup, but no other file."""
    home.check_restored()
    root = Path(home.path)
    if not (root / STORE).is_file():
        cause = f"There is nothing to back up: {home.path} has no store."
        raise CommsError("BAD_INPUT", cause, "Check COMMS_HOME.")
    _check_target(root, target)
    try:
        with tempfile.TemporaryDirectory(prefix=".comms-", dir=target.parent) as scratch:
            copy, packed = Path(scratch, STORE), Path(scratch, "backup")
            copy_store(root / STORE, copy)
            messages, sessions = _survey(copy)
            packed.touch(0o600)
            names, skipped = _pack(root, copy, packed)
            made_at = copy.stat().st_mtime
            durable.sync(packed)
            packed.replace(target)
        durable.sync(target.parent)
    except OSError as error:
        cause = f"Cannot write the backup {target}: {error.strerror or error}."
        raise CommsError("BAD_INPUT", cause, "Choose another place for it.") from None
    except sqlite3.Error as error:
        cause = f"Cannot copy the store {root / STORE}: {error}."
        fix = Hint("Check the free space, or run {}.", Do("doctor"))
        raise CommsError("STORE_FAILED", cause, fix) from None
    return Contents(made_at, messages, sessions, len(names), f"{NET}/key" in names, tuple(skipped))


def _check_target(root: Path, target: Path) -> None:
    if any(target.is_relative_to(root / name) for name in COVERED):
        cause = f"{target} is among the files that a backup covers."
        raise CommsError("BAD_INPUT", cause, "Put it outside the comms home.")
    if os.path.isdir(target):
        raise CommsError("BAD_INPUT", f"{target} is a folder.", "Give the name of a file.")
    if os.path.exists(target) and not _may_replace(target):
        cause = f"{target} exists, and is not a comms backup."
        raise CommsError("BAD_INPUT", cause, "Give another name, or remove that file first.")


def _may_replace(path: Path) -> bool:
    if not path.is_file():
        return False
    with contextlib.suppress(OSError, *_DAMAGE):
        if path.stat().st_size == 0:  # as mktemp leaves it
            return True
        with tarfile.open(path, "r:gz") as archive:
            first = archive.next()
            return first is not None and first.name == STORE
    return False


def copy_store(store: Path, copy: Path) -> None:
    with (
        contextlib.closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as source,
        contextlib.closing(sqlite3.connect(copy)) as destination,
    ):
        source.backup(destination)
        destination.execute("PRAGMA journal_mode = DELETE")  # so that the copy is one file


def _survey(store: Path) -> tuple[int, int]:
    """How many messages and sessions a store has. Raises `sqlite3.Error` if it is damaged."""
    with contextlib.closing(sqlite3.connect(store)) as db:
        (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict)
        (messages,) = db.execute("SELECT count(*) FROM messages").fetchone()
        (sessions,) = db.execute("SELECT count(*) FROM sessions").fetchone()
    return messages, sessions


def _pack(root: Path, store: Path, packed: Path) -> tuple[list[str], list[str]]:
    """Returns the names of the files beside the store, and of those that were left out."""
    names, skipped = [], []
    with tarfile.open(packed, "w:gz", compresslevel=3, dereference=True) as archive:
        archive.add(store, STORE)
        for path in _paths(root):
            name = str(path.relative_to(root))
            try:
                # A config that links into someone's dotfiles is theirs; a worker's link is not.
                mode = path.stat().st_mode if name == CONFIG else path.lstat().st_mode
                if stat.S_ISDIR(mode) or stat.S_ISREG(mode):
                    archive.add(path, name, recursive=False)
                else:
                    skipped.append(name)
                if stat.S_ISREG(mode):
                    names.append(name)
            except FileNotFoundError:
                continue  # there is none, or it went meanwhile
            except PermissionError:
                skipped.append(name)
    return names, skipped


def _paths(root: Path) -> Iterator[Path]:
    live = set(live_paths(root))
    for top in COVERED[1:]:
        yield root / top
        if (root / top).is_symlink():
            continue
        for folder, folders, files in os.walk(root / top):
            folders[:] = [name for name in folders if Path(folder, name) not in live]
            for name in (*folders, *files):
                if Path(folder, name) not in live:
                    yield Path(folder, name)


def unpack(backup: Path, folder: Path) -> Contents:
    """Into an empty folder, checking every byte. The files are their owner's alone."""
    made_at, names = 0.0, []
    try:
        with gzip.open(backup) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                _unpack_member(archive, member, folder)
                if member.name == STORE:
                    made_at = member.mtime
                elif member.isfile():
                    names.append(member.name)
            while stream.read(1 << 20):
                pass  # gzip compares its checksum only at the very end
        if not (folder / STORE).is_file():
            raise tarfile.TarError("it holds no store")
        messages, sessions = _survey(folder / STORE)
    except (*_DAMAGE, sqlite3.Error, FileExistsError, NotADirectoryError) as error:
        cause = f"{backup} is not a whole comms backup: {error}."
        raise CommsError("BAD_INPUT", cause, "Nothing changed. Use another backup.") from None
    except OSError as error:
        cause = f"Cannot unpack {backup}: {error.strerror}."
        raise CommsError("BAD_INPUT", cause, "Nothing changed. Fix that and try again.") from None
    return Contents(made_at, messages, sessions, len(names), f"{NET}/key" in names)


def _unpack_member(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    parts = PurePosixPath(member.name).parts
    if not parts or parts[0] not in COVERED or ".." in parts or "\0" in member.name:
        raise tarfile.TarError(f"{member.name[:100]!r} does not belong in one")
    if not (member.isfile() or member.isdir()):
        raise tarfile.TarError(f"{member.name[:100]!r} is not a plain file")
    folders = parts if member.isdir() else parts[:-1]
    for depth in range(1, len(folders) + 1):
        folder.joinpath(*folders[:depth]).mkdir(0o700, exist_ok=True)
    if content := archive.extractfile(member):
        mode = 0o600 | member.mode & 0o100
        descriptor = os.open(folder.joinpath(*parts), os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with open(descriptor, "wb") as file:
            shutil.copyfileobj(content, file)
