"""Saying hello, and a session's name and topic."""

from collections.abc import Callable, Collection

from comms.protocol import limits, wire
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations import Done
from comms.protocol.operations.sessions import Hello, Rename, SetTopic
from comms.protocol.records import Status, Welcome, Who

from ..server.connection import Call
from ..server.router import handles
from .arrivals import Arrivals
from .directory import Directory
from .names import Names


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
        self._names = Names(directory)
        self._status, self._operations, self._make_way = status, operations, make_way

    @handles(Hello)
    def hello(self, call: Call, hello: Hello) -> Welcome | None:
        if hello.protocol != wire.PROTOCOL:
            cause = f"The broker speaks protocol {wire.PROTOCOL}, not {hello.protocol}."
            fix = Hint("Run {} with the broker's own version.", Do("broker stop"))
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
        session, connection = call.session, call.connection
        # An agent's adapter passes on what the person typed. In its shell, either may have typed.
        is_adapter = self._directory.receivers.get(session.id) is connection
        if request.by_agent:
            self._names.take(session, request.name)
        elif session.agent and connection.marked and not is_adapter:
            self._names.take_in_shell(session, request.name)
        else:
            self._names.give(session, request.name)
        return session.who

    @handles(SetTopic)
    def set_topic(self, call: Call, request: SetTopic) -> Done:
        if topic := " ".join(request.topic.split()):
            limits.check_label("topic", topic)
        self._directory.update(call.session, topic=topic)
        return Done()

    def _welcome(self, call: Call) -> Welcome:
        return Welcome(
            protocol=wire.PROTOCOL,
            capabilities=list(self._operations),
            marked=call.connection.marked,
            status=self._status(call),
        )
