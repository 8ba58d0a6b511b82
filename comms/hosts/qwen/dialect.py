"""How Qwen Code words its hooks, and how it is woken. It has one session at a time."""

from __future__ import annotations

import os

from comms.hosts import events
from comms.hosts.dialect import Dialect, text, whole_text
from comms.hosts.qwen import HOST
from comms.protocol.errors import CommsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.hosts.dialect import Json
    from comms.hosts.events import Event

# tool: the argument that names its file
EDITORS = {"edit": "file_path", "write_file": "file_path", "notebook_edit": "notebook_path"}
_INBOX_SECONDS = 10


class QwenDialect(Dialect):
    calls_by_name = True
    tools_lag = 1.0
    hooks_when_due = True

    def first_session(self) -> str:
        """The server gets the variable that marks shell commands, and must not pass for one."""
        return os.environ.pop(HOST.shell_variable, "")

    def read(self, payload: Json) -> Event:
        event = super().read(payload)
        if event.name == events.PROMPTED and not event.prompt:
            event.name = "ToolResults"  # it reports those as a prompt, though the turn goes on
        return event

    def writes(self, payload: Json) -> list[str]:
        if argument := EDITORS.get(text(payload, "tool_name")):
            return [whole_text(payload, "tool_input", argument)]
        return []

    def shows(self, event: str) -> bool:
        return event == events.STOPPING

    def start_turn(self, session: str, words: str) -> None:
        """By the inbox that it opens to its own child processes (its "Cross-Session Protocol")."""
        import json
        import socket

        path = os.environ.get("QWEN_CODE_MESSAGING_SOCKET")
        if not path:
            fix = "Turn on agents.crossSessionMessaging in its settings."
            raise CommsError("SETUP_FAILED", "Qwen Code has no session inbox.", fix)
        token = os.environ.get("QWEN_CODE_MESSAGING_TOKEN", "")
        frames = (
            {"type": "auth", "token": token},
            {
                "type": "user",
                "msgId": os.urandom(16).hex(),
                "toSessionId": session,
                "message": {"role": "user", "content": words},
            },
        )
        lines = "".join(json.dumps({"msgV": 1, **frame}) + "\n" for frame in frames)
        try:
            with socket.socket(socket.AF_UNIX) as inbox:
                inbox.settimeout(_INBOX_SECONDS)
                inbox.connect(path)
                inbox.sendall(lines.encode())
                inbox.shutdown(socket.SHUT_WR)
                inbox.recv(1)  # it closes once it has read them
        except OSError as error:
            raise CommsError("SETUP_FAILED", f"Cannot reach Qwen Code's inbox: {error}.") from None


DIALECT = QwenDialect()
