"""OpenCode 1 as a worker.

Over ACP it retries in silence, repeats a broken answer, ends a cut one like any other and gives the
usage of a turn's last request only. The server behind its ACP says all this in its events, so the
driver takes the model's words and their usage from there.
"""

import base64
import json
import secrets
from typing import Literal

from comms.hosts import plugin
from comms.hosts.dialect import dig
from comms.hosts.headless import MCP_SERVER, SERVER, Event, Feed
from comms.hosts.opencode.worker import AGENT, OpenCode, free_port
from comms.hosts.project_files import project_files

_FATAL = ("APIError", "ProviderAuthError")  # of these errors, only the event has the status


class OpenCode1(OpenCode):
    _text = ""  # the ID of the part that holds the model's words
    _summary = ""  # the ID of the message in which it compacts the conversation
    _finish = ""  # why the last request ended
    _turn: Literal["asked", "running", "over"] = "over"  # as its events have it
    _result: Event | None = None  # of the prompt, which can overtake those

    def configure(self) -> list[str]:
        self._started: set[str] = set()  # the calls that have been noted
        model = {"model": self.plan.model} if self.plan.model else {}
        lent = self._lent()
        servers: Event = {name: {"enabled": name in lent} for name in self.user_servers(self.plan)}
        servers[SERVER] = {"type": "local", "command": MCP_SERVER, "enabled": True}
        servers[SERVER]["timeout"] = plugin.CALL_SECONDS * 1000
        config = {
            **model,
            "default_agent": AGENT,
            "agent": {AGENT: {**model, "mode": "primary", "permission": self._permissions()}},
            "mcp": servers,
            "instructions": project_files(self.plan, "AGENTS.md"),
            "share": "disabled",
            "experimental": {"continue_loop_on_deny": True},
            # A project chooses which of these run, and brings the programs.
            "lsp": False,
            "formatter": False,
        }
        self.environment |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": str(self._command_seconds * 1000),
        }
        return ["--pure", *self._serve()]

    def _serve(self) -> list[str]:
        """It listens in any case. With a password, nobody else on this machine can drive it."""
        port = free_port()
        password = secrets.token_hex()
        self.environment["OPENCODE_SERVER_USERNAME"] = SERVER
        self.environment["OPENCODE_SERVER_PASSWORD"] = password
        login = base64.b64encode(f"{SERVER}:{password}".encode()).decode()
        self.feed = Feed(port, "/global/event", {"Authorization": f"Basic {login}"})
        return ["--hostname", "127.0.0.1", "--port", str(port)]

    def hear(self, event: Event) -> None:
        match event:
            case {"payload": {"type": kind, "properties": {"sessionID": self._session} as facts}}:
                if self.busy:
                    self._happened(kind, facts)
            case {"error": {"data": {"errorName": name}}} if name in _FATAL:
                pass
            case _:
                super().hear(event)

    def _updated(self, update: Event) -> None:
        if number := update.get("toolCallId"):  # for a request for permission
            self._learn(number, update)
            if update.get("status") in ("completed", "failed"):
                del self._calls[number]

    def _happened(self, kind: str, facts: Event) -> None:
        match kind, facts:
            case "session.status", {"status": {"type": "busy"}}:
                self._turn = "running"
                self._echo()
            case "session.status", {"status": {"type": "retry", "message": said, "next": at}}:
                self._words.clear()
                self._retrying(said, at=at / 1000)
            case "session.status", {"status": {"type": "idle"}} if self._turn == "running":
                self._turn = "over"
                self._end_if_over()
            case "session.error", {"error": {"name": name, "data": data}} if name in _FATAL:
                raise self._failure(data.get("message", name), data.get("statusCode"))
            case "message.updated", {"info": {"role": "assistant", "summary": True, "id": number}}:
                self._summary = number
            case "message.part.delta", {"partID": self._text, "delta": piece}:
                self._wrote(piece)
            case "message.part.updated", {"part": part}:
                self._changed(part)

    def _changed(self, part: Event) -> None:
        match part:
            case {"type": "step-start" | "text", "messageID": self._summary}:
                pass  # no answer of the model's
            case {"type": "step-start"} if self._words:
                # It asks again after an answer that stopped with no reason given.
                self.garbled = True
            case {"type": "text", "id": number}:
                self._text = number
            case {"type": "tool", "callID": number, "tool": tool, "state": state}:
                if state["status"] != "pending" and number not in self._started:
                    self._started.add(number)
                    self._end_message()
                    command = dig(state, "input", "command") if tool == self.shell else None
                    self._called(tool, state.get("input"), command)
                if state["status"] in ("completed", "error"):
                    self._returned(state.get("output", state.get("error", "")), "error" in state)
            case {"type": "step-finish", "tokens": tokens}:
                self._finish = part.get("reason", "")
                self._spent(tokens, part.get("cost"))

    def _prompt(self) -> None:
        self._turn = "asked"
        super()._prompt()

    def _ended(self, result: Event) -> None:
        self._result = result
        self._end_if_over()

    def _end_if_over(self) -> None:
        if self._turn != "over" or (result := self._result) is None:
            return
        self._result = None
        if self._finish == "length":
            raise self._cut_off(filtered=False)
        super()._ended(result)
