"""Profiles as people write them, and the checks that need no folder and no request."""

import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from comms.hosts import registry
from comms.hosts.headless import Driver
from comms.plans import bundled
from comms.protocol import amounts, durations
from comms.protocol.errors import CommsError
from comms.protocol.validation import explain
from comms.system.config import Config

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,31}", re.ASCII)
_MODEL = re.compile(r"[^-\s\x00][^\s\x00]{0,199}")
_SKILL = re.compile(r"\w[\w.-]{0,63}")
_SERVER = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII)
_HOST_KEYS = ("model", "models", "args", "program", "instructions", "skills", "servers", "reviews")

Argument = Annotated[str, Field(pattern=r"^[^\x00]*$")]


def _seconds(value: object) -> object:
    """A time is a number of seconds, or a text such as "30m"."""
    try:
        return durations.parse(value) if isinstance(value, str) else value
    except CommsError:
        raise ValueError('give seconds, or a time such as "30m"') from None


Seconds = Annotated[float, Field(gt=0, le=7 * 86400), BeforeValidator(_seconds)]


def _tokens(value: object) -> object:
    """An amount of tokens is a number, or a text such as "2M"."""
    try:
        return amounts.tokens(value) if isinstance(value, str) else value
    except CommsError:
        raise ValueError('give a number, or an amount such as "2M"') from None


Tokens = Annotated[int, Field(gt=0, le=amounts.MOST_TOKENS), BeforeValidator(_tokens)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Limits(Strict):
    """What can be narrowed."""

    timeout: Seconds | None = None
    write: bool | None = None
    tools: list[str] | None = None
    spawn: list[str] | None = None


class Effort(Limits):
    model: str | None = None


class Profile(Limits):
    command: Annotated[list[Argument], Field(min_length=1)] | None = None
    host: str | None = None
    program: Argument | None = None
    model: str | None = None
    models: list[str] | None = None
    args: list[Argument] = Field(default_factory=list)
    instructions: Annotated[str, Field(max_length=16_000)] = ""
    skills: list[str] = Field(default_factory=list)
    worktree: bool = False
    confine: bool = True
    max_tokens: Tokens | None = None
    max_cost: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    servers: list[str] = Field(default_factory=list)
    reviews: bool = False
    effort: dict[Literal["quick", "standard", "deep"], Effort] = Field(default_factory=dict)

    @property
    def effort_models(self) -> list[str]:
        return [level.model for level in self.effort.values() if level.model is not None]


class ProjectFile(Strict):
    profiles: dict[str, Limits] = Field(default_factory=dict)
    work: Any = None  # comms.work reads and checks this table


M = TypeVar("M", bound=BaseModel)


def tables(settings: Config) -> dict[str, dict[str, Any]]:
    """The user's profiles, then the bundled ones.

    A table with a bundled name replaces that profile if it says what to run, and else adjusts it.
    """
    found = dict(settings.profiles)
    for name, table in bundled.tables().items():
        own = found.get(name, {})
        if "host" not in own and "command" not in own:
            found[name] = table | own
    return found


def load(settings: Config, name: str) -> Profile:
    known = tables(settings)
    if name not in known:
        roles = ", ".join(f"HOST-{role}" for role in bundled.ROLES)
        own = ", ".join(settings.profiles) or "none yet"
        cause = f"There is no profile {name[:64]!r} (profiles: {own}; bundled: {roles})."
        raise CommsError("UNKNOWN_PROFILE", cause)
    profile = parse(Profile, known[name], f"The profile {name}")
    if fault := _fault(name, profile, known):
        raise CommsError("CONFIG_INVALID", f"The profile {name} {fault}.")
    return profile


def parse(model: type[M], table: Any, source: str, fix: str = "") -> M:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise CommsError("CONFIG_INVALID", f"{source}: {explain(error, model)}.", fix) from None


def model_fault(driver: type[Driver], model: str) -> str | None:
    if not _MODEL.fullmatch(model):
        return f"has {model[:64]!r} as its `model`, which is no model's name"
    if model.partition("[")[0] in driver.aliases:
        return f"names the alias {model}; a model is used exactly, so give its full name"
    return None


def skill_fault(skills: list[str]) -> str | None:
    for skill in skills:
        if not _SKILL.fullmatch(skill):
            return f"has {skill[:64]!r} in `skills`; a skill goes by the name of its folder"
    return None


def _fault(name: str, profile: Profile, known: dict[str, Any]) -> str | None:
    if not _NAME.fullmatch(name):
        return "needs a name of up to 32 letters, digits and _ . -"
    if (profile.command is None) == (profile.host is None):
        return "needs either `command` or `host`"
    if unknown := [other for other in profile.spawn or () if other not in known]:
        return f"may spawn {', '.join(unknown)}, but there is no such profile"
    if profile.host is None:
        if useless := [key for key in _HOST_KEYS if getattr(profile, key)]:
            return f"is a command, so `{'`, `'.join(useless)}` would have no effect"
        if profile.effort_models:
            return "is a command, so an effort's `model` would have no effect"
        return None
    if profile.host not in registry.NAMES:
        return f"has the `host` {profile.host[:64]!r}; comms knows {', '.join(registry.NAMES)}"
    host = registry.host(profile.host)
    if host.no_worker:
        return f"cannot be kept by {host.title}: {host.no_worker.rstrip('.')}"
    driver = registry.drivers()[profile.host]
    for model in (profile.model, *profile.effort_models):
        if model is not None and (fault := model_fault(driver, model)):
            return fault
    for server in profile.servers:
        if not _SERVER.fullmatch(server) or server == "comms":
            return f"has {server[:64]!r} in `servers`, which is no name of an MCP server to lend"
    return _args_fault(driver, profile.args) or skill_fault(profile.skills)


def _args_fault(driver: type[Driver], args: list[str]) -> str | None:
    words = iter(args)
    for word in words:
        if word in driver.allowed:
            pattern = driver.allowed[word]
            if not pattern:
                continue
            value = next(words, "")
            if re.fullmatch(pattern, value, re.DOTALL):
                continue
            word = f"{word} {value}"
        return f"has {word!r} in `args`; {driver.title} takes only {_allowed(driver) or 'none'}"
    return None


def _allowed(driver: type[Driver]) -> str:
    shown = []
    for flag, pattern in driver.allowed.items():
        readable = pattern and "^" not in pattern
        shown.append(f"{flag} {pattern}" if readable else flag)
    return ", ".join(shown)
