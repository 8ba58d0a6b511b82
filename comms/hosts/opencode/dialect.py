"""What OpenCode's reports mean, beyond what the bridge says for every host."""

from __future__ import annotations

from comms.hosts.bridge.dialect import BridgeDialect
from comms.hosts.dialect import patched_files, text, whole_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.hosts.dialect import Json


class OpenCodeDialect(BridgeDialect):
    def writes(self, payload: Json) -> list[str]:
        match text(payload, "tool_name"):
            case "edit" | "write":
                # The first is version 1's name for it.
                return [whole_text(payload, "tool_input", name) for name in ("filePath", "path")]
            case "apply_patch" | "patch":
                return patched_files(whole_text(payload, "tool_input", "patchText"))
        return []

    def may_block_stop(self, attended: bool) -> bool:
        """A plugin hears of a turn's end only when it is over."""
        return False


DIALECT = OpenCodeDialect()
