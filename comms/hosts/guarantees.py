"""The tables of guarantees in docs/guides, drawn from the hosts' descriptions.

`python -m comms.hosts.guarantees docs/guides/hosts.md docs/guides/workers.md` writes them between
each page's two marker lines.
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


def _typing(host: Description) -> str:
    """A draft is never touched, so this says only whether a wake waits for it."""
    return "Mail waits" if host.waits_for_draft or host.wake == "none" else "**It wakes anyway**"


_CONSENT: dict[str, Callable[[Description], str]] = {
    "Tested": lambda host: " and ".join(filter(None, (host.tested, host.earlier))),
    "A peer from": lambda host: "Its start" if host.listed_from_start else "**Its first prompt**",
    "The card": lambda host: _CARDS[host.card],
    "In auto-approve mode": _bypass,
}
_MAIL: dict[str, Callable[[Description], str]] = {
    "An idle agent": lambda host: _WAKES[host.wake],
    "While you type": _typing,
    "A message is cut at": lambda host: f"{host.budget:,} bytes",
}
_CUTS = {"goes on": "Goes on", "fails": "Fails", "unseen": "**No sign**"}
_WORKERS: dict[str, Callable[[Description], str]] = {
    "Cut answer": lambda host: _CUTS[host.cut],
    "Filtered answer": lambda host: "Fails" if host.sees_filter else "**No sign**",
    "Retry": lambda host: "Shown" if host.sees_retry else "**Shown late**",
    "Reset time": lambda host: _yes(host.gives_reset),
    "Cost": lambda host: _yes(host.reports_cost),
    "Deny rules": lambda host: "Held" if host.deny_rules else "**It has none**",
}


def _yes(fact: bool) -> str:
    return "Yes" if fact else "**No**"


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


def updated(path: Path) -> str:
    """The page, with what the descriptions say now."""
    parts = [_table(_CONSENT), _table(_MAIL), *filter(None, map(_notes, registry.hosts()))]
    if path.stem == "workers":
        parts = [_table(_WORKERS)]
    page = path.read_text(encoding="utf-8")
    before = page[: page.index(BEGIN)]
    return before + "\n\n".join([BEGIN, *parts, page[page.index(END) :]])


if __name__ == "__main__":
    for named in map(Path, sys.argv[1:]):
        named.write_text(updated(named), encoding="utf-8")
