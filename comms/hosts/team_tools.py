"""Turn on `team_tools` in the home's config, leaving the rest of the file as it is."""

import os
import re
import tomllib
from pathlib import Path

from comms.hosts.steps import SetupStep
from comms.protocol.errors import CommsError
from comms.system import config, durable
from comms.system.home import CONFIG, Home

SETTING = "team_tools = true"
_OFF = re.compile(r"""^([ \t]*["']?team_tools["']?[ \t]*=[ \t]*)false""", re.MULTILINE)


def decided(home: Home) -> bool:
    """Whether the config says either way, so that there is nothing to offer."""
    return "team_tools" in _settings(home)


def plan(home: Home) -> list[SetupStep]:
    if _settings(home).get("team_tools") is True:
        return []
    path = Path(home / CONFIG)
    by_hand = f"Put {SETTING} above its first table."
    return [SetupStep(f"Set {SETTING} in {path}", lambda: _turn_on(home), path, by_hand)]


def _settings(home: Home) -> dict[str, object]:
    return config.read(home / CONFIG) if os.path.exists(home / CONFIG) else {}


def _turn_on(home: Home) -> None:
    home.prepare()
    path, wanted = Path(home / CONFIG), {**_settings(home), "team_tools": True}
    was_decided = decided(home)
    path.touch(0o600)
    text = path.read_bytes().decode("utf-8-sig")
    if was_decided:
        text = _OFF.sub(r"\1true", text, count=1)
    else:  # at the top, where it is in no table
        newline = "\r\n" if "\r\n" in text else "\n"
        text = f"{SETTING}{newline}{text}"
    if tomllib.loads(text) != wanted:
        raise CommsError("SETUP_FAILED", f"Cannot edit {path}.", f"Set {SETTING} there yourself.")
    durable.write(path, text.encode())
