"""Put comms into Copilot CLI: an extension and a skill in its folder, and extensions turned on."""

import shutil
from pathlib import Path

from comms.hosts import dropin
from comms.hosts.bridge.script import script
from comms.hosts.copilot import HOST
from comms.hosts.dropin import DropIn
from comms.hosts.setting import Setting
from comms.hosts.steps import Finding, SetupStep, shipped, skills
from comms.system.home import Home

_OURS = "extensions/comms"


def plan(home: Home, remove: bool) -> list[SetupStep]:
    steps = drop_in().plan(remove)
    notes = config_folder() / _OURS / "left"  # see extension.mjs
    if remove and notes.is_dir():
        steps.insert(0, SetupStep(f"Delete {notes}", lambda: shutil.rmtree(notes)))
    return steps


def check(home: Home) -> list[Finding]:
    return [drop_in().standing()]


def config_folder() -> Path:
    return dropin.folder("COPILOT_HOME", "~/.copilot")


def drop_in() -> DropIn:
    root = config_folder()
    files = {
        f"{_OURS}/extension.mjs": shipped("copilot/extension.mjs"),
        f"{_OURS}/bridge.mjs": script(HOST),
        **skills(),
    }
    keys = ("enabledFeatureFlags", "EXTENSIONS")
    switch = Setting(root / "settings.json", keys, True, root / _OURS / "before.json")
    return DropIn(HOST, root, files, [switch])
