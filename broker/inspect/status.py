"""The status of a session and of the broker, once or at each change."""

import os

from comms import __version__
from comms.protocol.operations import Done
from comms.protocol.operations.connection import GetStatus, Ping, Stop, Watch
from comms.protocol.records import BrokerState, Status
from comms.system.config import ConfigFile
from comms.system.home import Home

from ..consent.projection import Projection
from ..consent.requests import Requests
from ..mail.mailbox import Mailbox
from ..server.changes import HOME, Changes
from ..server.connection import Call
from ..server.listener import Listener
from ..server.router import handles


class StatusHandlers:
    def __init__(
        self,
        home: Home,
        config: ConfigFile,
        listener: Listener,
        changes: Changes,
        projection: Projection,
        requests: Requests,
        mailbox: Mailbox,
    ) -> None:
        self._home, self._config, self._listener, self._changes = home, config, listener, changes
        self._projection, self._requests, self._mailbox = projection, requests, mailbox

    def of(self, call: Call, revision: int | None = None) -> Status:
        viewer = self._projection.of(call)
        guarded = self._projection.holds.guarded()  # which also reads the config afresh
        return Status(
            session=self._mailbox.session_state(viewer.me) if viewer.me else None,
            broker=BrokerState(
                pid=os.getpid(),
                home=self._home.path,
                version=__version__,
                connections=len(self._listener.connections),
            ),
            requests=len(self._requests.open),
            grants=list(self._projection.contacts.grants.values()),
            guarded=[viewer.who(session.id) for session in guarded if viewer.sees(session.id)],
            config_error=self._config.error,
            revision=revision or self._changes.revision(HOME),
        )

    @handles(GetStatus)
    def status(self, call: Call, _: GetStatus) -> Status:
        self._projection.contacts.expire_grants()
        return self.of(call)

    @handles(Watch)
    def watch(self, call: Call, watch: Watch) -> None:
        self._changes.watch(call, HOME if watch.all else call.session.id, watch.after, self.of)

    @handles(Ping)
    def ping(self, call: Call, _: Ping) -> Done:
        return Done()

    @handles(Stop)
    def stop(self, call: Call, _: Stop) -> Status:
        call.connection.cycle.stop()
        status = self.of(call)
        # The others will start a new broker. A link is this one's own, and stops with it.
        links = [each for each in self._listener.connections if each.via == "link"]
        status.broker.connections -= len(links)
        return status
