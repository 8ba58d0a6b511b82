from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..core import Core


class Tasks:
    def __init__(self, core: Core) -> None:
        self._core = core
