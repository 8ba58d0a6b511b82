"""Clearing away what is over: sessions that a person forgets, and requests that no Yes can help.

Neither touches mail. A forgotten session keeps its row, contacts and waiting messages, and only
leaves the lists and gives up its name. `prune` is what deletes.
"""

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.sessions import Forget
from comms.protocol.records import Peer

from ..server.connection import Call
from ..server.cycle import Cycle
from ..server.router import handles
from ..server.session import Session
from ..sessions.directory import ID_PREFIX, Directory, ambiguous
from .projection import Projection
from .requests import Requests

SWEEP_SECONDS = 600


class Forgetting:
    def __init__(
        self, cycle: Cycle, directory: Directory, requests: Requests, projection: Projection
    ) -> None:
        self._cycle, self._directory = cycle, directory
        self._requests, self._projection = requests, projection
        directory.went_offline.after_commit(lambda session: self.clear_dead_requests())
        cycle.later(0, self._sweep)  # terminals also close while no broker runs

    def _sweep(self) -> None:
        self._cycle.later(SWEEP_SECONDS, self._sweep)
        self.clear_dead_requests()

    @handles(Forget)
    def forget(self, call: Call, request: Forget) -> Peer:
        session = self._offline(request.peer, call.connection.scope)
        # With the name freed, an agent could take it and draw the mail meant for its holder.
        if call.connection.marked or (call.connection.session and call.session.agent):
            call.require_human("forget a session")
        self._directory.update(session, forgotten=True)
        self.clear_dead_requests()
        return self._projection.of(call).peer(session)

    def clear_dead_requests(self) -> None:
        for request in list(self._requests.open.values()):
            # One that a call waits for is alive, and an unstored one is a card on some screen.
            if request.waiters or not request.stored or not request.session:
                continue
            asker = self._directory.sessions[request.session]
            if asker.is_gone or self._requests.kind_of(request).is_dead(request):
                self._requests.close(request, None)

    def _offline(self, name: str, scope: str) -> Session:
        found = [session for session in self._directory.named(name) if not session.forgotten]
        exact = self._directory.sessions.get(name.removeprefix(ID_PREFIX))
        if exact and exact not in found:
            found.append(exact)
        found = [session for session in found if session.scope == scope]
        offline = [session for session in found if session.presence == "offline"]
        if len(offline) > 1:
            raise ambiguous(name, offline)
        if offline:
            return offline[0]
        if found:
            cause = f"{name!r} is {found[0].presence}. Only an offline session can be forgotten."
            raise CommsError(
                "NOT_ALLOWED", cause, Hint("To end the contact, run {}.", Do("revoke", "PEER"))
            )
        cause = f"No session is called {name!r}."
        raise CommsError(
            "UNKNOWN_PEER", cause, Hint("Run {} to see them.", Do("peers", known=True))
        )
