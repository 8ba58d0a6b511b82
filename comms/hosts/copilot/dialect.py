"""What Copilot CLI's reports mean, beyond what the bridge says for every host."""

from __future__ import annotations

import os

from comms.hosts.bridge.dialect import BridgeDialect
from comms.hosts.dialect import patched_files, text, whole_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.hosts.dialect import Json


class CopilotDialect(BridgeDialect):
    def host_pid(self) -> int:
        """The server's parent is only the extension, and no shell command descends from that."""
        return int(os.environ.get("COPILOT_EXTENSION_PARENT_PID") or os.getppid())

    def writes(self, payload: Json) -> list[str]:
        match text(payload, "tool_name"):
            case "edit" | "create":
                return [whole_text(payload, "tool_input", "path")]
            case "apply_patch":
                return patched_files(whole_text(payload, "tool_input"))
        return []


DIALECT = CopilotDialect()
