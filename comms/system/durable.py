"""Writing files that outlast a power cut. Every function raises `OSError`.

A file is on the disk once its bytes are synced, and so is the folder that holds its name.
"""

import contextlib
import fcntl
import os
import stat
import sys

Path = str | os.PathLike[str]


def write(path: Path, data: bytes, mode: int = 0o600, replace: bool = True) -> None:
    """Write all of the file or none of it, making its folder if need be.

    A link is written through, and a file that is replaced keeps its mode. With `replace=False` a
    file that exists is left alone, so of several writers the first one wins.
    """
    import tempfile  # not at the top, which every broker's start pays for

    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    make_folder(folder)
    with contextlib.suppress(FileNotFoundError):
        mode = stat.S_IMODE(os.stat(path).st_mode)
    descriptor, draft = tempfile.mkstemp(dir=folder, prefix=".draft-")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            _sync(descriptor)
        if replace:
            os.replace(draft, path)
        else:
            with contextlib.suppress(FileExistsError):
                os.link(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
    sync(folder)


def make_folder(path: Path, mode: int = 0o700) -> None:
    """Make the folder, and any that are missing above it."""
    if os.path.isdir(path):
        return
    parent = os.path.dirname(os.path.abspath(path))
    make_folder(parent, 0o777)
    os.makedirs(path, mode, exist_ok=True)
    sync(parent)


def sync(path: Path) -> None:
    """Sync a file's bytes, or the names in a folder, as after a rename or a deletion there."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        # There, fsync leaves the bytes in the drive's cache. Some file systems have nothing better.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
