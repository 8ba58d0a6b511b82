"""One spelling for each folder, so that two paths can be compared.

A folder has many names: through symlinks and, on macOS and other case-insensitive file systems,
in any mix of cases. `real` gives the one that the disk has. Store that, and compare with `same`
and `inside`.
"""

from __future__ import annotations

import os

from comms.protocol.errors import CommsError


def current() -> str:
    """The working folder, or an error that says what became of it."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        cause = "The current folder has been deleted."
        raise CommsError("BAD_INPUT", cause, "Change to a folder that exists.") from None


def real(path: str) -> str:
    """The absolute path as the disk spells it. Parts that do not exist are kept as given."""
    if not os.path.isabs(path):
        path = os.path.join(current(), path)
    spelled = "/"
    for name in os.path.realpath(path).split("/"):
        spelled = os.path.join(spelled, _as_stored(spelled, name))
    return spelled


def storable(path: str) -> str:
    """The path as text, even if a name in it is not UTF-8. Such a path is only fit to show."""
    return os.fsencode(path).decode(errors="replace")


def same(one: str, other: str) -> bool:
    return real(one) == real(other)


def inside(path: str, folder: str) -> bool:
    """Whether the path is that folder, or anything below it."""
    return below(real(path), real(folder))


def below(path: str, folder: str) -> bool:
    """As `inside`, for two paths that came from `real`. It does not touch the disk."""
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def _as_stored(parent: str, name: str) -> str:
    try:
        # Listing a folder is slow, so first see whether the file system ignores case at all.
        found = os.lstat(os.path.join(parent, name))
        swapped = os.lstat(os.path.join(parent, name.swapcase()))
        if name == name.swapcase() or not os.path.samestat(found, swapped):
            return name
        names = os.listdir(parent)
    except OSError:
        return name
    if name in names:
        return name
    return next((stored for stored in names if _folded(stored) == _folded(name)), name)


def _folded(name: str) -> str:
    import unicodedata

    return unicodedata.normalize("NFD", name).casefold()
