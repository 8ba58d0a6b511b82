"""Deleting a folder that may hold a great many files."""

import contextlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

_THREADS = 8  # a file that has reached the disk takes longer to wait for than to unlink


def delete(folder: str) -> None:
    if not os.path.lexists(folder):
        return
    if not os.path.islink(folder):  # which the walk would follow, and rmtree refuses
        with ThreadPoolExecutor(_THREADS) as pool:
            for parent, _, names in os.walk(folder):
                pool.submit(_unlink_all, parent, names)
    try:
        shutil.rmtree(folder)
    except PermissionError:  # some tools, such as Go, leave folders read-only
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
        shutil.rmtree(folder)


def _unlink_all(parent: str, names: list[str]) -> None:
    with contextlib.suppress(OSError):  # rmtree comes to the same file, and says what is wrong
        for name in names:
            os.unlink(os.path.join(parent, name))
