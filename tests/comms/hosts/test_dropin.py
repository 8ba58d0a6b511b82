"""Set-up of the hosts that need no installer. Their programs only have to be on PATH."""

import os

import pytest

from comms import CommsError
from comms.hosts import setting, steps
from comms.system.home import Home

SETTINGS = {"opencode": ".config/opencode/tui.json", "copilot": ".copilot/settings.json"}


@pytest.fixture(autouse=True)
def programs(box, monkeypatch):
    for name in ("opencode", "copilot", "qwen", "gemini"):
        (box.cwd / name).write_text("#!/bin/sh\necho 1.99.0\n")
        (box.cwd / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(box.cwd), prepend=os.pathsep)
    steps.version_number.cache_clear()


def run(host, remove=False):
    plan = steps.setup_of(host).plan(Home(), remove)
    for step in plan:
        steps.take(step, plan)
    return plan


def files(box):
    found = [path for path in box.root.rglob("*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mode, path.is_symlink()) for path in found}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("host", ["opencode", "copilot", "qwen", "gemini"])
def test_a_preview_changes_nothing_a_repeat_does_nothing_and_removal_leaves_no_file(box, host):
    before = files(box)
    assert steps.setup_of(host).plan(Home(), False)
    assert "not set up" in steps.setup_of(host).check(Home())[0].detail
    assert files(box) == before
    run(host)
    assert run(host) == []
    assert all(finding.ok for finding in steps.setup_of(host).check(Home()))

    next(path for path in files(box) if path.name == "SKILL.md").write_text("older")
    assert not steps.setup_of(host).check(Home())[0].ok
    run(host, remove=True)
    assert files(box) == before
    assert run(host, remove=True) == []


@pytest.mark.parametrize(
    ("host", "text"),
    [
        ("opencode", '\ufeff{\r\n\t// mine\r\n\t"theme": "x", /* why */\r\n}\r\n'),
        ("opencode", '{"plugin": []}'),
        ("opencode", '{"plugin": [["theirs", {"a": 1}]]}'),
        ("opencode", "{}\n"),
        ("opencode", "\n"),
        ("opencode", "// nothing yet\n"),
        ("copilot", '{"enabledFeatureFlags": {}} // end'),
        ("copilot", '{"enabledFeatureFlags": {"EXTENSIONS": false}}'),
        ("copilot", '{"enabledFeatureFlags": {"EXTENSIONS": true}}'),
    ],
)
def test_a_linked_private_settings_file_comes_back_as_it_was(box, host, text):
    real = write(box.root / "dotfiles/file", text)
    real.chmod(0o640)
    (link := box.root / SETTINGS[host]).parent.mkdir(parents=True)
    link.symlink_to(real)
    before = files(box)
    run(host)
    now = setting.load(link)
    assert now.get("enabledFeatureFlags") == {"EXTENSIONS": True} or "comms" in now["plugin"][0]
    run(host, remove=True)
    assert files(box) == before


def test_what_the_user_adds_after_set_up_outlasts_removal(box):
    run("opencode")
    path = box.root / SETTINGS["opencode"]
    path.write_text('{\n  "plugin": ["theirs", "./comms/screen.js"]\n}')
    theirs = write(box.root / ".config/opencode/comms/notes.txt", "mine")
    run("opencode", remove=True)
    assert path.read_text() == '{\n  "plugin": ["theirs"]\n}'
    assert theirs.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{oops", "line 1 column 2"),
        ("[]", "must be an object"),
        ('{"plugin": 1}', "must be a list"),
    ],
)
def test_settings_that_make_no_sense_are_named_before_anything_is_written(box, text, cause):
    write(box.root / SETTINGS["opencode"], text)
    before = files(box)
    with pytest.raises(CommsError, match=f"tui.json: .*{cause}"):
        run("opencode")
    assert files(box) == before


def test_doctor_names_the_setting_that_stops_qwen_codes_wake(box):
    write(box.root / ".qwen/settings.json", '{"agents": {"crossSessionInbound": "hold"}} // x')
    run("qwen")
    standing, wake = steps.setup_of("qwen").check(Home())
    assert standing.ok
    assert not wake.ok
    assert "agents.crossSessionInbound" in wake.detail


def test_a_skill_that_two_hosts_share_by_a_link_stays_until_both_are_rid_of_comms(box):
    (shared := box.root / "skills").mkdir()
    for folder in (".config/opencode", ".copilot"):
        (box.root / folder).mkdir(parents=True)
        (box.root / folder / "skills").symlink_to(shared)
    run("opencode")
    assert "not set up" in steps.setup_of("copilot").check(Home())[0].detail
    run("copilot")
    run("opencode", remove=True)
    assert run("copilot") == []
    assert run("opencode", remove=True) == []
    run("copilot", remove=True)
    assert list(shared.iterdir()) == []


def test_after_an_upgrade_of_opencode_set_up_swaps_its_plugins(box):
    def plugins():
        return sorted(path.name for path in (root / "plugins").iterdir())

    root = box.root / ".config/opencode"
    run("opencode")
    assert plugins() == ["comms.js"]
    copied = write(root / "cli.json", '{"plugins": ["theirs", "./comms/screen.js"]}')
    (box.cwd / "opencode").write_text("#!/bin/sh\necho opencode v2.2.5\n")
    steps.version_number.cache_clear()
    assert "out of date" in steps.setup_of("opencode").check(Home())[0].detail
    run("opencode")
    assert (plugins(), run("opencode")) == (["comms"], [])
    assert setting.load(copied) == {"plugins": ["theirs"]}
    run("opencode", remove=True)
    assert list(root.iterdir()) == [copied]
