"""From a frame to its handler. Each frame is validated against the table of operations first."""

from collections.abc import Callable
from typing import Any, TypeVar

from comms.protocol.errors import CommsError
from comms.protocol.inert import slug
from comms.protocol.operations import Operation
from comms.protocol.records import Record
from comms.protocol.validation import Validator

from .connection import Call, Connection

R = TypeVar("R", bound=Record)
Handler = Callable[[Any, Call, Any], R | None]


def handles(operation: type[Operation[R]]) -> Callable[[Handler[R]], Handler[R]]:
    """Mark a method as an operation's handler. It returns None if it parked or failed the call."""

    def mark(method: Handler[R]) -> Handler[R]:
        vars(method)["operation"] = operation
        return method

    return mark


class Router:
    def __init__(self, gate: Callable[..., object]) -> None:
        """Every valid request passes through `gate`, which calls its handler now or later."""
        self._gate = gate
        self.routes: dict[str, tuple[Validator[Any], Callable[[Call, Any], object]]] = {}

    def add(self, handlers: object) -> None:
        """Route to every method of this object that `handles` an operation."""
        for name, member in vars(type(handlers)).items():
            if operation := getattr(member, "operation", None):
                # A newer client's hello must get as far as its revision.
                validator = Validator(operation, lenient=operation.op == "hello")
                self.routes[operation.op] = validator, getattr(handlers, name)

    def dispatch(self, connection: Connection, frame: dict[str, Any]) -> None:
        """Raises only for a fault that ends the connection."""
        n, name = frame.pop("n", None), frame.pop("op", None)
        if type(n) is not int or type(name) is not str or n in connection.parked:
            raise CommsError("PROTOCOL", "A request needs a string `op` and an unused integer `n`.")
        is_first = connection.client is None
        if is_first != (name == "hello") or is_first != (n == 0):
            raise CommsError("PROTOCOL", "The first request, and no other, is `hello` with `n` 0.")
        call = Call(connection, n, frame.pop("human", False) is True and not connection.marked)
        connection.cycle.perform(call, self._handle, (call, name, frame))

    def _handle(self, call: Call, name: str, frame: dict[str, Any]) -> object:
        if call.connection.closing:  # its hello was refused when the cycle ran again
            return None
        if name not in self.routes:
            raise CommsError("PROTOCOL", f"This broker has no operation `{slug(name)}`.")
        validator, handler = self.routes[name]
        try:
            request = validator.check(frame)
        except ValueError as error:
            raise CommsError("BAD_INPUT", f"Bad {name}: {error}.") from None
        return self._gate(call, request, handler)
