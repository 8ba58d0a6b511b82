"""Claude Code in its streaming print mode."""

import glob
import json
import os
import uuid
from collections.abc import Mapping, Sequence
from typing import ClassVar

from comms.hosts.claude import project
from comms.hosts.headless import (
    MCP_SERVER,
    THINKING,
    Driver,
    Event,
    Failure,
    last_events,
    text_of,
    write_private,
)

_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def _config_folder() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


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
    forks = True
    project_skills = (".claude/skills",)

    @staticmethod
    def arguments(model: str | None, tools: list[str], write: bool) -> list[str]:
        # A project's own settings could add hooks, and other MCP servers would pass the list.
        return [
            *("-p", "--permission-mode", "dontAsk", "--setting-sources", "user"),
            *("--strict-mcp-config", f"--tools={','.join(tools)}"),
            *(["--model", model] if model else []),
        ]

    @staticmethod
    def thinking(effort: str, args: Sequence[str]) -> list[str]:
        return [] if "--effort" in args else ["--effort", THINKING[effort]]

    @staticmethod
    def user_skills() -> list[str]:
        return [os.path.join(_config_folder(), "skills")]

    @staticmethod
    def model_of(conversation: str) -> str | None:
        for event in last_events(_config_folder(), f"projects/*/{glob.escape(conversation)}.jsonl"):
            match event:
                case {"type": "assistant", "requestedModel": str(model)}:
                    return model  # a gateway may answer under another name
                case {"type": "assistant", "message": {"model": str(model)}}:
                    if not model.startswith("<"):  # its own error texts are by <synthetic>
                        return model
        return None

    def open(self, folder: str) -> list[str]:
        self.ready = True
        servers = {"mcpServers": {"comms": {"command": MCP_SERVER[0], "args": MCP_SERVER[1:]}}}
        settings = json.dumps({"permissions": {"deny": project.denials(self.plan)}})
        arguments = [
            *("--input-format", "stream-json", "--output-format", "stream-json"),
            *("--verbose", "--replay-user-messages", "--mcp-config", json.dumps(servers)),
            *("--allowedTools", ",".join([*(self.plan.tools or ()), "mcp__comms"])),
            *("--settings", write_private(f"{folder}/settings.json", settings)),
            *("--add-dir", *project.folders(self.plan)),
        ]
        self.environment["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
        if self.context:
            return [*arguments, "--resume", self.context]
        if self.plan.fork:
            return [*arguments, f"--resume={self.plan.fork}", "--fork-session"]
        return arguments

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
