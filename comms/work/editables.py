"""Python's editable installs, through which an environment elsewhere imports a checkout's files."""

import contextlib
import glob
import json
import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX")


class Install(NamedTuple):
    source: str  # the folder that it imports from
    packages: str  # the environment's folder that records it
    programs: str  # the one that has its commands


def in_reach(env: Mapping[str, str]) -> Iterator[Install]:
    for prefix in dict.fromkeys(_prefixes(env)):
        for packages in glob.glob(f"{glob.escape(prefix)}/lib/python*/*-packages"):
            for source in _sources(glob.escape(packages)):
                yield Install(source, packages, f"{prefix}/bin")


def _prefixes(env: Mapping[str, str]) -> Iterator[str]:
    """Of the active environment, of each Python on PATH, and of the user's own packages."""
    yield from filter(None, map(env.get, ENVIRONMENTS))
    for entry in filter(os.path.isabs, env.get("PATH", "").split(os.pathsep)):
        above, name = os.path.split(os.path.normpath(entry))
        if name == "shims":  # pyenv's, asdf's or mise's, which choose among these
            for versions in ("versions", "installs/python"):
                yield from glob.glob(f"{glob.escape(above)}/{versions}/*")
        else:
            yield above
    yield env.get("PYTHONUSERBASE") or os.path.expanduser("~/.local")


def _sources(packages: str) -> Iterator[str]:
    for name in glob.glob(f"{packages}/*.pth"):
        with contextlib.suppress(OSError), open(name, errors="replace") as file:
            yield from (line.strip() for line in file if line.startswith("/"))
    for name in glob.glob(f"{packages}/*.dist-info/direct_url.json"):
        with contextlib.suppress(OSError, ValueError, KeyError), open(name, "rb") as record:
            source = json.load(record)
            if source["dir_info"]["editable"]:
                yield unquote(urlsplit(source["url"]).path)
