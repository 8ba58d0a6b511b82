"""The table of guarantees in docs/guides/hosts.md, drawn from the hosts' descriptions.

`python -m comms.hosts.guarantees docs/guides/hosts.md` writes it between the page's two marker
lines.
"""

import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

from comms.hosts import registry
from comms.hosts.description import Description

BEGIN, END = "<!-- drawn from the descriptions -->", "<!-- end of the descriptions -->"

_CARDS = {"whole": "Whole", "brief": "**Four lines**", "none": "**`comms approve`**"}
_WAKES = {
    "extension": "Wakes with the mail",
    "hook": "Wakes to a notice",
    "request": "Wakes to a notice",
    "none": "**Reads at its next turn**",
}


def _bypass(host: Description) -> str:
    if host.card != "none" and host.asks_in_bypass:
        return "Still asks"
    return "Leaves a request"


def _draft(host: Description) -> str:
    if host.wake == "none":
        return "Kept"
    return "Kept; mail waits" if host.waits_for_draft else "Kept; **mail does not wait**"


_CONSENT: dict[str, Callable[[Description], str]] = {
    "Tested": lambda host: host.tested,
    "Listed from": lambda host: "Its start" if host.listed_from_start else "**Its first prompt**",
    "The card": lambda host: _CARDS[host.card],
    "In auto-approve mode": _bypass,
    "As a worker": lambda host: "**No**" if host.no_worker else "Yes",
}
_MAIL: dict[str, Callable[[Description], str]] = {
    "An idle agent": lambda host: _WAKES[host.wake],
    "Your draft": _draft,
    "You see its mail": lambda host: "On its screen" if host.shows_mail else "**In `comms log`**",
    "Cut at, in bytes": lambda host: f"{host.budget:,}",
}


def _table(columns: dict[str, Callable[[Description], str]]) -> str:
    rows = [["Host", *columns]]
    for host in registry.hosts():
        rows.append([host.title, *(cell(host) for cell in columns.values())])
    heading, *body = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([heading, "|---" * len(rows[0]) + "|", *body])


def _notes(host: Description) -> str:
    notes = list(host.notes)
    if host.minimum != host.tested:
        notes.append(f"It needs version {host.minimum} or later.")
    if host.no_worker:
        notes.append(f"It cannot be a worker: {host.no_worker.rstrip('.')}.")
    if not notes:
        return ""
    text = " ".join([f"**{host.title}.**", *notes])
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def updated(page: str) -> str:
    """The page, with what the descriptions say now."""
    parts = [_table(_CONSENT), _table(_MAIL), *filter(None, map(_notes, registry.hosts()))]
    before, after = page[: page.index(BEGIN)], page[page.index(END) :]
    return before + "\n\n".join([BEGIN, *parts, after])


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(updated(path.read_text(encoding="utf-8")), encoding="utf-8")
