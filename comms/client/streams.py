"""What `messages()` and `watch()` iterate over.

They are classes and not generators, since a generator is finished once a step of it is cancelled:
after one timeout of `asyncio.wait_for(anext(stream), ...)` it would end without a word.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from typing import TypeVar

from comms.client.link import Link
from comms.protocol.operations.connection import Watch
from comms.protocol.operations.mail import Admit, Release, Take
from comms.protocol.records import Message, Status

T = TypeVar("T")

# A fast reader claims ahead, up to this many messages. It gives back what it has not reached
# after this long, so that Pause, revoke and cancel still catch them.
_AHEAD, _AHEAD_SECONDS = 256, 0.05


class _Stream(AsyncIterator[T]):
    async def aclose(self) -> None:
        """For `contextlib.aclosing`. What a stream holds is settled when its session ends."""


class Statuses(_Stream[Status]):
    def __init__(self, link: Link, everything: bool) -> None:
        self._link, self._everything = link, everything
        self._revision: int | None = None

    async def __anext__(self) -> Status:
        status = await self._link.request(Watch(after=self._revision, all=self._everything))
        self._revision = status.revision
        return status


class Messages(_Stream[Message]):
    """A session's mail. The message in hand is admitted when the next is asked for."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._in_hand: str | None = None
        self._ahead: deque[Message] = deque()  # claimed, and not yet reached
        self._read: list[str] = []  # to be admitted together
        self._limit, self._taken_at = 1, 0.0

    async def __anext__(self) -> Message:
        return await self.next_within(None)

    async def next_within(self, seconds: float | None) -> Message:
        """Raises `StopAsyncIteration` if none waits, and none comes in that time."""
        self.admit_in_hand()
        if time.monotonic() - self._taken_at > _AHEAD_SECONDS:
            self._give_back()
            self._limit = 1
        if not self._ahead:
            self._admit_read()
            taken = await self._link.request(Take(limit=self._limit, wait=seconds))
            if not taken.messages:
                raise StopAsyncIteration
            self._ahead.extend(taken.messages)
            self._taken_at = time.monotonic()
            self._limit = min(_AHEAD, 2 * len(self._ahead))
        message = self._ahead.popleft()
        self._in_hand = message.id
        return message

    def answered(self, message_id: str | None) -> None:
        """A reply has admitted that message."""
        if message_id == self._in_hand:
            self._in_hand = None

    def admit_in_hand(self) -> None:
        if not self._in_hand:
            return
        if not self._read:
            asyncio.get_running_loop().call_soon(self._admit_read)
        self._read.append(self._in_hand)
        self._in_hand = None

    def settle(self) -> None:
        """Admit what was read, and give back what was not reached."""
        self._admit_read()
        self._give_back()

    def _admit_read(self) -> None:
        if self._read:
            self._link.tell(Admit(ids=self._read))
            self._read = []

    def _give_back(self) -> None:
        if self._ahead:
            self._link.tell(Release(ids=[message.id for message in self._ahead], unseen=True))
            self._ahead.clear()
