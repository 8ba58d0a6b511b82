"""The home's config.toml."""

import os
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from comms.protocol.errors import CommsError
from comms.protocol.intake import LOOP_LIMIT
from comms.protocol.validation import explain
from comms.system.home import CONFIG, Home


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    inbound: Literal["accept", "ask"] = "accept"
    after_clear: Literal["ask", "continue", "fresh"] = "ask"
    loop_limit: int = Field(LOOP_LIMIT, ge=1)
    idle_seconds: float = Field(600, gt=0, allow_inf_nan=False)
    notify: list[str] = []  # a command and its arguments, run when something needs the person
    team_tools: bool = False
    max_workers: int = Field(16, ge=1)
    max_depth: int = Field(2, ge=1)
    effort_seconds: dict[
        Literal["quick", "standard", "deep"], Annotated[float, Field(gt=0, allow_inf_nan=False)]
    ] = {}
    # Each is checked when it is used, so that one bad profile stops nothing else.
    profiles: dict[str, dict[str, Any]] = {}


def load(path: str) -> Config:
    try:
        return Config.model_validate(read(path))
    except ValidationError as error:
        raise CommsError("CONFIG_INVALID", f"{path}: {explain(error, Config)}.") from None


def read(path: str) -> dict[str, Any]:
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as file:
            return tomllib.loads(file.read())
    except OSError as error:
        cause, fix = error.strerror, "Make it a file that you can read, or remove it."
    except UnicodeDecodeError:
        cause, fix = "it is not UTF-8", "Save it as UTF-8."
    except tomllib.TOMLDecodeError as error:
        cause = f"it is not valid TOML: {error}"
        fix = 'Write each setting on a line of its own, with plain quotes: inbound = "ask"'
    raise CommsError("CONFIG_INVALID", f"{path}: {cause}.", fix)


class ConfigFile:
    """The config as it is on disk now. While the file is invalid, `error` says why."""

    def __init__(self, home: Home) -> None:
        self._path = home / CONFIG
        self._stamp: tuple[int, ...] | None = None
        self._config = Config.model_construct()
        self.error: CommsError | None = None
        self.on_change: Callable[[], object] = lambda: None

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
                self._config = load(self._path) if stamp else Config.model_construct()
            except CommsError as error:
                self.error = error
            self.on_change()
        return self._config

    def strict(self) -> Config:
        """For decisions about consent, where a typo must not fall back to something laxer."""
        config = self.lenient()
        if self.error:
            raise self.error.with_traceback(None)
        return config
