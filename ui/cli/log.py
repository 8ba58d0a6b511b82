"""log: the history in the order that it happened, to read or to export.

The broker gives it in pages of bounded cost, each with a cursor. The newest messages are found by
reading backwards, everything else by reading forwards, and following is reading on at each change.
"""

from __future__ import annotations

import itertools
import sys
import time

from comms.commands.declaring import Args, arg, command, flag
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import Watch
from comms.protocol.operations.inspection import LogPage, ReadLog
from comms.protocol.records import Entry

from ..render import chat
from .run import PREFIX, Invocation, as_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

_ON_SCREEN = 50  # messages, where the person has set no bounds
_SETTLE_SECONDS = 0.05  # under heavy traffic, look no more often than this


@command(
    "comms log\ncomms log reviewer --since 2h --follow\ncomms log --markdown > chat.md",
    arg(
        "peer", metavar="PEER", nargs="?", complete="known", help="only what this peer sent and got"
    ),
    arg("--since", type=durations.parse, metavar="TIME", help="only the last 90s, 5m, 2h, 7d..."),
    arg(
        "--limit",
        type=int,
        metavar="N",
        help=f"only the last N (default: {_ON_SCREEN} on a screen, unless --since)",
    ),
    arg("--follow", "-f", action="store_true", help="go on as messages come (--json: one a line)"),
    flag("--markdown", "print it as a Markdown document"),
)
def log(run: Invocation, args: Args) -> None:
    """It takes no mail. A person at a terminal sees the whole home.
    Pipes, --json and agents see their own session's mail, without what is withheld."""
    if args.markdown and run.json:
        raise CommsError("USAGE", "Choose --markdown or --json, not both.")
    if args.limit is not None and args.limit < 1:
        raise CommsError("BAD_INPUT", f"--limit must be at least 1, not {args.limit}.")
    limit = args.limit
    if limit is None and args.since is None and run.on_screen and not args.markdown:
        limit = _ON_SCREEN
    run.reminds = False
    run.only_looks = True
    reader = _Reader(run, args.peer, args.since)
    printer = _Printer(run, args.markdown)

    entries = reader.latest(limit, args.follow) if limit else reader.onwards()
    if reader.left_out and not run.json:
        run.hint("There are earlier messages: add --since TIME or --limit N.")
    if run.json and not args.follow:
        return _print_json(entries)
    for entry in entries:
        printer.show(entry)
    if run.human and not run.on_screen and not run.json:
        run.hint("A pipe or a file gets only this session's mail; --session ID chooses another.")
    if args.follow:
        _follow(run, reader, printer)
    elif not printer.day:
        run.hint("No messages.")


def _print_json(entries: Iterable[Entry]) -> None:
    """One object, written as its messages come, since a history may not fit in memory."""
    import json

    opening = '{"messages": ['
    before = opening
    try:
        for entry in entries:
            sys.stdout.write(before + json.dumps(_plain(entry), default=as_json))
            before = ", "
    except CommsError as error:
        if before == opening:
            raise
        print(f'], "error": {json.dumps(error, default=as_json)}}}', flush=True)
        sys.exit(error.exit_status)
    print(f"{opening}]}}" if before == opening else "]}", flush=True)


def _follow(run: Invocation, reader: _Reader, printer: _Printer) -> None:
    run.hint("Following. Ctrl-C stops." if run.human else "")
    revision = None
    while True:
        revision = run.request(Watch(after=revision, all=True)).revision
        for entry in reader.onwards():
            printer.show(entry)
        time.sleep(_SETTLE_SECONDS)


class _Reader:
    def __init__(self, run: Invocation, peer: str | None, seconds: float | None) -> None:
        self.left_out = False  # `latest` stopped before the first message
        self._run, self._peer = run, peer
        self._since = 0.0 if seconds is None else max(0.0, time.time() - seconds)
        self._cursor = 0
        self._looked_at = 0.0

    def latest(self, limit: int, following: bool) -> Iterator[Entry]:
        """It finds the first of them in brief, so as to hold no more than a page of texts."""
        page = self._page(None, backwards=True)
        end = page.end
        found = len(page.entries)
        while page.more and found <= limit:
            page = self._page(page.cursor, backwards=True)
            found += len(page.entries)
        self.left_out = found > limit
        self._cursor = max(0, page.cursor - 1) if found else end
        surplus = max(0, found - limit)
        return itertools.islice(self.onwards(), surplus, None if following else found)

    def onwards(self) -> Iterator[Entry]:
        while True:
            looked_before, page = self._looked_at, self._page(self._cursor, backwards=False)
            if page.end < self._cursor:  # a restore took the history back, so go by the time
                self._cursor, self._since = 0, looked_before
                continue
            self._cursor = page.cursor
            yield from page.entries
            if not page.more:
                return

    def _page(self, cursor: int | None, backwards: bool) -> LogPage:
        query = ReadLog(peer=self._peer, since=self._since, cursor=cursor, backwards=backwards)
        query.brief = backwards
        asked_at = time.time()
        page = self._run.request(query)
        self._looked_at = asked_at
        if page.peer:
            self._peer = f"id:{page.peer}"  # so that a rename or a namesake changes nothing
        return page


class _Printer:
    def __init__(self, run: Invocation, markdown: bool) -> None:
        self.day = ""  # of the last message that was printed
        self._run, self._markdown = run, markdown

    def show(self, entry: Entry) -> None:
        run = self._run
        if run.json:
            run.emit(_plain(entry))
        elif self._markdown:
            sys.stdout.buffer.write(f"{chat.markdown(entry)}\n".encode())
            sys.stdout.buffer.flush()
        else:
            if chat.day(entry) != self.day:
                run.out([chat.day_line(entry)])
            run.out(chat.lines(entry, run.width, PREFIX))
        self.day = chat.day(entry)


def _plain(entry: Entry) -> dict[str, object]:
    """A message as `inbox --json` has it, with its state. Of a withheld one, the IDs and a code."""
    fields = {
        name: value for name, value in as_json(entry).items() if name not in ("message", "cut")
    }
    if entry.message:
        return {**as_json(entry.message), **fields}
    return fields
