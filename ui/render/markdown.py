"""Markdown as styled lines. markdown-it-py parses it, so keep this off the warm path.

A person reads a card to learn what a model was told, so nothing of the text may be hidden or
reworded. The rules of Markdown that would hide something stay off: HTML and its comments, link
targets, definitions, entities and escapes all show as they were typed. Line breaks are kept, and
so are the numbers of a list.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node

from comms.protocol.inert import inert

from . import code
from .text import Line, flow, measure, pad, quote

_BLOCK_RULES = ["blockquote", "code", "fence", "heading", "hr", "list", "table"]
_PARSER = MarkdownIt("zero").enable([*_BLOCK_RULES, "backticks", "emphasis", "newline"])
_DEEPEST = 4  # of emphasis within emphasis; the parser limits only how deeply blocks nest
_INLINE_STYLES = {"strong": "bold", "em": "italic"}


def lines(text: str, width: int, gutter: Line) -> list[Line]:
    """Every line stands behind `gutter`, as in `quote`."""
    text = inert(text)
    tokens = _PARSER.parse(text)
    if any(_depth(token.children or []) > _DEEPEST for token in tokens):
        return list(quote(text, width, gutter))
    drawn = list(_Layout(text, width).blocks(Node(tokens).children, gutter, gutter))
    # The parser drops a table's surplus cells, and whatever is nested too deeply.
    shown = "".join(part for line in drawn for _, part in line)
    too_wide = any(measure(line) > width for line in drawn)
    if too_wide or not drawn or _letters(text) - _letters(shown):
        return list(quote(text, width, gutter))
    return drawn


def _depth(tokens: Sequence[Token]) -> int:
    return max(itertools.accumulate(token.nesting for token in tokens), default=0)


def _letters(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]", text))


class _Layout:
    """Each method gets what goes before its first line, and what goes before the others."""

    def __init__(self, text: str, width: int) -> None:
        self._source, self._width = text.split("\n"), width

    def blocks(self, nodes: Sequence[Node], first: Line, rest: Line) -> Iterator[Line]:
        if not nodes:
            yield first
        for index, node in enumerate(nodes):
            if index and node.map and not self._source[node.map[0] - 1].strip(" >"):
                yield rest  # the writer left a line free here
            yield from self._block(node, rest if index else first, rest)

    def _block(self, node: Node, first: Line, rest: Line) -> Iterator[Line]:
        room = self._width - measure(rest)
        match node.type:
            case "paragraph":
                yield from self._paragraph(node, "", first, rest)
            case "heading":
                yield from self._paragraph(node, "bold", first, rest)
            case "bullet_list" | "ordered_list":
                yield from self.blocks(node.children, first, rest)
            case "list_item":
                bullet = "•" if node.markup in "-*" else node.markup  # a + may be a diff's
                mark = f"{node.info}{bullet} "
                indent = ("", " " * len(mark))
                yield from self.blocks(node.children, [*first, ("dim", mark)], [*rest, indent])
            case "blockquote":
                mark_span = ("dim", "> ")
                yield from self.blocks(node.children, [*first, mark_span], [*rest, mark_span])
            case "fence" | "code_block":
                if node.info.strip() or first != rest:
                    yield from flow([("dim", node.info.strip())], self._width, first, rest)
                language = "".join(node.info.split()[:1])
                yield from code.source(node.content, language, self._width, [*rest, ("", "  ")])
            case "hr":
                yield [*first, ("dim", "─" * min(room, 24))]
            case "table":
                for index, line in enumerate(_table(node, room)):
                    yield [*(rest if index else first), *line]

    def _paragraph(self, node: Node, style: str, first: Line, rest: Line) -> Iterator[Line]:
        line: Line = []
        for span in _spans(node, style):
            if span[1] == "\n":
                yield from flow(line, self._width, first, rest)
                line, first = [], rest
            else:
                line.append(span)
        yield from flow(line, self._width, first, rest)


def _spans(node: Node, style: str) -> Iterator[tuple[str, str]]:
    for before, child in zip([None, *node.children], node.children, strict=False):
        if child.type in ("softbreak", "hardbreak"):
            yield "", "\n"
        elif child.type == "text":
            yield style, child.content
        elif child.type == "code_inline":
            # The backticks stay: they may be a shell's, and without colour nothing else marks code.
            yield from (("dim", child.markup), ("key", child.content), ("dim", child.markup))
        elif child.type == "inline":
            yield from _spans(child, style)
        elif _is_emphasis(child, before):
            yield from _spans(child, _INLINE_STYLES[child.type])
        else:
            yield style, child.markup
            yield from _spans(child, style)
            yield style, child.markup


def _is_emphasis(node: Node, before: Node | None) -> bool:
    """Between programmers, `__init__`, `2*3*4` and `*.py,*.c` are meant as they are typed."""
    if "_" in node.markup:
        return False
    if before and before.type == "text" and not re.search(r"(^|[\s(\"'])$", before.content):
        return False
    start = next((text for _, text in _spans(node, "") if text), "")
    return not start.startswith((".", "/"))


def _table(node: Node, room: int) -> Iterator[Line]:
    """The widest columns wrap until the table fits."""
    rows = []
    for section in node.children:
        style = "bold" if section.type == "thead" else ""
        for row in section.children:
            rows.append([list(_spans(cell, style)) for cell in row.children])
    widths = [max(1, *map(measure, column)) for column in zip(*rows, strict=True)]
    limit = room
    while limit > 2 and sum(min(each, limit) + 2 for each in widths) - 2 > room:
        limit -= 1
    widths = [min(each, limit) for each in widths]
    for index, cells in enumerate(rows):
        wrapped = [flow(cell, each) for cell, each in zip(cells, widths, strict=True)]
        for depth in range(max(map(len, wrapped))):
            line: Line = []
            for cell_lines, each in zip(wrapped, widths, strict=True):
                part = cell_lines[depth] if depth < len(cell_lines) else []
                line += [*pad(part, each), ("", "  ")]
            yield line[:-2]
        if index == 0:
            yield [("dim", "  ".join("─" * each for each in widths))]
