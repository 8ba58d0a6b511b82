"""Saying hello, and naming a session."""

from collections.abc import Callable, Collection

from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.protocol.operations.sessions import Hello, Rename
from comms.protocol.records import Status, Welcome, Who

from ..server.connection import Call
from ..server.router import handles
from .arrivals import Arrivals, check_name
from .directory import Directory


class SessionHandlers:
    def __init__(
        self,
        directory: Directory,
        arrivals: Arrivals,
        status: Callable[[Call], Status],
        operations: Collection[str],
        make_way: Callable[[int], None],
    ) -> None:
        """`make_way` ends this broker in favour of one with that revision."""
        self._directory, self._arrivals = directory, arrivals
        self._status, self._operations, self._make_way = status, operations, make_way

    @handles(Hello)
    def hello(self, call: Call, hello: Hello) -> Welcome | None:
        if hello.protocol != wire.PROTOCOL:
            cause = f"The broker speaks protocol {wire.PROTOCOL}, not {hello.protocol}."
            fix = "Run comms broker stop with the broker's own version."
            raise CommsError("PROTOCOL", cause, fix)
        if hello.revision > wire.REVISION:
            self._make_way(hello.revision)
            call.fail(CommsError("BROKER_OUTDATED", "The broker is making way for a newer one."))
            return None
        if not hello.client:
            raise CommsError("BAD_INPUT", "Bad hello: `client` is required.")

        def only_look() -> Welcome:
            self._arrivals.admit_unsaved(call.connection, hello)
            return self._welcome(call)

        if not hello.receiver:
            call.if_unsaved = only_look
        self._arrivals.admit(call.connection, hello)
        return self._welcome(call)

    @handles(Rename)
    def rename(self, call: Call, request: Rename) -> Who:
        check_name(request.name)
        self._directory.update(call.session, name=request.name.strip())
        return call.session.who

    def _welcome(self, call: Call) -> Welcome:
        return Welcome(
            protocol=wire.PROTOCOL,
            capabilities=list(self._operations),
            marked=call.connection.marked,
            status=self._status(call),
        )
