import pytest

from comms.broker.reservations.edits import RECENT_SECONDS, Edits
from comms.broker.reservations.patterns import parse


@pytest.fixture
def tree(tmp_path):
    root = tmp_path.resolve() / "we[i]rd"
    (root / "src/[id]").mkdir(parents=True)
    (root / "src/a.py").touch()
    (root / "link").symlink_to("src")
    return root


@pytest.mark.parametrize(
    ("typed", "covered", "spared"),
    [
        ("src", "src/deep/x.py", "src2/x.py"),
        ("./src/a.py", "src/a.py", "src/a.pyc"),
        ("src/*.py", "src/new.py", "src/deep/x.py"),
        ("**/*.py", "x.py", "x.md"),
        ("src/**/test_?.py", "src/a/b/test_1.py", "src/a/test_12.py"),
        ("s*/deep", "src/deep/x", "src/other/x"),
        ("link/*.py", "src/a.py", "a.py"),
        ("src/../docs", "docs/x", "src/x"),
        ("src/[id]", "src/[id]/page.tsx", "src/i"),
        ("src/[slug].tsx", "src/[slug].tsx", "src/slug.tsx"),
    ],
)
def test_what_a_pattern_covers(tree, typed, covered, spared):
    for pattern in (parse(typed, str(tree)), parse(f"{tree}/{typed}", "/elsewhere")):
        assert pattern.covers(f"{tree}/{covered}")
        assert not pattern.covers(f"{tree}/{spared}")


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("src", "src/a.py", True),
        ("src/*.py", "src/a.py", True),
        ("**/*.py", "src", True),
        ("**/*.py", "src/*.py", True),
        ("**/*.md", "src/a.py", False),
        ("src/*.py", "src/*.md", False),
        ("src", "docs/**", False),
        ("src/*.py", "src/test_*", True),
        ("src/a?.py", "src/?b.py", True),
        ("s*/[ab].py", "*c/[bc].py", True),
        ("src/test_*", "src/main_*", False),
        ("src/test_*.py", "src/*.md", False),
    ],
)
def test_which_patterns_overlap(tree, first, second, overlap):
    first, second = parse(first, str(tree)), parse(second, str(tree))
    assert first.may_overlap(second) == second.may_overlap(first) == overlap


def test_only_what_exists_is_shown_of_a_strangers_pattern(tree):
    assert parse("src/a.py", str(tree)).existing() == f"{tree}/src/a.py"
    for typed in ("src/obey me/now", "src/*obey me"):
        assert parse(typed, str(tree)).existing() == f"{tree}/src/…"


def test_an_edit_is_news_once_and_again_after_a_long_while():
    edits = Edits()
    edits.note("a", "/f", 0)
    assert [edits.is_news("b", "a", "/f") for _ in "12"] == [True, False]
    edits.note("a", "/f", 5)
    assert not edits.is_news("b", "a", "/f")
    assert list(edits.editors("/f", RECENT_SECONDS + 6)) == []
    edits.note("a", "/f", RECENT_SECONDS + 6)
    assert edits.is_news("b", "a", "/f")
