"""What comms knows about one agent host, as plain data.

The adapters act on these facts, the table in docs/guides/hosts.md is drawn from them, and the tests
of the real hosts check them. So the table cannot promise what the code does not do.

Every hook imports a description, so neither this file nor a host's `__init__` imports anything
heavy. The rest of a host's folder is loaded by `part`, when it is needed.
"""

from __future__ import annotations

import sys

from comms.protocol.records import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal


class Description(Record):
    name: str  # of its folder, of its sessions' kind, and in `comms setup NAME`
    title: str  # as people write it
    program: str  # on PATH
    minimum: str  # the oldest version that has what comms relies on
    tested: str  # the version that the tests run
    earlier: str = ""  # both of those, for the major version before, if that works too
    scratch_variables: tuple[str, ...] = ()  # they name folders that even `--version` writes to
    adapter: Literal["mcp", "extension"]

    # Identity
    many_sessions: bool = False  # one server has several at once, and each call names its own
    listed_from_start: bool = True  # or else only after its first prompt
    shell_variable: str = ""  # it gives its agent's shell commands their session's ID in this
    own_variables: tuple[str, ...] = ()  # they say "inside this host", so no worker inherits them

    # The card. With "none", a first contact waits for `comms approve`.
    card: Literal["whole", "brief", "none"] = "whole"
    buttons_refuse_first: bool = False  # a form with no fields waits for a person, on Decline
    asks_in_bypass: bool = True  # in its auto-approve mode, the card still reaches a person

    # Mail. An idle agent is woken by a hook that waits (`comms hook --wait`), by a request to the
    # host (`Dialect.start_turn`), or by an extension that is handed the mail itself.
    wake: Literal["hook", "request", "extension", "none"] = "none"
    waits_for_draft: bool = False  # no wake comes while the person is typing
    budget: int = 10_000  # the most bytes that it takes whole in a tool's result

    # Workers. One of these two is given.
    driver: str = ""  # the name of the class in its worker.py
    no_worker: str = ""  # why it cannot be held to a profile
    # When it reports a worker's tokens: after each request to its model, or when a turn ends.
    usage: Literal["step", "turn", "none"] = "none"
    reports_cost: bool = False  # along with the tokens, for a model whose price it knows
    # An answer that is cut at the token limit: it goes on to the end, the run fails, or it passes
    # for a whole one because the host gives no sign.
    cut: Literal["goes on", "fails", "unseen"] = "fails"
    sees_filter: bool = True  # it gives a sign when its provider's filter cuts an answer
    sees_retry: bool = True  # it gives a sign as soon as it has to repeat a request
    gives_reset: bool = True  # it passes on when a usage limit ends
    deny_rules: bool = True  # its settings can forbid a command, and a worker is held to that
    # The arguments that open its own screen on a conversation, whose ID stands for {}.
    resume: tuple[str, ...] = ()

    notes: tuple[str, ...] = ()  # limits that its users should know, for docs/guides/hosts.md

    def supports(self, version: str) -> bool:
        return _numbers(version) >= _numbers(self.minimum_for(version))

    def minimum_for(self, version: str) -> str:
        if self.earlier and _numbers(version)[:1] <= _numbers(self.earlier)[:1]:
            return self.earlier
        return self.minimum

    def knows(self, version: str) -> bool:
        """False for a major version after the tested one, which may have changed everything."""
        return _numbers(version)[:1] <= _numbers(self.tested)[:1]

    def part(self, name: str) -> Any:
        """A module of this host's folder."""
        module = f"comms.hosts.{self.name}.{name}"
        __import__(module)
        return sys.modules[module]


def _numbers(version: str) -> list[int]:
    release = version.partition("-")[0]
    return [int(part) for part in release.split(".") if part.isdecimal()]
