"""Pi's set-up, as far as it goes without Pi. tests/hosts has the rest."""

import json
import sys

import pytest

from comms.hosts.pi import setup as setup_pi


@pytest.fixture
def settings(box):
    (folder := box.root / ".pi/agent").mkdir(parents=True)
    return folder / "settings.json"


def test_the_extension_names_this_interpreter_whatever_its_path(monkeypatch):
    monkeypatch.setattr(sys, "executable", '/a "b"/\\1/python')
    assert 'const COMMAND = ["/a \\"b\\"/\\\\1/python", "-E",' in setup_pi.extension()


def test_without_pi_nothing_is_written(box):
    error = box.json(None, "setup", "pi", "--apply", status=1)["error"]
    assert "no pi on PATH" in error["message"]
    assert not (box.root / ".pi").exists()


@pytest.mark.parametrize("entry", ["comms", "~/.pi/agent/comms", {"source": "./comms"}])
def test_the_package_is_found_however_the_settings_spell_it(box, settings, entry):
    text = json.dumps({"packages": ["npm:other", entry]}, indent=2)
    settings.write_text(text, encoding="utf-8-sig", newline="\r\n")
    [step] = setup_pi.plan(box.home, remove=True)
    assert step.says == f"Run pi remove {settings.parent / 'comms'}"


@pytest.mark.parametrize("text", ["{", "[]", '{"packages": [1]}'])
def test_unreadable_settings_are_named_and_left_alone(box, settings, text):
    settings.write_text(text)
    error = box.json(None, "setup", "pi", "--apply", status=1)["error"]
    assert str(settings) in error["message"]
    assert list(settings.parent.iterdir()) == [settings]
    assert settings.read_text() == text
