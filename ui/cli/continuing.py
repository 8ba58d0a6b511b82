"""The card by which a terminal continues an offline session."""

from __future__ import annotations

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.sessions import FindContinuable
from comms.protocol.records import Who
from comms.system import identity

from .run import PREFIX, Invocation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.client.session import Session
    from comms.protocol.operations.sessions import Continuable


def before_joining(run: Invocation, name: str | None, resume: str | None) -> bool:
    """Settle whom `join` acts as. Returns whether that is an existing session, named by its ID."""
    if resume is not None:
        if _find(FindContinuable(name=resume)).is_id:
            run.session_id = resume
            return True
        take_over(run, resume)
    elif name is not None and run.full_screen and run.is_terminal:
        _offer(run, name)
    return False


def _offer(run: Invocation, name: str) -> None:
    """No, or several to choose from, leaves this terminal to be a namesake."""
    limits.check_label("name", name)
    found = _find(_here(name.strip())).ids
    if not found or _is_named(run, name):
        return
    if len(found) > 1:
        way = f"To continue one: {PREFIX} join --resume ID"
        return run.hint(f"{len(found)} offline sessions have that name: {', '.join(found)}. {way}")
    _ask(run, f"id:{found[0]}")


def take_over(run: Invocation, name: str) -> Who:
    if not run.human:
        raise CommsError("HUMAN_REQUIRED", "Only a person can continue another session.")
    # Before this terminal has a session, which could take a default name from the one meant.
    if len(found := _find(FindContinuable(name=name)).ids) == 1:
        name = f"id:{found[0]}"
    if not (me := _ask(run, name)):
        raise CommsError("DECLINED", "You said No.", "Nothing has changed.")
    return me


def _ask(run: Invocation, peer: str) -> Who | None:
    from ..screens import terminal

    async def ask(session: Session) -> Who | None:
        if await session.continue_as(peer):
            return Who(id=session.id, name=session.name)
        return None

    return run.with_session(ask, terminal.confirm)


def _here(name: str) -> FindContinuable:
    return FindContinuable(name=name, folder=identity.surroundings()["cwd"])


def _find(request: FindContinuable) -> Continuable:
    """On a connection that is nobody, so that looking makes no session for this terminal."""
    from comms.client.blocking import Client

    client = Client(identity.surroundings())
    try:
        return client.request(request)
    finally:
        client.close()


def _is_named(run: Invocation, name: str) -> bool:
    """Whether this terminal has that name already, and so has chosen before."""
    session = run.call("status")["session"]
    run.close()
    return bool(session) and session["name"] == name
