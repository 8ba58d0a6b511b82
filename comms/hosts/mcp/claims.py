"""The mail inside tool results, on its way to a model. Pure.

A result is *returned* to the host, which drops it if the person has just pressed Esc. It is
*recorded* once the host's after-tool hook names its call: it is in the conversation then, even if
the turn is stopped. It is admitted once the model next acts, and comes again if the host dies
before that.
"""


class Claims:
    def __init__(self) -> None:
        self._returned: dict[str, list[str]] = {}
        self._recorded: list[list[str]] = []
        self.detached: set[str] = set()  # calls that outlive their turn and get no further hook

    def returned(self, call: str, ids: list[str]) -> None:
        self._returned.setdefault(call, []).extend(ids)
        if call in self.detached:
            self.detached.remove(call)
            self.recorded(call)

    def recorded(self, call: str) -> None:
        if ids := self._returned.pop(call, None):
            self._recorded.append(ids)

    @property
    def any_recorded(self) -> bool:
        return bool(self._recorded)

    def seen(self) -> list[list[str]]:
        """The model has acted: the batches to admit."""
        batches, self._recorded = self._recorded, []
        return batches

    def dropped(self) -> list[str]:
        """The turn is over: the mail to release."""
        returned, self._returned = self._returned, {}
        return [message_id for ids in returned.values() for message_id in ids]
