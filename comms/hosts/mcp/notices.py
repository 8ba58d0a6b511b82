"""When to tell a model that mail waits, and in what words. Pure.

A host gives hook text the system's voice and a wake the user's. So a notice is fixed words and a
count: the peer's name, subject and text come only as the result of comms_inbox.
"""

import re

from comms.protocol.inert import one_line
from comms.protocol.records import SessionState

WAKES = 3  # in a row, for a model that does not take its mail: the loop guard cannot see those
_NOTICE = re.compile(r"comms: \d+ peer messages? waiting\. Call comms_inbox\.")


def words(count: int) -> str:
    noun = "message" if count == 1 else "messages"
    return f"comms: {count} peer {noun} waiting. Call comms_inbox."


def is_notice(prompt: str) -> bool:
    return _NOTICE.fullmatch(prompt.strip()) is not None


class Notices:
    """New mail is announced once, so a model that ignores it is not woken for ever."""

    def __init__(self) -> None:
        self._told = 0  # how much of the ready mail the model has been told of
        self._told_waking = 0  # and how much of that is not quiet
        self._wakes = 0
        self._warned = ""

    def reset(self) -> None:
        """The model has looked, or its person has spoken: whatever still waits is news again."""
        self._told = self._told_waking = self._wakes = 0

    def is_news(self, state: SessionState) -> bool:
        return state.ready > self._told or state.waking > self._told_waking

    def notice(self, state: SessionState) -> str | None:
        """The words for a turn that runs anyway, if there is news."""
        news = self.is_news(state)
        self._told, self._told_waking = state.ready, state.waking
        return words(state.ready) if news else None

    def wake(self, state: SessionState) -> str | None:
        """The words that start or prolong a turn, if there is news that is not quiet."""
        if self._wakes >= WAKES or state.waking <= self._told_waking:
            return None
        self._wakes += 1
        return self.notice(state)

    def follow(self, state: SessionState) -> None:
        """Mail has left the queue, or is held: when it is ready again, it is news."""
        self._told = min(self._told, state.ready)
        self._told_waking = min(self._told_waking, state.waking)

    def warning(self, state: SessionState) -> str | None:
        """What the person needs to hear about mail that does not come in, once."""
        if state.hold == "loop_guard":
            text = "the loop guard stopped peer messages. Your next prompt lets them in again."
        elif state.waking and self._wakes >= WAKES:
            text = "the model leaves its mail unread, so it is not woken until your next prompt."
        elif state.continuing and state.continuing_mail:
            name = one_line(state.continuing.name)
            text = f"mail waits for {name}, from before this conversation. To take it over, run"
            text += " comms approve in a terminal, or have the agent check its inbox."
        elif state.held:
            text = "mail is held for your approval. Run comms approve in a terminal."
        else:
            text = ""
        new, self._warned = text != self._warned, text
        return f"comms: {text}" if text and new else None
