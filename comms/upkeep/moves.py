"""Several renames that happen together or not at all.

They are listed in a file before the first is made, and the list is deleted after the last. No
broker starts while it exists, and the next restore begins by taking back those that were made.
"""

import json
import os
from pathlib import Path

from comms.system import durable
from comms.system.home import UNFINISHED, Home

Move = tuple[Path, Path]


def make(home: Home, moves: list[Move]) -> None:
    """Each destination is free when its turn comes. Links are moved, and never followed."""
    listed = [[str(path.relative_to(home.path)) for path in move] for move in moves]
    durable.write(home / UNFINISHED, json.dumps(listed).encode())
    try:
        for source, destination in moves:
            source.rename(destination)
    except BaseException:
        take_back(home)
        raise
    _finish(home, moves)


def reversal(moves: list[Move]) -> list[Move]:
    return [(destination, source) for source, destination in reversed(moves)]


def take_back(home: Home) -> None:
    listed = json.loads(Path(home / UNFINISHED).read_bytes())
    moves = [(Path(home / source), Path(home / destination)) for source, destination in listed]
    for source, destination in reversal(moves):
        is_free = destination.parent.is_dir() and not os.path.lexists(destination)
        if is_free and os.path.lexists(source):
            source.rename(destination)
    _finish(home, moves)


def _finish(home: Home, moves: list[Move]) -> None:
    for folder in {path.parent for move in moves for path in move}:
        if folder.is_dir():
            durable.sync(folder)
    os.unlink(home / UNFINISHED)
    durable.sync(os.path.dirname(home / UNFINISHED))
