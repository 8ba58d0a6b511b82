"""Wait for a command's sends and asks: show their cards one at a time, and their progress."""

from __future__ import annotations

import os
import sys
import time

from comms.client.calls import Call
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.connection import Ping
from comms.protocol.records import Card

from ..render import abilities, cards
from ..render.text import clip, paint
from .run import Invocation

_STATES = {
    "queued": "not on its machine yet",
    "relayed": "not on its machine yet",
    "stored": "not read yet",
    "offered": "arriving",
    "admitted": "read",
}
_IDLE_SECONDS = 5.0  # with nothing to draw, how long to wait for the broker at a time
_AWAY_SECONDS = 30.0  # after a wait this long, the person is probably looking elsewhere


def ring_bell(run: Invocation) -> None:
    if run.human:
        abilities.write("\a", sys.stderr)


def wait_for(run: Invocation, calls: list[Call]) -> None:
    """Returns when every call is done. Ctrl-C ends those that are left as interrupted."""
    client, told = run.connect(), set()
    progress = Progress(run)
    try:
        while waiting := [call for call in calls if not call.done]:
            for notice in filter(None, (_notice(run, call) for call in waiting)):
                if notice not in told:
                    told.add(notice)
                    progress.clear()
                    run.hint(notice, "warn", "!")
            if run.human and (card := next((call.card for call in waiting if call.card), None)):
                progress.clear()
                _decide(run, card, calls)
            else:
                client.pump(_show(progress, waiting))
        progress.end()
    except KeyboardInterrupt:
        run.interrupted()
        for call in calls:
            if not call.done:
                _interrupt(call)
                client.calls.abandon(call)
    finally:
        progress.clear()
    for call in calls:
        if call.error and run.human:
            call.error = call.error.worded(person=True)


def _show(progress: Progress, waiting: list[Call]) -> float:
    receipts = [call.receipt for call in waiting if call.receipt]
    if not receipts:
        return _IDLE_SECONDS
    whom = ", ".join(f"{r.to.name} ({_STATES.get(r.state, r.state)})" for r in receipts)
    return progress.show(f"Waiting for {whom}", waiting[0].args["timeout"])


def _interrupt(call: Call) -> None:
    if call.card:
        call.error = CommsError("INTERRUPTED", "Interrupted before approval.", "Nothing was sent.")
    elif call.receipt:
        call.error = CommsError("INTERRUPTED", "Stopped waiting.")
    else:
        check = Hint("To see whether it was stored: {}", Do("inspect", request=call.args["id"]))
        call.error = CommsError("INTERRUPTED", "Interrupted while sending.", check)


def _notice(run: Invocation, call: Call) -> str:
    if call.card and not run.human:
        return f"Waiting for a person to run comms approve: {call.card.title}"
    return cards.outlook(call.receipt) if call.receipt else ""


def _decide(run: Invocation, card: Card, calls: list[Call]) -> None:
    """Show one card until it is answered here, or settled elsewhere."""
    import asyncio

    from comms.protocol.operations.consent import Decide

    from ..screens.terminal import confirm

    client = run.connect()

    def stands() -> bool:
        return any(call.card and call.card.id == card.id for call in calls)

    async def while_it_stands() -> bool | None:
        loop, sock = asyncio.get_running_loop(), client.sock
        showing = asyncio.create_task(confirm(card))

        def listen() -> None:
            client.pump(0)
            if not stands():
                loop.remove_reader(descriptor)
                showing.cancel()

        assert sock
        loop.add_reader(descriptor := sock.fileno(), listen)
        await asyncio.wait([showing])
        return None if showing.cancelled() else showing.result()

    client.request(Ping())  # everything is sent before the card takes over
    if not stands():
        return
    try:
        if (yes := asyncio.run(while_it_stands())) is not None:
            client.request(Decide(request=card.id, answer="yes" if yes else "no", human=True))
    except CommsError as error:
        if error.code == "INTERRUPTED":
            raise KeyboardInterrupt from None
        if error.code != "CARD_VOID":
            raise


class Progress:
    """One line on a terminal's stderr that says what a command is waiting for."""

    def __init__(self, run: Invocation) -> None:
        self._run = run
        self._live = os.isatty(2) and abilities.moves_cursor()
        self._since: float | None = None

    def show(self, text: str, timeout: float) -> float:
        """Returns the seconds until it wants to be drawn again."""
        if not self._live:
            return _IDLE_SECONDS
        self._since = self._since or time.monotonic()
        seconds = time.monotonic() - self._since
        line = [
            ("key", "◐◓◑◒"[int(seconds * 4) % 4] + " "),
            ("dim", f"{durations.spell(round(seconds))}/{durations.spell(timeout)} "),
            ("", text),
        ]
        self._draw(paint([clip(line, self._run.err_width - 1)], abilities.has_colour()))
        return 0.25

    def end(self) -> None:
        """The wait is over, and not by the person's own hand."""
        if self._since and time.monotonic() - self._since > _AWAY_SECONDS:
            ring_bell(self._run)

    def clear(self) -> None:
        if self._since:
            self._draw("")

    def _draw(self, text: str) -> None:
        abilities.write(f"\r{text}\x1b[K", sys.stderr)
