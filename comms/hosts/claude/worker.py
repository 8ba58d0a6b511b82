"""Claude Code in its streaming print mode.

Its rules allow the profile's tools, and edits within the worker's folders. It still asks about
files that it protects, which include build files such as .npmrc, and the driver answers.
"""

import glob
import json
import os
import re
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import ClassVar

from comms.hosts import read_rules
from comms.hosts.claude import project
from comms.hosts.dialect import dig
from comms.hosts.headless import (
    MCP_SERVER,
    SERVER,
    START_SECONDS,
    THINKING,
    Driver,
    Event,
    last_events,
    text_of,
)
from comms.hosts.project_files import folders, settings_in
from comms.protocol.worker_records import Plan

_MACHINE = (
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
_COST = re.compile(r"cost:\s+\$([\d.]+)")
_REFUSAL = "This worker's profile does not allow that."
_EDITING = ("Edit", "Write", "NotebookEdit")
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def _config_folder() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


class Claude(Driver):
    title = "Claude Code"
    reading = ("Read", "Grep", "Glob")
    writing = ("Bash", *_EDITING)
    shell = "Bash"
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
    project_settings = ".claude"
    _was_cut = False  # its last message ended at the token limit, so the next goes on with it
    _resets_at: float | None = None
    _cost_before: float | None = None  # of the conversation, when this generation began
    _cost_of_turns = 0.0  # of those that have ended since
    _goes_on = False  # the next text belongs to the same answer as the last

    @staticmethod
    def arguments(plan: Plan) -> list[str]:
        # A project's own settings could add hooks, and other MCP servers would pass the list.
        return [
            *("-p", "--permission-mode", "manual", "--setting-sources", "user"),
            *("--strict-mcp-config", f"--tools={','.join(plan.tools or ())}"),
            *(["--model", plan.model] if plan.model else []),
        ]

    @staticmethod
    def thinking(effort: str, args: Sequence[str]) -> list[str]:
        return [] if "--effort" in args else ["--effort", THINKING[effort]]

    @staticmethod
    def user_skills() -> list[str]:
        return [os.path.join(_config_folder(), "skills")]

    @staticmethod
    def user_servers(plan: Plan) -> dict[str, Event]:
        """Those for every project, and those that the user added for this one."""
        folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~")
        (settings,) = settings_in([os.path.join(folder, ".claude.json")])
        local = dig(settings, "projects", plan.origin or plan.tree, "mcpServers")
        return {**(dig(settings, "mcpServers") or {}), **(local or {})}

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

    def unreadable(self, paths: Sequence[str]) -> list[str]:
        rules = project.denials(self.plan)
        rules += project.forbidding(os.path.join(_config_folder(), "settings.json"))
        rules += project.forbidding(f"{_MACHINE}/managed-settings.json")
        return read_rules.covered(self.plan, rules, paths)

    def open(self) -> list[str]:
        self.ready = True
        self._message: Event = {}  # the usage of the message that is being written
        self._unpriced: dict[str, Event] = {}  # that of others, by the request for their cost
        # A rule of the user's may allow every edit, so this hook keeps them to its folders.
        guard = {"matcher": "|".join(_EDITING), "hookCallbackIds": ["edit"]}
        self._control("initialize", hooks={"PreToolUse": [guard]})
        self._ask_cost({})  # a conversation that is resumed has cost something already
        own = {"command": MCP_SERVER[0], "args": MCP_SERVER[1:]}
        servers = {
            name: {**server, "alwaysLoad": True}
            for name, server in {**self._lent(), SERVER: own}.items()
        }
        allowed = [tool for tool in self.plan.tools or () if tool not in _EDITING]
        allowed += [f"mcp__{name}" for name in servers]
        if self.plan.write:
            allowed += [project.within("Edit", folder, "**") for folder in self._writable]
        settings = {"permissions": {"allow": allowed, "deny": project.denials(self.plan)}}
        arguments = [
            *("--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
            *("--replay-user-messages", "--include-partial-messages"),
            *("--permission-prompt-tool", "stdio"),
            *(
                "--mcp-config",
                self._write_servers("servers.json", json.dumps({"mcpServers": servers})),
            ),
            *("--settings", self._write("settings.json", json.dumps(settings))),
            *("--add-dir", *folders(self.plan)),
        ]
        defaults = {
            "MCP_CONNECT_TIMEOUT_MS": START_SECONDS,
            "BASH_DEFAULT_TIMEOUT_MS": self._command_seconds,
            "BASH_MAX_TIMEOUT_MS": self._command_seconds * 2,
        }
        for name, seconds in defaults.items():
            self.environment[name] = os.environ.get(name) or str(seconds * 1000)
        self.environment["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
        self.caveats.append(
            "A subfolder's CLAUDE.md, and rules in .claude/rules that name `paths`, are not loaded"
            " for you. Read any that apply to the files you work on."
        )
        # A slow command would go on in the background, and be killed when the turn ends.
        self.environment["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
        if self.context:
            return [*arguments, "--resume", self.context]
        if self.plan.fork:
            return [*arguments, f"--resume={self.plan.fork}", "--fork-session"]
        return arguments

    def say(self, text: str) -> None:
        message = {"role": "user", "content": text}
        # Unmarked, it would send the model every file that an @ in the text happens to name.
        said = {"type": "user", "message": message, "client_composed": True}
        self.outgoing.append({**said, "uuid": str(uuid.uuid4())})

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
                        self._returned(text_of(block.get("content")), block.get("is_error", False))
            case {"type": "assistant", "message": {"model": "<synthetic>"}}:
                pass  # its own words on an error, which the result repeats
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                self._spoke(blocks)
            case {"type": "stream_event", "event": streamed}:
                self._streamed(streamed)
            case {"type": "control_request", "request_id": number, "request": request}:
                hook = request["subtype"] == "hook_callback"
                answer = self._guard(request["input"]) if hook else self._decide(request)
                response = {"subtype": "success", "request_id": number, "response": answer}
                self.outgoing.append({"type": "control_response", "response": response})
            case {"type": "control_response", "response": {"request_id": number} as response}:
                self._priced(number, dig(response, "response", "text") or "")
            case {"type": "system", "subtype": "api_retry", "error_status": status}:
                at = time.time() + event["retry_delay_ms"] / 1000
                self._retrying(f"{status or ''} {event['error']}".strip(), status, at)
            case {"type": "system", "subtype": "compact_boundary", "compact_metadata": summarised}:
                # The request for the summary is not streamed, so this estimate stands for it.
                self._ask_cost({"input_tokens": summarised.get("pre_tokens")})
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                self._resets_at = limit.get("resetsAt") if limit["status"] == "rejected" else None
            case {"type": "result"}:
                self._ended(event)

    def _spoke(self, blocks: list[Event]) -> None:
        self._answered(text_of(blocks), goes_on=self._goes_on)
        self._goes_on = True
        for block in blocks:
            if block.get("type") == "tool_use":
                command = dig(block, "input", "command") if block["name"] == self.shell else None
                self._called(block["name"], block.get("input"), command)

    def _streamed(self, event: Event) -> None:
        """Only the stream has a message's usage and the reason for its end."""
        match event:
            case {"type": "message_start", "message": {"usage": usage}}:
                self._goes_on = self._was_cut
                self._was_cut = False
                self._message = dict(usage)
            case {"type": "message_delta", "delta": delta, "usage": usage}:
                self._was_cut = delta.get("stop_reason") == "max_tokens"
                # Each figure is a total. Some gateways give all of them only now.
                self._message |= {key: amount for key, amount in usage.items() if amount}
            case {"type": "message_stop"}:
                self._ask_cost(self._message)

    def _ask_cost(self, usage: Event) -> None:
        """It volunteers the cost only when a turn ends, which is too late for a limit."""
        self._unpriced[self._control("get_session_cost")] = usage

    def _control(self, kind: str, **fields: object) -> str:
        """Send a request, and return its ID."""
        number = str(uuid.uuid4())
        request = {"subtype": kind, **fields}
        self.outgoing.append({"type": "control_request", "request_id": number, "request": request})
        return number

    def _priced(self, number: str, summary: str) -> None:
        """Tokens are counted along with their cost, since without one they mean "no price"."""
        if (usage := self._unpriced.pop(number, None)) is None:
            return
        tokens = sum(usage.get(key) or 0 for key in _INPUT)
        self._count(input_tokens=tokens, output_tokens=usage.get("output_tokens"))
        if not (match := _COST.search(summary)):
            return
        if self._cost_before is None:
            self._cost_before = float(match[1])
        elif "unknown models" not in summary:
            self._cost_is(max(self._cost, float(match[1]) - self._cost_before))

    @property
    def _cost(self) -> float:
        return (self.usage and self.usage.cost_usd) or 0.0

    def _cost_is(self, cost: float) -> None:
        self._count(cost_usd=cost - self._cost)

    def _guard(self, call: Event) -> Event:
        """Before each edit. With no answer, its rules decide."""
        if self._may_edit(path := _path(call["tool_input"])):
            return {}
        self._refuse(f"{call['tool_name']} {path}")
        verdict = {"permissionDecision": "deny", "permissionDecisionReason": _REFUSAL}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}

    def _decide(self, request: Event) -> Event:
        """A rule or a hook of the user's that wants a person is a refusal, with nobody there."""
        arguments = request.get("input") or {}
        tool = request.get("tool_name")
        protected = request.get("decision_reason_type") == "safetyCheck"
        if protected and tool in _EDITING and self._may_edit(_path(arguments)):
            return {"behavior": "allow", "updatedInput": arguments}
        self._refuse(f"{tool} {_path(arguments) or arguments.get('command', '')}")
        return {"behavior": "deny", "message": _REFUSAL}

    def _ended(self, result: Event) -> None:
        models = result.get("model_usage_since_last_result", {}).values()
        # For a model that it does not know, it guesses a price.
        if models and all(model.get("costBasis") != "unknown" for model in models):
            self._cost_of_turns += sum(model.get("costUSD", 0) for model in models)
            self._cost_is(self._cost_of_turns)  # exact, where the summaries so far were rounded
        for number in list(self._unpriced):
            self._priced(number, "")
        if self._was_cut or result.get("stop_reason") == "refusal":
            raise self._cut_off(filtered=not self._was_cut)
        if result.get("is_error") or result.get("subtype") != "success":
            said = result.get("result") or "\n".join(result.get("errors", ()))
            raise self._failure(said, result.get("api_error_status"), self._resets_at)
        self.busy = False


def _path(arguments: Event) -> str:
    return str(arguments.get("file_path") or arguments.get("notebook_path") or "")
