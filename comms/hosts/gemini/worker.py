"""Gemini CLI as a worker: a policy of the highest rank denies all but the profile's tools.

It starts MCP servers only in a folder that it trusts. There it also obeys the project's own
settings, which can run programs, and no flag turns those off. So it is told to trust a folder that
has none. In any other the worker lacks comms' tools, and GEMINI.md is handed over apart.
"""

import glob
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from comms.hosts.acp import AcpDriver
from comms.hosts.dialect import dig
from comms.hosts.gemini import policy
from comms.hosts.gemini.setup import config_folder
from comms.hosts.headless import MCP_SERVER, SERVER, Event, Failure
from comms.hosts.project_files import servers_in, settings_in
from comms.protocol.worker_records import Plan, inside

_MACHINE = (
    "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
)
_OBEYED = (".gemini/settings.json", ".gemini/policies", ".gemini/agents")
_RETRY = re.compile(r"\[Retry \d+/\d+\]")


class Gemini(AcpDriver):
    title = "Gemini CLI"
    reading = ("read_file", "list_directory", "grep_search", "glob")
    writing = ("run_shell_command", "replace", "write_file")
    optional = ("web_fetch", "google_web_search")
    shell = "run_shell_command"
    fetch = "web_fetch"
    aliases = ("auto", "pro", "flash", "flash-lite")
    project_skills = (".gemini/skills",)
    project_settings = ".gemini"

    @staticmethod
    def arguments(plan: Plan) -> list[str]:
        return [
            *("--acp", "--approval-mode", "default", "--extensions", "none"),
            f"--allowed-mcp-server-names={','.join([SERVER, *plan.servers])}",
            *(["--model", plan.model] if plan.model else []),
        ]

    @staticmethod
    def refusal(plan: Plan) -> str | None:
        if glob.glob(f"{_MACHINE}/policies/*.toml"):
            return f"it ignores a worker's policy while {_MACHINE}/policies has any"
        return None

    @staticmethod
    def user_skills() -> list[str]:
        return [str(config_folder() / "skills")]

    @staticmethod
    def user_servers(plan: Plan) -> dict[str, Event]:
        return servers_in(config_folder() / "settings.json")

    def unreadable(self, paths: Sequence[str]) -> list[str]:
        return policy.unreadable(self.plan, paths)

    def configure(self) -> list[str]:
        self._lent()
        if path := _obeyed(self.plan):
            if self.plan.servers:
                detail = f"{self.title} cannot be lent a server in this project."
                raise Failure(detail, f"It would then also obey {path}.")
            self.talks = False
            self.unread_instructions = ("GEMINI.md",)
            self.caveats.append("Read a subfolder's GEMINI.md yourself before you work there.")
            self.note("comms", f"It has none of comms' tools, so as not to obey {path}.")
        self.environment["GEMINI_CLI_TRUST_WORKSPACE"] = "true" if self.talks else "false"
        own = {"name": SERVER, "command": MCP_SERVER[0], "args": MCP_SERVER[1:], "env": []}
        self._servers.append(own)
        if self.commands:
            self.caveats.append(
                "Run commands in the foreground: `is_background` is refused. A command that prints"
                " nothing for 5 minutes is ended."
            )
        outside = [folder for folder in self.places.skills if not inside(folder, self.plan.tree)]
        rules = self._write("policy.toml", policy.of(self.plan, outside))
        folders = [self.plan.tree, self.places.scratch, *self.places.skills]
        return ["--admin-policy", rules, *(f"--include-directories={each}" for each in folders)]

    def hear(self, event: Event) -> None:
        """It throws away a conversation whose first request failed."""
        missing = "Invalid session identifier", "No previous sessions"
        said = str(dig(event, "error", "data", "details"))
        if self.context and not self.ready and said.startswith(missing):
            self.context = None
            self._initialized({})
        else:
            super().hear(event)

    def _prompt(self) -> None:
        self._estimate = 0  # the tokens of this turn that have been counted as input
        super()._prompt()

    def _updated(self, update: Event) -> None:
        match update:
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": said}}:
                if _RETRY.match(said) or dig(update, "_meta", "retry"):
                    self._words.clear()
                    self._retrying(said)
            case {"sessionUpdate": "agent_message_chunk"}:
                # Only a request that ends with a reason reports its usage, if its provider has any.
                self.garbled |= bool(self.usage or dig(update, "_meta", "retry"))
                super()._updated(update)
            case {"sessionUpdate": "usage_update", "used": tokens}:
                self.garbled = False
                # One request's input and output together. Only the turn's end tells them apart.
                self._estimate += tokens
                self._count(input_tokens=tokens)
            case _:
                super()._updated(update)

    def _ended(self, result: Event) -> None:
        if usage := result.get("usage"):
            self._count(
                input_tokens=usage["inputTokens"] - self._estimate,
                output_tokens=usage["outputTokens"] + usage.get("thoughtTokens", 0),
            )
        super()._ended(result)


def _obeyed(plan: Plan) -> str | None:
    """A file of the project's that it would act on, if it trusted the worker's folder."""
    folder = Path(plan.cwd)
    paths = [folder / name for name in _OBEYED]
    (settings,) = settings_in([config_folder() / "settings.json"])
    names = [".gemini/.env"]
    if not dig(settings, "advanced", "ignoreLocalEnv"):
        names.append(".env")
    for above in (folder, *folder.parents):
        if above != config_folder().parent:
            paths += [above / name for name in names]
    return next((str(path) for path in paths if path.exists()), None)
