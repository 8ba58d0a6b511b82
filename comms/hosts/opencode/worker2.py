"""OpenCode 2 as a worker. Profiles name its tools as version 1 does, so one profile serves both.

It has no switch that leaves out plugins. So its settings turn off all but its built-in ones, and
add worker2.js, which also reports what ACP leaves out.
"""

import json
import os
import secrets
import time
from datetime import datetime

from comms.hosts import plugin
from comms.hosts.dialect import dig
from comms.hosts.headless import MCP_SERVER, SERVER, START_SECONDS, Event, Failure, Feed
from comms.hosts.opencode import rules
from comms.hosts.opencode.worker import AGENT, OpenCode, free_port
from comms.hosts.project_files import project_files
from comms.hosts.steps import shipped

_TOOLS = {
    "bash": ["shell"],
    "edit": ["edit", "write", "patch"],
}  # by a profile's names for them
_NOT_LOGGED_IN = -32000


class OpenCode2(OpenCode):
    _message = ""  # the ID of the one that the model is writing
    _openings_left = 4
    _resets_at: float | None = None  # by the provider's last response

    def configure(self) -> list[str]:
        model = {"model": self.plan.model} if self.plan.model else {}
        timeout = {"startup": START_SECONDS * 1000, "execution": plugin.CALL_SECONDS * 1000}
        server = {"type": "local", "command": MCP_SERVER, "timeout": timeout}
        permissions = rules.as_list(self._permissions())
        config = {
            **model,
            "default_agent": AGENT,
            "agents": {AGENT: {**model, "mode": "primary", "permissions": permissions}},
            "policies": [each for file in self._project() for each in dig(file, "policies") or ()],
            "plugins": ["-*", "opencode.*", self._plugin()],
            "mcp": {"servers": {SERVER: server}},
            "instructions": project_files(self.plan, "AGENTS.md"),
            "share": "disabled",
            "lsp": False,
            "formatter": False,
        }
        self.environment |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        }
        return []

    def _plugin(self) -> Event:
        folder = os.path.join(self.places.own, "opencode-plugin")
        os.makedirs(folder, exist_ok=True)
        self._write("opencode-plugin/index.js", shipped("opencode/worker2.js"))
        self.feed = Feed(free_port(), "/", {"Authorization": secrets.token_hex()})
        options = {
            "tools": [each for tool in self.plan.tools or () for each in _TOOLS.get(tool, [tool])],
            "servers": [SERVER, *self._lent()],
            "startMs": START_SECONDS * 1000,
            "commandMs": self._command_seconds * 1000,
            "port": self.feed.port,
            "password": self.feed.headers["Authorization"],
        }
        return {"package": folder, "options": options}

    def _opened(self, result: Event) -> None:
        """The permissions are the agent's, and a person may have changed that on its screen."""
        opened = super()._opened
        mode = {"sessionId": self.context or result["sessionId"], "modeId": AGENT}
        self._request("session/set_mode", mode, lambda _: opened(result))

    def hear(self, event: Event) -> None:
        match event:
            case {"tokens": tokens}:
                self._spent(tokens, event.get("cost"))
            case {"error": _} if not self.ready and self._openings_left:
                # It gives its plugins ten seconds to list the models, which a busy machine exceeds.
                self._openings_left -= 1
                self._initialized({})
            case {"retryAfter": seconds}:
                self._resets_at = time.time() + seconds if seconds else None
            case _:
                super().hear(event)

    def _updated(self, update: Event) -> None:
        match update:
            case {"_meta": {"opencode/retry": {"error": error, "nextRetryAt": at}}}:
                self._echo()
                when = datetime.fromisoformat(at).timestamp()
                self._retrying(error.get("message", ""), error.get("status"), when)
            case {"sessionUpdate": "agent_message_chunk", "messageId": message}:
                # It tells the model to go on with a cut or broken answer, and it may start again.
                if self._words and message != self._message:
                    self.garbled = True
                self._message = message
                super()._updated(update)
            case {"sessionUpdate": "tool_call", "toolCallId": number}:
                self._echo()
                self._learn(number, update)  # its arguments follow
            case _:
                super()._updated(update)

    def _failure_of(self, error: Event) -> Failure:
        if error.get("code") == _NOT_LOGGED_IN:
            error = {**error, "code": 401}
        return super()._failure_of(error)

    def _failure(
        self, said: str, status: int | None = None, resets_at: float | None = None
    ) -> Failure:
        return super()._failure(said, status, resets_at or self._resets_at)

    def _ended(self, result: Event) -> None:
        if self.refused and result.get("stopReason") == "cancelled":  # a refusal ends its turn
            result = {"stopReason": "end_turn"}
        super()._ended(result)
