"""One value that comms needs in a user's settings file, and the way back.

Removal has to tell what set-up added from what was there: a file that it created, an empty list
that the user had, a switch that was on already. So set-up leaves a receipt among comms' own files.
"""

import codecs
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comms.hosts import jsonc, plugin
from comms.hosts.steps import SetupStep
from comms.system import durable

_EMPTY = "\n{}\n"  # stands in for the object that a blank or missing file lacks


@dataclass(frozen=True)
class Setting:
    path: Path  # JSON, which may have comments
    keys: tuple[str, ...]
    value: object
    receipt: Path
    in_list: bool = False  # the value is one item of the list at `keys`

    def adding(self) -> list[SetupStep]:
        if self._is_set():
            return []
        order = f"Set {self._name} to {json.dumps(self.value)}"
        if self.in_list:
            order = f"Add {json.dumps(self.value)} to the list {self._name}"
        return [SetupStep(f"{order} in {self.path}", self._add, self.path, f"{order}.")]

    def removing(self) -> list[SetupStep]:
        """A switch with no receipt is the user's own. An item that names comms' file never is."""
        if not self._is_set() or not (self.in_list or self.receipt.exists()):
            return []
        order = f"Put {self._name} back as it was"
        if self.in_list:
            order = f"Take {json.dumps(self.value)} out of the list {self._name}"
        return [SetupStep(f"{order} in {self.path}", self._remove, self.path, f"{order}.")]

    @property
    def _name(self) -> str:
        return ".".join(self.keys)

    def _is_set(self) -> bool:
        depth, found = self._reach(_read(self.path))
        if depth < len(self.keys):
            return False
        return self.value in found if self.in_list else bool(found == self.value)

    def _add(self) -> None:
        text = _read(self.path)
        depth, found = self._reach(text)
        blank = jsonc.is_blank(plugin.read(self.path))
        before = {"file": self.path.exists(), "blank": blank, "depth": depth, "value": None}
        if depth < len(self.keys):
            nested = [self.value] if self.in_list else self.value
            for key in reversed(self.keys[depth + 1 :]):
                nested = {key: nested}
            text = jsonc.insert(text, self.keys[:depth], nested, self.keys[depth])
        elif self.in_list:
            text = jsonc.insert(text, self.keys, self.value)
        else:
            before["value"] = found
            text = jsonc.replace(text, self.keys, self.value)
        durable.write(self.receipt, json.dumps(before).encode())
        self._save(text)

    def _remove(self) -> None:
        before: dict[str, Any] = {"file": True, "blank": False, "depth": len(self.keys)}
        if self.receipt.exists():
            before = json.loads(self.receipt.read_bytes())
        text = _read(self.path)
        if self.in_list:
            text = jsonc.delete(text, (*self.keys, self._reach(text)[1].index(self.value)))
        elif before["depth"] == len(self.keys):
            text = jsonc.replace(text, self.keys, before["value"])
        else:
            text = jsonc.delete(text, self.keys)
        # What set-up made to hold the value goes too, unless the user has put more into it.
        depth, found = self._reach(text)
        while depth > before["depth"] and found in ({}, []):
            text = jsonc.delete(text, self.keys[:depth])
            depth, found = self._reach(text)
        if before["blank"]:
            text = text.removesuffix(_EMPTY)
        if not text and not before["file"]:
            self.path.resolve().unlink()
        else:
            self._save(text)

    def _reach(self, text: str) -> tuple[int, Any]:
        """How many of the keys exist, and the value at the last of them."""
        found = _parse(self.path, text)
        for depth, key in enumerate(self.keys):
            if not isinstance(found, dict):
                what = ".".join(self.keys[:depth]) or "it"
                raise plugin.unreadable(self.path, f"{what} must be an object")
            if key not in found:
                return depth, found
            found = found[key]
        if self.in_list and not isinstance(found, list):
            raise plugin.unreadable(self.path, f"{self._name} must be a list")
        return len(self.keys), found

    def _save(self, text: str) -> None:
        has_mark = self.path.exists() and self.path.read_bytes().startswith(codecs.BOM_UTF8)
        durable.write(self.path, text.encode("utf-8-sig" if has_mark else "utf-8"))


def load(path: Path) -> Any:
    """All that a settings file says. It may not exist yet."""
    return _parse(path, _read(path))


def _read(path: Path) -> str:
    text = plugin.read(path)
    return text + _EMPTY if jsonc.is_blank(text) else text


def _parse(path: Path, text: str) -> Any:
    try:
        return jsonc.loads(text)
    except ValueError as error:
        raise plugin.unreadable(path, f"it is not valid JSON: {error}") from None
