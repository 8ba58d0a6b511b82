"""The broker's door: each frame is validated here before any handler sees it."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.inert import slug
from comms.protocol.validation import explain

from ..core import Core
from ..server.connection import Call, Connection


class Arguments(BaseModel):
    # Each model is built at its first use, which a cold start need not wait for.
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


Word = Annotated[str, Field(max_length=limits.LABEL_CHARS + 10)]
Count = Annotated[int, Field(ge=0, lt=2**62)]

A = TypeVar("A", bound=Arguments)
Handler = Callable[[Core, Call, A], object]
OPS: dict[str, tuple[type[Arguments], Handler[Any]]] = {}


def op(name: str, model: type[A]) -> Callable[[Handler[A]], Handler[A]]:
    """Register a handler. It returns the result, raises CommsError, or parks and returns None."""

    def register(handler: Handler[A]) -> Handler[A]:
        OPS[name] = model, handler
        return handler

    return register


def dispatch(core: Core, connection: Connection, frame: dict[str, Any]) -> None:
    """Raises only for a fault that ends the connection."""
    n, name = frame.pop("n", None), frame.pop("op", None)
    if type(n) is not int or type(name) is not str or n in connection.parked:
        raise CommsError("PROTOCOL", "A request needs a string `op` and an unused integer `n`.")
    if not (connection.client is None) == (name == "hello") == (n == 0):
        raise CommsError("PROTOCOL", "The first request, and no other, is `hello` with `n` 0.")
    call = Call(connection, n)
    call.human = frame.pop("human", False) is True and not connection.marked
    call.run(_handle, core, call, name, frame)


def _handle(core: Core, call: Call, name: str, frame: dict[str, Any]) -> object:
    if name not in OPS:
        raise CommsError("PROTOCOL", f"This broker has no operation `{slug(name)}`.")
    if len(call.connection.parked) >= limits.OPEN_CALLS and name in (
        "send",
        "ask",
        "take",
        "watch",
    ):
        cause = f"This connection has reached the limit of {limits.OPEN_CALLS:,} open calls."
        raise CommsError("BROKER_BUSY", cause)
    model, handler = OPS[name]
    try:
        arguments = model.__pydantic_validator__.validate_python(frame)
    except ValidationError as error:
        raise CommsError("BAD_INPUT", f"Bad {name}: {explain(error, model)}.") from None
    return handler(core, call, arguments)
