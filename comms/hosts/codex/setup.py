"""Put comms into Codex. Its own installer changes its settings, but for one line: config.py."""

import json

from comms.hosts import plugin
from comms.hosts.codex import HOST, config, launcher
from comms.hosts.dialect import dig
from comms.hosts.events import HOOK_TOOL, WORKER
from comms.hosts.plugin import ID, NAME, Plugin
from comms.hosts.steps import Finding, SetupStep, program, standing
from comms.protocol.errors import CommsError
from comms.system import durable, interpreter
from comms.system.home import Home
from comms.system.identity import MARK

_SERVER = {
    "required": True,  # else the first turn may start without the tools
    "startup_timeout_sec": 60,
    "tool_timeout_sec": plugin.CALL_SECONDS,
    "omit_tools_from": ["code_mode", "deferred"],  # else a long call's result is lost
    "default_tools_approval_mode": "approve",
}
# Codex scrubs the environment. A wake runs `codex queue`, which needs CODEX_HOME.
_VARIABLES = ["COMMS_HOME", "COMMS_SCOPE", MARK, WORKER, "CODEX_HOME"]
# event: its fields beyond the common ones. Codex fails a hook that names one which is absent.
_EVENTS = {
    "SessionStart": ["source"],
    "UserPromptSubmit": ["prompt", "model"],
    "PreToolUse": ["tool_name", "tool_use_id", "tool_input"],
    "PostToolUse": ["tool_name", "tool_use_id"],
    "Stop": [],
    "Interrupt": [],
}


def _hooks() -> plugin.Hooks:
    """Each calls the session's own server, but for SessionEnd, which must be a command."""
    hooks: dict[str, plugin.Groups] = {"SessionEnd": [{"hooks": [plugin.command(HOST, timeout=3)]}]}
    for event, fields in _EVENTS.items():
        names = "hook_event_name", "session_id", "cwd", "permission_mode", *fields
        given = {name: f"${{{name}}}" for name in names}
        hook = {"type": "mcp_tool", "server": NAME, "tool": HOOK_TOOL, "input": given}
        hooks[event] = [{"hooks": [hook]}]
    hooks["PreToolUse"][0]["matcher"] = f"^(.*{plugin.OWN_TOOLS}|apply_patch)$"
    return hooks


def _plugin(home: Home) -> Plugin:
    check = interpreter.command("comms.ui", "--version")
    shell, *arguments = launcher.guarded(plugin.server_line(HOST), check)
    server = {"command": shell, "args": arguments, **_SERVER, "env_vars": _VARIABLES + _keys()}
    return Plugin(home, HOST, server, _hooks())


def _keys() -> list[str]:
    """The variables with Codex's own API keys, which a Codex worker that it spawns needs too."""
    names = {"OPENAI_API_KEY", "CODEX_API_KEY"}
    providers = dig(config.load(), "model_providers")
    for provider in providers.values() if isinstance(providers, dict) else ():
        if isinstance(name := dig(provider, "env_key"), str):
            names.add(name)
    return sorted(names)


def plan(home: Home, remove: bool) -> list[SetupStep]:
    ours = _plugin(home)
    settings = config.load()
    source = dig(settings, "marketplaces", NAME, "source")
    enabled = dig(settings, "plugins", ID, "enabled")
    if remove:
        steps = [] if enabled is None else [ours.installer("remove", ID)]
        steps += ours.registering(source, remove)
        by_hand = f'Take the tables [marketplaces.{NAME}] and [plugins."{ID}"] out of it.'
        return plugin.changing(config.path(), by_hand, steps) + config.removing() + ours.deleting()

    program(HOST)
    steps = []
    if not config.folder().is_dir():
        steps.append(
            SetupStep(f"Create {config.folder()}", lambda: durable.make_folder(config.folder()))
        )
    steps += ours.writing()
    steps += plugin.changing(config.path(), _by_hand(ours), ours.registering(source, remove))
    if not enabled:
        steps += plugin.changing(config.path(), _by_hand(ours), [ours.installer("add", ID)])
    elif steps or not _copied(ours):
        steps.append(_copying(ours))
    return steps + config.adding()


def _copied(ours: Plugin) -> bool:
    return (config.folder() / "plugins" / "cache" / NAME / NAME / ours.version).is_dir()


def _copying(ours: Plugin) -> SetupStep:
    """For a plugin that is enabled already."""
    add = ours.installer("add", ID)

    def copy() -> None:
        try:
            add.do()
        except CommsError:
            # After the copy it saves its config, unchanged, which fails if that is read-only.
            if not _copied(ours):
                raise

    return SetupStep(add.says, copy)


def _by_hand(ours: Plugin) -> str:
    source = json.dumps(str(ours.folder), ensure_ascii=False)
    market = f'[marketplaces.{NAME}]\nsource_type = "local"\nsource = {source}'
    return f'Add to it:\n{market}\n[plugins."{ID}"]\nenabled = true'


def check(home: Home) -> list[Finding]:
    settings = config.load()
    installed = dig(settings, "plugins", ID) is not None
    found = [standing(HOST, installed, plan(home, remove=False))]
    trusted = [
        key
        for key, state in (dig(settings, "hooks", "state") or {}).items()
        if key.startswith(f"{ID}:") and dig(state, "trusted_hash")
        if dig(state, "enabled") is not False
    ]
    if installed and len(trusted) < len(_hooks()):
        detail = "the hooks are not trusted yet, so mail wakes nothing"
        fix = "Start codex, and trust them when it asks, or in /hooks."
        found.append(Finding(HOST.title, False, detail, fix))
    if installed and settings.get(config.DELAY, 0) != 0:
        detail = f"with your {config.DELAY}, a thread outlives its window, so mail wakes none"
        found.append(Finding(HOST.title, False, detail, f"Set it to 0 in {config.path()}."))
    for feature in ("plugins", "hooks"):
        if installed and dig(settings, "features", feature) is False:
            fix = f"Take {feature} = false out of [features] in {config.path()}."
            found.append(Finding(HOST.title, False, f"{feature} are turned off", fix))
    return found
