import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
ENTRIES = tomllib.loads((ROOT / "upstream_fixtures/pi-intercom.toml").read_text())
COVERED = {
    entry
    for path in (ROOT / "tests").rglob("test_*.py")
    for marker in re.findall(r"^@pytest\.mark\.upstream\((.*)\)$", path.read_text(), re.MULTILINE)
    for entry in re.findall(r'"(.*?)"', marker)
}


def test_every_upstream_behaviour_is_covered_or_differs_for_a_reason():
    assert all(entry["file"] and entry["behaviour"] for entry in ENTRIES.values())
    differing = {name for name, entry in ENTRIES.items() if entry.get("difference", "").strip()}
    assert set(ENTRIES) - COVERED - differing == set()


def test_markers_name_only_entries_that_exist():
    assert COVERED - set(ENTRIES) == set()
