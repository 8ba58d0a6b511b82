"""Catch a mistyped ref. A ref may be anything, so a doubtful one is a warning and still sent."""

from __future__ import annotations

import os
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_PLACE = r"(:\d+([:-]\d+)?|#.*|::.*)$"  # after a path: a line, a range, an anchor or a test
_ELSEWHERE = r"[^/]*:|www\."  # a URL, host:path or commit:path
_PATH = r"[~.]*/|.*\.[A-Za-z]\w{0,7}$|.*/$"  # not a branch, commit, version or ticket


def missing(refs: Sequence[str], folder: str) -> list[str]:
    """The refs that look like paths, and name nothing when seen from `folder`."""
    return [ref for ref in refs if _is_missing(ref, folder)]


def _is_missing(ref: str, folder: str) -> bool:
    path = re.sub(_PLACE, "", ref)
    if "\0" in ref or re.match(_ELSEWHERE, path) or not re.match(_PATH, path):
        return False
    places = (os.path.join(folder, os.path.expanduser(each)) for each in (ref, path))
    return not any(map(os.path.exists, places))
