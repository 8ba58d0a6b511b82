"""Make a peer's text safe to draw. Stored text is never changed."""

import re

# Controls, bidi marks and overrides, Unicode's own line breaks, and lone surrogates.
_ACTIVE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
SLUG_CHARS = 32


def _show(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def inert(text: str) -> str:
    """Text whose only control character is the newline; the others are spelled out."""
    if text.isprintable():
        return text
    return re.sub(_ACTIVE, _show, text.replace("\r\n", "\n")).expandtabs(4)


def one_line(text: str) -> str:
    return inert(text).replace("\n", " ")


def tail(path: str, chars: int) -> str:
    """The end of a long path, which says more than its start."""
    return path if len(path) <= chars else "…" + path[1 - chars :]


def slug(text: str) -> str:
    """A label too short and plain to carry instructions to a model."""
    return re.sub(r"[^\w.-]+", "-", text).strip("-")[:SLUG_CHARS] or "unnamed"
