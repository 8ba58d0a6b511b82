"""Put comms into Claude Code: the plugin, and a rule that lets its tools run without a prompt."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from comms.hosts import plugin
from comms.hosts.claude import HOST
from comms.hosts.claude.dialect import EDITORS
from comms.hosts.dialect import dig
from comms.hosts.due import unless_due
from comms.hosts.plugin import ID, NAME, Plugin
from comms.hosts.steps import Finding, SetupStep, program, standing
from comms.system import durable
from comms.system.home import Home

RULE = f"mcp__plugin_{NAME}_{NAME}"
_THREE_WEEKS = 21 * 24 * 3600  # in milliseconds, it still fits a timer


def _hook(*args: str, **options: Any) -> dict[str, Any]:
    """With `args` it is run directly: by no shell, and not through CLAUDE_CODE_SHELL_PREFIX."""
    command, *arguments = plugin.hook_line(HOST, *args)
    return {"type": "command", "command": command, "args": arguments, **options}


def _when_due(hook: dict[str, Any]) -> dict[str, Any]:
    """A hook that called the server as a tool would show an error wherever that is turned off."""
    script = unless_due("CLAUDE_PID") + shlex.join(["exec", hook["command"], *hook["args"]])
    return {**hook, "command": "/bin/sh", "args": ["-c", script]}


def _plugin(home: Home) -> Plugin:
    hook = _hook(timeout=plugin.HOOK_SECONDS)
    report = {"hooks": [hook]}
    wait = _hook(
        "--wait",
        timeout=_THREE_WEEKS,
        asyncRewake=True,
        rewakeSummary="A peer's message is waiting",
        rewakeMessage="Notice from",
    )
    before, after = plugin.around_tools(hook, _when_due(hook), EDITORS)
    hooks: plugin.Hooks = {
        "SessionStart": [report, {"hooks": [wait]}],
        "UserPromptSubmit": [report, {"hooks": [wait]}],
        "PreToolUse": before,
        "PostToolUse": [*after, {"matcher": f"{RULE}__comms_inbox", "hooks": [wait]}],
        "PostToolUseFailure": after,
        "Stop": [report, {"hooks": [wait]}],
        "StopFailure": [report],
        "Notification": [{"matcher": "idle_prompt", **report}],
    }
    # Without `alwaysLoad`, a headless run waits only about 2 s for the tools.
    server = {"alwaysLoad": True, "timeout": plugin.CALL_SECONDS * 1000}
    return Plugin(home, HOST, server, hooks)


def plan(home: Home, remove: bool) -> list[SetupStep]:
    ours, settings = _plugin(home), _settings()
    source = dig(settings, "extraKnownMarketplaces", NAME, "source", "path")
    enabled = dig(settings, "enabledPlugins", ID)
    allowed = RULE in (dig(settings, "permissions", "allow") or [])
    if remove:
        steps = [] if enabled is None else [ours.installer("uninstall", ID)]
        steps += ours.registering(source, remove)
        if allowed:
            steps.append(SetupStep(f"Take {RULE} out of {_path()}", lambda: _allow(False)))
        by_hand = f"Take {ID}, the marketplace {NAME} and the rule {RULE} out of it."
        return plugin.changing(_path(), by_hand, steps) + ours.deleting()

    program(HOST)
    writing, steps = ours.writing(), ours.registering(source, remove)
    if enabled is None or source != str(ours.folder):
        steps.append(ours.installer("install", ID))
    elif enabled is False:
        steps.append(ours.installer("enable", ID))
    if not allowed:
        steps.append(SetupStep(f"Allow the tools ({RULE}) in {_path()}", lambda: _allow(True)))
    if writing and enabled is not None and source == str(ours.folder):
        writing.append(ours.installer("update", ID))
    return writing + plugin.changing(_path(), _by_hand(ours), steps)


def _by_hand(ours: Plugin) -> str:
    market = {"source": {"source": "directory", "path": str(ours.folder)}}
    wanted = {
        "extraKnownMarketplaces": {NAME: market},
        "enabledPlugins": {ID: True},
        "permissions": {"allow": [RULE]},
    }
    return f"Merge this into it: {json.dumps(wanted)}"


def check(home: Home) -> list[Finding]:
    settings = _settings()
    installed = dig(settings, "enabledPlugins", ID) is not None
    found = [standing(HOST, installed, plan(home, remove=False))]
    if installed and settings.get("disableAllHooks"):
        fix = f"Take disableAllHooks out of {_path()}."
        found.append(Finding(HOST.title, False, "hooks are off, so mail wakes nothing", fix))
    return found


def _path() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")


def _settings() -> dict[str, Any]:
    try:
        settings = json.loads(plugin.read(_path()).strip() or "{}")
    except ValueError as error:
        raise plugin.unreadable(_path(), f"it is not valid JSON: {error}") from None
    permissions = settings.get("permissions", {}) if isinstance(settings, dict) else None
    if not (isinstance(permissions, dict) and isinstance(permissions.get("allow", []), list)):
        raise plugin.unreadable(_path(), "it must be an object, with permissions.allow a list")
    return dict(settings)


def _allow(wanted: bool) -> None:
    settings = _settings()  # afresh: the installer has just written to it
    permissions = settings.setdefault("permissions", {})
    others = [rule for rule in permissions.get("allow", []) if rule != RULE]
    permissions["allow"] = [*others, RULE] if wanted else others
    if not permissions["allow"]:
        del permissions["allow"]
    if not permissions:
        del settings["permissions"]
    text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    durable.write(_path(), text.encode())
