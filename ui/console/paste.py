"""Telling a paste from typing, in a terminal that does not bracket it.

There a pasted line break is the very byte that Enter sends. But nobody types on within
milliseconds of an Enter. So an Enter with text right behind it is a line break, and so is every
later one of the same burst, the last included. A single pasted line that ends in a line break
cannot be told from a typed one, and is sent.
"""

import select
import time

from prompt_toolkit.key_binding import KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys

_GAP_SECONDS = 0.02  # the most between two parts of one paste
_BURST_SECONDS = 0.04  # a paste's last line break comes this soon after the one before


class Paste:
    def __init__(self) -> None:
        self._until = 0.0
        self._redraws = -1  # how often the screen had been drawn at the last pasted key

    def holds(self, event: KeyPressEvent) -> bool:
        """Whether this Enter is part of a paste."""
        behind = event.key_processor.input_queue
        # This blocks, since the answer must come before the next key is handled.
        if not behind and select.select([event.app.input.fileno()], [], [], _GAP_SECONDS)[0]:
            behind.extend(event.app.input.read_keys())
        if event.data == "\r" and behind and behind[0].data == "\n":
            behind.popleft()  # the two are one line break
        return self._is_pasted(event)

    def holds_tab(self, event: KeyPressEvent) -> bool:
        """Whether this Tab is: it must not choose another recipient for the pasted text."""
        return self._is_pasted(event)

    def _is_pasted(self, event: KeyPressEvent) -> bool:
        # However slow the machine, keys that are handled with no redraw between came together.
        same_burst = event.app.render_counter == self._redraws or time.monotonic() < self._until
        text_behind = sum(map(_is_text, event.key_processor.input_queue))
        if text_behind == 1 and event.current_buffer.text.startswith("/"):
            text_behind = 0  # a key typed ahead of the card that this command will bring up
        if not same_burst and not text_behind:
            return False
        self._redraws, self._until = event.app.render_counter, time.monotonic() + _BURST_SECONDS
        return True


def _is_text(key: KeyPress) -> bool:
    return not isinstance(key.key, Keys)
