"""The docs say what the code does."""

import re
import sys
from pathlib import Path

import pytest

from comms.protocol import limits
from support import reference
from support.sandbox import PATIENCE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples():
    """Each Python program whose output follows it, with the config that comes before it."""
    for page in PAGES:
        blocks = [("", ""), *re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)]
        for before, block, after in zip(blocks, blocks[1:], blocks[2:], strict=False):
            if (block[0], after[0]) == ("python", "text"):
                config = before[1] if before[0] == "toml" else ""
                yield pytest.param(config, block[1], after[1], id=page.stem)


@pytest.mark.parametrize(("config", "program", "output"), list(examples()))
def test_an_example_prints_what_its_page_says(box, config, program, output):
    box.home.mkdir()
    (box.home / "config.toml").write_text(config)
    process = box.spawn(sys.executable, "-c", program, stdin=-1)
    out, err = process.communicate("y\n" * 5, timeout=PATIENCE)
    assert (process.returncode, err) == (0, "")
    assert out.endswith(output)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in readme] == []


def test_the_tables_of_operations_and_errors_are_the_codes_own():
    for path, text in reference.pages():
        assert path.read_text() == text, "run make docs"


def test_the_limits_are_stated():
    page = (ROOT / "docs/reference/errors.md").read_text()
    for limit in (limits.WAITING_MESSAGES, limits.CONNECTIONS, limits.REF_CHARS, limits.REFS):
        assert f"{limit:,}" in page
