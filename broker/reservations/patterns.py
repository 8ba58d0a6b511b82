"""What a reservation covers.

A pattern is a real path, its `base`, and below that the parts of a glob. They are kept apart so
that a folder named `[id]` stays a name. `*`, `?` and `[...]` match within one part, and `**` any
number of parts. Whatever a pattern matches, it covers with all that is below it.
"""

import functools
import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from comms.system import folders

_MAGIC = frozenset("*?[")


@dataclass(frozen=True)
class Pattern:
    base: str
    glob: tuple[str, ...] = ()

    def __str__(self) -> str:
        return os.path.join(self.base, *self.glob)

    @functools.cached_property
    def _stem(self) -> str:
        """All that it covers starts so, which tells most patterns apart at a glance."""
        return os.path.join(self.base, _ends(self.glob[0])[0]) if self.glob else self.base

    def covers(self, path: str) -> bool:
        if not path.startswith(self._stem.rstrip(os.sep)):
            return False
        below = _parts_below(self.base, path)
        return below is not None and len(self.glob) in self._positions(below)

    def may_overlap(self, other: "Pattern") -> bool:
        """Whether some file could fall under both. Of two globs it errs towards yes."""
        if not _start_alike(self._stem, other._stem):
            return False
        outer, inner = sorted((self, other), key=lambda pattern: len(pattern.base))
        between = _parts_below(outer.base, inner.base)
        if between is None:
            return False
        positions = outer._positions(between)
        if len(outer.glob) in positions:
            return True
        if not inner.glob:
            return bool(positions) and os.path.isdir(inner.base)
        return any(_may_meet(outer.glob[position:], inner.glob) for position in positions)

    def existing(self) -> str:
        """As much of it as names something on the disk, and so is not just its holder's words."""
        path = self.base
        while not os.path.lexists(path):
            path = os.path.dirname(path)
        return path if path == str(self) else os.path.join(path, "…")

    def _positions(self, parts: list[str]) -> set[int]:
        """How far into the glob these parts can lead. Its length means a match."""
        positions = self._past_stars({0})
        for part in parts:
            following = set()
            for position in positions:
                if position == len(self.glob) or self.glob[position] == "**":
                    following.add(position)
                elif _matches(part, self.glob[position]):
                    following.add(position + 1)
            positions = self._past_stars(following)
        return positions

    def _past_stars(self, positions: set[int]) -> set[int]:
        for position, part in enumerate(self.glob):
            if part == "**" and position in positions:
                positions.add(position + 1)
        return positions


def parse(typed: str, cwd: str) -> Pattern:
    """A name that exists is taken as it is, whatever characters it has."""
    base = os.sep if os.path.isabs(typed) else cwd
    parts = [part for part in typed.split(os.sep) if part not in ("", ".")]
    for index, part in enumerate(parts):
        further = os.path.join(base, part)
        if _MAGIC.intersection(part) and not os.path.lexists(further):
            return Pattern(real(base), tuple(parts[index:]))
        base = further
    return Pattern(real(base))


def real(path: str) -> str:
    """The one spelling of a file that is compared, as text that can be stored."""
    return folders.storable(folders.real(path))


def _parts_below(folder: str, path: str) -> list[str] | None:
    if path == folder:
        return []
    start = folder.rstrip(os.sep) + os.sep
    if not path.startswith(start):
        return None
    return path[len(start) :].split(os.sep)


def _matches(name: str, part: str) -> bool:
    return name == part or fnmatchcase(name, part)


def _may_meet(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    for one, other in zip(first, second, strict=False):
        if "**" in (one, other):
            return True
        if not _may_match_one_name(one, other):
            return False
    return True


def _may_match_one_name(one: str, other: str) -> bool:
    if _MAGIC.isdisjoint(one) or _MAGIC.isdisjoint(other):
        return _matches(one, other) or _matches(other, one)
    start, end = _ends(one)
    other_start, other_end = _ends(other)
    return _start_alike(start, other_start) and _start_alike(end[::-1], other_end[::-1])


@functools.lru_cache(4096)
def _ends(part: str) -> tuple[str, str]:
    """The plain text before its first wildcard, and after its last."""
    plain = re.split(r"[*?\[\]]", part)
    return plain[0], plain[-1]


def _start_alike(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)
