"""Answering with a long list over several cycles, so that mail passes in between."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from .connection import Call

Item = TypeVar("Item")
Shown = TypeVar("Shown")
_STEP = 500  # items in one cycle: a few milliseconds


def answer_in_steps(
    call: Call,
    items: Sequence[Item],
    show: Callable[[Item], Shown | None],
    answer: Callable[[list[Shown]], object],
    each_cycle: int = _STEP,
) -> None:
    """`show` gives None for an item that has gone meanwhile."""

    def step(start: int, earlier: list[Shown]) -> None:
        shown = earlier + list(filter(None, map(show, items[start : start + each_cycle])))
        if start + each_cycle >= len(items):
            return call.reply(answer(shown))
        call.park()
        call.connection.cycle.later(0, go_on, start + each_cycle, shown)

    def go_on(start: int, earlier: list[Shown]) -> None:
        if call.is_parked:
            call.run(step, start, earlier)

    step(0, [])
