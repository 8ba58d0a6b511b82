"""The stages of a task that a worker has, and what leads from one to the next. Pure.

    work      a generation of its worker is queued or running
    check     comms runs the checks on its commit
    review    the card's reviewer reads it
    land      it is being put on the target
    fix       it is about to go back to its worker
    paused    its worker was cut short by a limit, a login or a reboot, and can go on
    attached  a person has taken its worker over
    ready     it is a person's turn, and nothing is known against it
    stuck     it is a person's turn, because of a problem

A task with no worker, or a finished one, has no stage. `prepare` is only how the start of `work`
is shown. A stage that is due is shown as `paused` while its run is halted.

A stage is stored before anything is done for it. Whoever is there to do it then finds it due, so a
kill anywhere resumes at the same stage.

An event leads to a row of stages. The task goes to the first that its terms provide for, and
otherwise to the last. So `land` is reached in only two ways: through every check and review that
the card named, or because somebody asked.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from comms.protocol.task_records import Stage

Event = Literal[
    "queued",  # a generation of its worker
    "committed",  # there is a new attempt, made by its worker, a hook or a person who attached
    "edited",  # there is a new attempt that nobody has said is complete
    "interrupted",
    "passed",  # its checks
    "approved",  # by the card's reviewer
    "faulted",  # something that its worker can mend
    "objected",  # something that needs a person
    "cleared",  # somebody approved what had needed a person
    "asked",  # somebody wants it landed
    "attached",
    "taken",  # by a session, or off the board
]


class Situation(NamedTuple):
    """What the card provides for."""

    checks: bool = False
    reviewer: bool = False
    lands: bool = False
    rounds_left: bool = False


MOVING = ("work", "check", "review", "land", "fix", "paused")  # comms takes these further
DUE = MOVING[1:]  # and these it does through the runner

_PROVIDED: dict[Stage | None, Callable[[Situation], bool]] = {
    "check": lambda situation: situation.checks,
    "review": lambda situation: situation.reviewer,
    "land": lambda situation: situation.lands,
    "fix": lambda situation: situation.rounds_left,
}
_ONWARD: tuple[Stage, ...] = ("check", "review", "land", "ready")
_BACK: tuple[Stage, ...] = ("fix", "stuck")

TABLE: dict[Stage | None, dict[Event, tuple[Stage | None, ...]]] = {
    None: {"asked": ("land",)},
    "work": {"committed": _ONWARD, "faulted": _BACK, "interrupted": ("paused",)},
    "check": {"passed": _ONWARD[1:], "faulted": _BACK, "edited": ("ready",), "asked": ("land",)},
    "review": {"approved": _ONWARD[2:], "faulted": _BACK, "edited": ("ready",), "asked": ("land",)},
    "land": {"committed": _ONWARD, "faulted": _BACK, "edited": ("ready",), "asked": ("land",)},
    "fix": {"asked": ("land",)},
    "paused": {"asked": ("land",)},
    "attached": {"committed": _ONWARD, "faulted": _BACK, "edited": ("ready",)},
    "ready": {"edited": ("ready",), "asked": ("land",)},
    "stuck": {"edited": ("ready",), "cleared": ("ready",), "asked": ("land",)},
}
ANYWHERE: dict[Event, tuple[Stage | None, ...]] = {
    "queued": ("work",),
    "objected": ("stuck",),
    "attached": ("attached",),
    "taken": (None,),
}


def allows(stage: Stage | None, event: Event) -> bool:
    return event in ANYWHERE or event in TABLE[stage]


def after(stage: Stage | None, event: Event, situation: Situation) -> Stage | None:
    """An event that a stage does not allow has been overtaken, and changes nothing."""
    if not allows(stage, event):
        return stage
    *optional, otherwise = ANYWHERE.get(event) or TABLE[stage][event]
    return next((each for each in optional if _PROVIDED[each](situation)), otherwise)
