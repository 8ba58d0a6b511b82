"""Wait for a command's sends and asks: show their cards one at a time, and their progress."""

from __future__ import annotations

import os
import sys
import time

from comms.client.calls import Call
from comms.protocol.errors import CommsError
from comms.protocol.records import Card

from ..render import cards
from ..render.text import clip, paint, wants_colour
from .run import Run

_STATES = {"stored": "not read yet", "offered": "arriving", "admitted": "read"}


def wait_for(run: Run, calls: list[Call]) -> None:
    """Returns when every call is done. Ctrl-C ends those that are left as interrupted."""
    client, told = run.connect(), set()
    progress = _Progress(run)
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
                client.pump(progress.show(waiting))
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
            call.error = cards.for_person(call.error)


def _interrupt(call: Call) -> None:
    if call.card:
        call.error = CommsError("INTERRUPTED", "Interrupted before approval.", "Nothing was sent.")
    elif call.receipt:
        call.error = CommsError("INTERRUPTED", "Stopped waiting.")
    else:
        check = f"To see whether it was stored: comms inspect --request {call.args['id']}"
        call.error = CommsError("INTERRUPTED", "Interrupted while sending.", check)


def _notice(run: Run, call: Call) -> str:
    if call.card and not run.human:
        return f"Waiting for a person to run comms approve: {call.card.title}"
    return cards.outlook(call.receipt) if call.receipt else ""


def _decide(run: Run, card: Card, calls: list[Call]) -> None:
    """Show one card until it is answered here, or settled elsewhere."""
    import asyncio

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

    client.call("ping")  # everything is sent before the card takes over
    if not stands():
        return
    try:
        if (yes := asyncio.run(while_it_stands())) is not None:
            client.call("decide", request=card.id, answer="yes" if yes else "no", human=True)
    except CommsError as error:
        if error.code == "INTERRUPTED":
            raise KeyboardInterrupt from None
        if error.code != "CARD_VOID":
            raise


class _Progress:
    """One line on a terminal's stderr that says what the asks are waiting for."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._live = os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._since: float | None = None

    def show(self, waiting: list[Call]) -> float:
        """Returns the seconds until it wants to be drawn again."""
        receipts = [call.receipt for call in waiting if call.receipt]
        if self._live and receipts:
            self._since = self._since or time.monotonic()
            seconds = time.monotonic() - self._since
            whom = ", ".join(f"{r.to.name} ({_STATES.get(r.state, r.state)})" for r in receipts)
            clock = f"{seconds:.0f}s/{waiting[0].args['timeout']:g}s "
            line = [
                ("key", "◐◓◑◒"[int(seconds * 4) % 4] + " "),
                ("dim", clock),
                ("", f"Waiting for {whom}"),
            ]
            self._draw(paint([clip(line, self._run.err_width - 1)], wants_colour()))
            return 0.25
        return 5.0

    def clear(self) -> None:
        if self._since:
            self._draw("")

    def _draw(self, text: str) -> None:
        print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
