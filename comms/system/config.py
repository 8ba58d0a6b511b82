"""The home's config.toml."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal

from comms.protocol.errors import CommsError
from comms.protocol.intake import LOOP_LIMIT
from comms.protocol.records import Record
from comms.protocol.validation import Validator
from comms.system.home import CONFIG, Home

Positive = Annotated[int, {"ge": 1}]
Seconds = Annotated[float, {"gt": 0, "allow_inf_nan": False}]
Label = Annotated[str, {"pattern": r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,31}$"}]


class Config(Record):
    inbound: Literal["accept", "ask"] = "accept"
    loop_limit: Positive = LOOP_LIMIT
    after_clear: Literal["ask", "continue", "fresh"] = "ask"
    idle_seconds: Seconds = 600
    notify: Sequence[str] = []  # a command and its arguments, run when something needs the person
    machine: Label | None = None  # what other machines call this one; by default its host name
    team_tools: bool = False
    widget_lines: Annotated[int, {"ge": 0, "le": 10}] = 9  # Pi cuts a widget off at ten
    max_workers: Positive = 16
    max_depth: Positive = 2
    effort_seconds: dict[Literal["quick", "standard", "deep"], Seconds] = {}
    # Each is checked when it is used, so that one bad profile stops nothing else.
    profiles: dict[str, dict[str, Any]] = {}


_VALIDATOR = Validator(Config)


def load(path: str) -> Config:
    settings = read(path)
    # TOML puts a line that is added at the end of a file into the last table. Left to that
    # profile's own check, a setting about consent would silently not apply.
    if misplaced := next(_misplaced(settings), None):
        table, key = misplaced
        cause = f"{path}: `{key}` stands below [{table}], where it has no effect."
        raise CommsError("CONFIG_INVALID", cause, "Move it above the first [table] of the file.")
    try:
        return _VALIDATOR.check(settings)
    except ValueError as error:
        raise CommsError("CONFIG_INVALID", f"{path}: {error}.") from None


def _misplaced(table: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Each top-level setting that stands inside a table, with that table's name."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _misplaced(value, (*path, key))
        elif path and key in Config._fields:
            yield ".".join(path), key


def read(path: str) -> dict[str, Any]:
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as file:
            return tomllib.loads(file.read())
    except OSError as error:
        cause, fix = error.strerror, "Make it a file that you can read, or remove it."
    except UnicodeDecodeError:
        cause, fix = "it is not UTF-8", "Save it as UTF-8."
    except RecursionError:
        cause, fix = "it is nested too deeply", "Simplify it."
    except ValueError as error:  # a number can be too long for Python, too
        cause = f"it is not valid TOML: {error}"
        fix = 'Write each setting on a line of its own, with plain quotes: inbound = "ask"'
    raise CommsError("CONFIG_INVALID", f"{path}: {cause}.", fix)


class ConfigFile:
    """The config as it is on disk now. While the file is invalid, `error` says why."""

    def __init__(self, home: Home, on_change: Callable[[], object] = lambda: None) -> None:
        self._on_change = on_change
        self._path = home / CONFIG
        self._stamp: tuple[int, ...] | None = None
        self._config = Config()
        self.error: CommsError | None = None

    def lenient(self) -> Config:
        """The last valid config, so that a typo does not stop the mail."""
        stamp: tuple[int, ...] | None
        try:
            stat = os.stat(self._path)
            stamp = (stat.st_ino, stat.st_ctime_ns, stat.st_size)
        except FileNotFoundError:
            stamp = None
        except OSError as error:
            stamp = (error.errno or 0,)  # load will name the cause
        if stamp != self._stamp:
            self._stamp, self.error = stamp, None
            try:
                self._config = load(self._path) if stamp else Config()
            except CommsError as error:
                self.error = error
            self._on_change()
        return self._config

    def strict(self) -> Config:
        """For decisions about consent, where a typo must not fall back to something laxer."""
        config = self.lenient()
        if self.error:
            raise self.error.with_traceback(None)
        return config
