"""Where plain text in the console goes. Pure, so that the rule can be read and tested alone."""

import time
from typing import NamedTuple

from comms.protocol.records import Draft, Message, Receipt

from ..render.text import Line, clip

_PENDING_SECONDS = 600  # after that only while its asker waits, or old asks would hold the prompt


class Target(NamedTuple):
    command: str  # the slash command that plain text completes
    name: str
    subject: str = ""


class Targets:
    """The only pending ask, or with none the latest exchange. Among several the person chooses."""

    def __init__(self) -> None:
        self._asks: dict[str, tuple[Target, float]] = {}
        self.awaited: set[str] = set()  # the handles of those whose askers still wait
        self._latest: Target | None = None
        self._chosen: Target | None = None
        self._drafting = False
        self._pinned: Target | None = None

    @property
    def pending(self) -> list[Target]:
        oldest = time.time() - _PENDING_SECONDS
        return [
            target
            for handle, (target, sent_at) in self._asks.items()
            if sent_at > oldest or handle in self.awaited
        ]

    @property
    def has_unanswered(self) -> bool:
        return bool(self._asks)

    @property
    def choices(self) -> list[Target]:
        return list(dict.fromkeys([*self.pending, *filter(None, [self._latest])]))

    @property
    def current(self) -> Target | None:
        if self._drafting:
            return self._pinned
        if self._chosen or len(pending := self.pending) > 1:
            return self._chosen
        return pending[0] if pending else self._latest

    def drafting(self, drafting: bool) -> None:
        """Mail that arrives while the person types must not redirect what they have written."""
        self._pinned, self._drafting = self.current, drafting

    def pin(self, target: Target | None) -> None:
        """A draft that was given back goes where it was going."""
        self._pinned, self._drafting = target, True

    def line(self, own_name: str, width: int) -> Line:
        """What the prompt says. However long the names, there is room for where text goes."""
        line: Line = [("dim", "── "), *clip([("name", own_name)], max(8, width // 4))]
        target = self.current
        others = [each for each in self.pending if each != target]
        if target:
            line += [("dim", " → "), *clip([("name", target.name)], max(12, width // 3))]
            line += [("warn", f" · Tab: {len(others)} more")] if others else []
            line += [("dim", f" · re: {target.subject}")] if target.subject else []
        elif others:
            waits = f"{len(others)} asks wait" if others[1:] else "1 ask waits"
            line.append(("warn", f" · {waits}: Tab chooses"))
        else:
            how = "Tab chooses" if self.choices else "/ask PEER TEXT"
            line.append(("dim", f" · no recipient: {how}"))
        return clip(line, width)

    def cycle(self) -> None:
        if choices := self.choices:
            index = choices.index(self.current) + 1 if self.current in choices else 0
            self._chosen = self._pinned = choices[index % len(choices)]

    def received(self, message: Message) -> None:
        self._latest = Target(f"reply {message.respond_to}", message.sender.name, message.subject)
        if message.ask:
            self._asks[message.respond_to] = self._latest, message.sent_at

    def sent(self, draft: Draft, receipt: Receipt) -> None:
        self._chosen = None
        if answered := self._asks.pop(draft.respond_to or "", None):
            self._latest = answered[0]
        elif draft.to:
            self._latest = Target(f"send id:{receipt.to.id}", receipt.to.name)
