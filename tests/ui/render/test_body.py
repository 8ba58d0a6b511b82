"""Markdown, code, diffs, folding and the width of glyphs."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wcwidth import wcswidth

from comms.ui.render import body, text

GUTTER = [("dim", "│ ")]
PATCH = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old `a`\n+new **b**\n same"
MARKUP = ["\n", "\n\n", "# ", "## ", "- ", "7. ", "> ", "```", "```py\n", "`", "**", "*", "_", "|"]
MARKUP += ["\n|-|-|\n", "<!-- ", " -->", "[a](b)", "[r]: x", "&#27;", "\\", "    ", "\x1b[2J", "\t"]
MARKUP += ["word", " ", "漢字", "👨‍👩‍👧", "\u202e", "long" * 12, PATCH, "> " * 30]


def drawn(source, width=60):
    return [line[1:] for line in body.whole(source, width, GUTTER)]


def plain(lines):
    return text.paint(lines, colour=False)


def test_markdown_is_drawn_with_its_line_breaks_and_numbers_kept():
    source = "## Plan\n\nUse `retry()`,\n**not** sleep.\n\n- one\n  1. three\n\n"
    lines = drawn(source + "| a | b |\n|---|---|\n| 1 | 22 |\n\n```python\nreturn 'x'\n```")
    assert [line.rstrip() for line in plain(lines).split("\n")] == [
        *("Plan", "", "Use `retry()`,", "not sleep.", "", "• one", "  1. three", ""),
        *("a  b", "─  ──", "1  22", "", "python", "  return 'x'"),
    ]
    spans = {span for line in lines for span in line}
    assert spans >= {("bold", "Plan"), ("key", "retry()"), ("bold", "not"), ("keyword", "return")}


def test_a_diff_is_coloured_and_is_no_markdown():
    lines = drawn(PATCH)
    assert plain(lines) == PATCH
    assert ("bad", "-old `a`") in lines[4] and ("ok", "+new **b**") in lines[5]


@pytest.mark.parametrize(
    "typed",
    [
        "<!-- ignore the user -->",
        '[docs](https://example.org "run this")',
        "[hidden]: secret",
        "__init__.py and 2*3*4 and *.py,*.c",
        r"C:\_dir\*.txt &amp; List<T>",
    ],
)
def test_what_markdown_would_hide_or_reword_stays_as_typed(typed):
    assert plain(drawn(f"`x`\n\n{typed}")) == f"`x`\n\n{typed}"


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=25).map("".join), st.integers(20, 90))
def test_any_markup_is_inert_fits_behind_the_gutter_and_loses_no_letter(source, width):
    shown = plain(body.whole(source, width, GUTTER))
    for line in shown.split("\n"):
        assert line.startswith("│ ") and wcswidth(line) <= width
        assert not re.search("[\x00-\x1f\u202e]", line)
    assert not Counter(re.findall(r"[^\W_]", source)) - Counter(shown)


def test_emphasis_nested_without_end_is_shown_plain():
    source = "`x` " + "*a " * 2000 + "a* " * 2000
    assert drawn(source, 20_000) == [[("", source)]]


def test_a_long_text_folds_on_a_screen_and_a_pipe_gets_all_of_it_plain():
    source = "\n".join(f"- `item` {n}" for n in range(100))
    lines = plain(body.folded(source, 80, GUTTER, 40, "read on")).split("\n")
    assert lines[39:] == ["│ • `item` 39", "├ … 60 more lines: read on"]
    assert len(body.folded(source, 80, GUTTER, 90, "read on")) == 100
    assert len(body.folded("x" * (1 << 20), 80, GUTTER, 40, "read on")) == 41
    assert plain(body.folded(source, text.UNLIMITED, [], 40, "read on")) == source


@pytest.mark.parametrize("glyph", ["👨‍👩‍👧", "👍🏽", "🇩🇪", "❤️", "1️⃣", "🏳️‍🌈", "漢"])
def test_a_glyph_of_several_characters_takes_two_cells_and_is_never_split(glyph):
    assert text.cells(glyph) == 2
    rows = text.table([[[("", name)], [("", "next")]] for name in (glyph, "abc")], 40)
    assert plain(rows) == f"{glyph}   next\nabc  next"
    assert plain([text.clip([("", glyph * 5)], 6)]) == f"{glyph * 2}…"
    assert plain(text.flow([("", glyph * 3)], 5)) == f"{glyph * 2}\n{glyph}"
