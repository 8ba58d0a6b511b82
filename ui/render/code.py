"""Source code and diffs as coloured lines. Pygments reads them, so keep this off the warm path.

Pygments only says which kind of token each character belongs to. The characters themselves are
shown as they came, made inert, and a long line goes on in the next behind a mark.
"""

from collections.abc import Iterator

from pygments.lexers import get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound

from comms.protocol.inert import inert

from .text import Line, flow

# The first row that a token falls under gives its style.
_STYLES = (
    (Token.Generic.Inserted, "ok"),
    (Token.Generic.Deleted, "bad"),
    (Token.Generic.Heading, "bold"),
    (Token.Generic.Subheading, "key"),
    (Token.Generic.Prompt, "dim"),
    (Token.Comment, "dim"),
    (Token.Keyword, "keyword"),
    (Token.Operator.Word, "keyword"),
    (Token.Literal.String, "ok"),
    (Token.Literal.Number, "warn"),
    (Token.Name.Function, "key"),
    (Token.Name.Class, "key"),
    (Token.Name.Builtin, "key"),
    (Token.Name.Tag, "key"),
)
_LONGEST_LINE = 1_000  # some of Pygments' patterns take quadratic time within a line


def diff(text: str, width: int, gutter: Line | None = None) -> Iterator[Line]:
    """A unified diff, with every line behind `gutter`."""
    return source(text, "diff", width, gutter)


def source(text: str, language: str, width: int, gutter: Line | None = None) -> Iterator[Line]:
    """Code in a language that Pygments knows by that name. In any other, it is left plain."""
    gutter = gutter or []
    for line in _coloured(inert(text).rstrip("\n"), language):
        yield from flow(line, width, gutter, [*gutter, ("dim", "↪ ")], at_spaces=False)


def _coloured(text: str, language: str) -> Iterator[Line]:
    if language != "diff" and max(map(len, text.split("\n"))) > _LONGEST_LINE:
        language = "text"
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        lexer = get_lexer_by_name("text", stripnl=False)
    tokens = list(lexer.get_tokens(f"{text}\n"))
    if "".join(part for _, part in tokens) != f"{text}\n":  # a lexer may drop what it cannot read
        tokens = [(Token.Text, f"{text}\n")]
    line: Line = []
    for kind, part in tokens:
        style = next((style for family, style in _STYLES if kind in family), "")
        *ended, begun = part.split("\n")
        for piece in ended:
            yield [*line, (style, piece)]
            line = []
        line.append((style, begun))
