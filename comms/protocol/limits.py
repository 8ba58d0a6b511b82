"""The stated limits, and the checks of input that clients and broker both run."""

from __future__ import annotations

from comms.protocol.errors import CommsError
from comms.protocol.hints import Hint
from comms.protocol.records import Draft

TEXT_BYTES = 1 << 20
LABEL_CHARS = 200
REFS = 64
REF_CHARS = 2_000
ASKS = 30
TIMEOUT_DEFAULT, TIMEOUT_MIN, TIMEOUT_MAX = 60.0, 0.1, 24 * 3600.0
IDLE_TIMEOUT_DEFAULT = 3600.0
WAITING_MESSAGES = 10_000
WAITING_BYTES = 256 << 20
CONNECTIONS = 2_000
OPEN_CALLS = 2_000
FRAME_BYTES = 2 << 20


def utf8_size(what: str, text: str) -> int:
    if not isinstance(text, str):
        raise CommsError("BAD_INPUT", f"The {what} must be a string, not {type(text).__name__}.")
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        raise not_utf8(f"The {what}") from None


def not_utf8(what: str) -> CommsError:
    return CommsError(
        "BAD_INPUT", f"{what} is not UTF-8.", "Save it as UTF-8, or convert it with iconv -t UTF-8."
    )


def too_much_text() -> CommsError:
    return CommsError("TOO_LARGE", f"The text is over the limit of 1 MiB ({TEXT_BYTES:,} bytes).")


def check_label(what: str, label: str, limit: int = LABEL_CHARS) -> None:
    utf8_size(what, label)
    if not label.strip():
        raise CommsError("BAD_INPUT", f"The {what} is empty.", f"Give a {what}.")
    if len(label) > limit:
        cause = f"The {what} has {len(label):,} characters; the limit is {limit:,}."
        raise CommsError("TOO_LARGE", cause, "Shorten it.")


def check_draft(draft: Draft) -> int:
    """Refuse a draft that breaks a rule. Returns the size of its text and refs in bytes."""
    size = utf8_size("text", draft.text)
    if size > TEXT_BYTES:
        raise too_much_text()
    if not draft.text or draft.text.isspace():
        raise CommsError("BAD_INPUT", "The text is empty.", "Give some text to send.")
    if draft.respond_to is not None:
        check_label("handle", draft.respond_to)
        if draft.to is not None or draft.subject is not None:
            cause = "A reply inherits its peer and subject from the handle."
            fix = Hint(
                "Leave out `to` and `subject`.", person="Leave out the recipient and the subject."
            )
            raise CommsError("BAD_INPUT", cause, fix)
    elif draft.to is None:
        raise CommsError("BAD_INPUT", "There is no recipient.", "Give `to`, or a return handle.")
    else:
        check_label("recipient", draft.to)
    if draft.subject is not None:
        check_label("subject", draft.subject)
    if draft.corrects is not None:
        check_label("ID to correct", draft.corrects)
    if isinstance(draft.refs, str):
        raise CommsError("BAD_INPUT", "The refs must be a list of strings, not one string.")
    if len(draft.refs) > REFS:
        cause = f"There are {len(draft.refs):,} refs; the limit is {REFS}."
        raise CommsError("TOO_LARGE", cause, "Send fewer.")
    for ref in draft.refs:
        check_label("ref", ref, REF_CHARS)
        size += utf8_size("ref", ref)
    return size


def check_ask(count: int, timeout: float) -> None:
    if not 1 <= count <= ASKS:
        cause = f"One ask carries 1 to {ASKS} requests, not {count}."
        raise CommsError("BAD_INPUT", cause, "Split them over several calls.")
    check_timeout(timeout)


def check_timeout(timeout: float) -> None:
    if not isinstance(timeout, int | float):
        raise CommsError("BAD_INPUT", "The timeout must be a number of seconds.")
    if not TIMEOUT_MIN <= timeout <= TIMEOUT_MAX:
        cause = f"The timeout must be 0.1 seconds to 24 hours, not {timeout:g} seconds."
        raise CommsError("BAD_INPUT", cause)


def check_recipients(count: int) -> None:
    if not 1 <= count <= ASKS:
        cause = f"One send goes to 1 to {ASKS} named peers, not {count}."
        raise CommsError("BAD_INPUT", cause, "Split them over several sends.")
