"""Claude Code in its streaming print mode."""

import json
import uuid
from collections.abc import Mapping
from typing import ClassVar

from comms.hosts.headless import MCP_SERVER, Driver, Event, Failure, text_of

_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Claude(Driver):
    title = "Claude Code"
    reading = ("Read", "Grep", "Glob")
    writing = ("Bash", "Edit", "Write", "NotebookEdit")
    optional = ("WebFetch", "WebSearch")
    allowed: ClassVar[Mapping[str, str | None]] = {
        "--effort": "low|medium|high|xhigh|max",
        "--max-budget-usd": r"\d+(\.\d+)?",
        "--system-prompt": "[^-].*",
        "--append-system-prompt": "[^-].*",
        "--disable-slash-commands": None,
    }
    aliases = ("default", "best", "fable", "opus", "opusplan", "sonnet", "haiku")

    @staticmethod
    def arguments(model: str | None, tools: list[str], write: bool) -> list[str]:
        # A project's own settings could add hooks, and other MCP servers would pass the list.
        return [
            *("-p", "--permission-mode", "dontAsk", "--setting-sources", "user"),
            *("--strict-mcp-config", f"--tools={','.join(tools)}"),
            *(["--model", model] if model else []),
        ]

    def open(self, folder: str) -> list[str]:
        self.ready = True
        servers = {"mcpServers": {"comms": {"command": MCP_SERVER[0], "args": MCP_SERVER[1:]}}}
        return [
            *("--input-format", "stream-json", "--output-format", "stream-json"),
            *("--verbose", "--replay-user-messages", "--mcp-config", json.dumps(servers)),
            *("--allowedTools", ",".join([*(self.plan.tools or ()), "mcp__comms"])),
            *(["--resume", self.context] if self.context else []),
        ]

    def say(self, text: str) -> None:
        message = {"role": "user", "content": text}
        self.outgoing.append({"type": "user", "uuid": str(uuid.uuid4()), "message": message})

    def hear(self, event: Event) -> None:
        match event:
            case {"type": "system", "subtype": "init", "model": model}:
                self._check_model(model)
                self.context = event["session_id"]
            case {"type": "user", "isReplay": True, "message": {"content": content}}:
                self._echoed(text_of(content), event["session_id"])
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if block.get("type") == "tool_result":
                        self._returned(text_of(block.get("content")))
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                self._answered(text_of(blocks))
                for block in blocks:
                    if block.get("type") == "tool_use":
                        self._called(block["name"], block.get("input"))
            case {"type": "result"}:
                self._ended(event)

    def _ended(self, result: Event) -> None:
        usage = result.get("usage", {})
        models = result.get("model_usage_since_last_result", {}).values()
        # For a model that it does not know, it guesses a price.
        priced = all(model.get("costBasis") != "unknown" for model in models)
        self._count(
            input_tokens=sum(usage.get(key) or 0 for key in _INPUT),
            output_tokens=usage.get("output_tokens"),
            cost_usd=sum(model.get("costUSD", 0) for model in models) if priced else None,
        )
        if result.get("is_error") or result.get("subtype") != "success":
            said = result.get("result") or "\n".join(result.get("errors", ()))
            raise Failure("Claude Code's turn ended in an error.", said)
        self.busy = False
