"""Whether a machine is there now, told without comparing clocks.

Each side has a random token, and every beat echoes the other side's. A beat proves life only if it
echoes the current token and has a higher count than the last. So a relay cannot make a machine look
present by replaying its beats, nor by releasing old ones once it has been given up as silent.
"""

import os
from typing import NamedTuple

SECONDS = 10.0  # between beats
SILENT_SECONDS = 25.0  # with no fresh beat for this long, a machine is unreachable
_RUNS = 16


class Stamp(NamedTuple):
    token: bytes
    echo: bytes
    number: int


class Heard(NamedTuple):
    fresh: bool
    answer: bool  # the other side has yet to see its token echoed


class Beats:
    """It changes only by assignment, so that the broker can roll it back with a transaction."""

    def __init__(self) -> None:
        self._number = 0
        self._echo = b""
        self.forget()

    def forget(self) -> None:
        """Let no beat count that was made before now."""
        self._token = os.urandom(8)
        self._numbers: dict[bytes, int] = {}  # the highest heard under each of their tokens

    def stamp(self) -> Stamp:
        self._number += 1
        return Stamp(self._token, self._echo, self._number)

    def hear(self, stamp: Stamp) -> Heard:
        known = stamp.token in self._numbers
        if not known and len(self._numbers) >= _RUNS:
            self.forget()
        if stamp.echo != self._token:
            self._echo = stamp.token
            return Heard(fresh=False, answer=True)
        if known and stamp.number <= self._numbers[stamp.token]:
            return Heard(fresh=False, answer=False)
        self._numbers = {**self._numbers, stamp.token: stamp.number}
        self._echo = stamp.token
        return Heard(fresh=True, answer=not known)
