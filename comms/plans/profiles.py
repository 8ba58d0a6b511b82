"""Profiles, and the one way from a profile to a plan.

The home's profile is the ceiling. Each `.comms.toml` above the folder, then the effort, then the
request can only narrow it. What cannot be enforced is refused.
"""

import os
import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from comms.hosts.headless import Driver
from comms.hosts.registry import HOSTS
from comms.plans import terms
from comms.protocol.errors import CommsError
from comms.protocol.validation import explain
from comms.protocol.worker_records import EFFORTS, Plan
from comms.system import config
from comms.system.config import Config, ConfigFile
from comms.system.home import Home

PROJECT_FILE = ".comms.toml"
EFFORT_SECONDS = {"quick": 300.0, "standard": 1800.0, "deep": 14400.0}
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,31}", re.ASCII)

Argument = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Seconds = Annotated[float, Field(gt=0, le=7 * 86400)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Limits(Strict):
    """What can be narrowed."""

    timeout: Seconds | None = None
    write: bool | None = None
    tools: list[str] | None = None
    spawn: list[str] | None = None


class Profile(Limits):
    command: Annotated[list[Argument], Field(min_length=1)] | None = None
    host: Literal["pi", "claude", "codex"] | None = None
    program: Argument | None = None
    model: Annotated[str, Field(pattern=r"^[^-\s\x00][^\s\x00]*$")] | None = None
    args: list[Argument] = Field(default_factory=list)
    effort: dict[Literal["quick", "standard", "deep"], Limits] = Field(default_factory=dict)


class Project(Strict):
    profiles: dict[str, Limits] = Field(default_factory=dict)


M = TypeVar("M", bound=BaseModel)


def resolve(
    settings: Config, name: str, cwd: str, effort: str | None = None, asked: Limits | None = None
) -> Plan:
    profile = _profile(settings, name)
    if not os.path.isdir(cwd := os.path.realpath(cwd)):
        raise CommsError("BAD_INPUT", f"{cwd} is not a folder.", "Give a folder that exists.")
    plan = _ceiling(name, profile, cwd)
    for level, limits in profile.effort.items():
        narrow(plan, limits, f"The effort {level} of the profile {name}", "CONFIG_INVALID")
    for folder in reversed(_upwards(cwd)):
        if os.path.isfile(path := os.path.join(folder, PROJECT_FILE)):
            project = _parse(Project, config.read(path), path)
            plan = narrow(plan, project.profiles.get(name, Limits()), path, "CONFIG_INVALID")
    if effort is not None:
        plan = cap(plan, _effort(settings, profile, effort))
    plan = narrow(plan, asked or Limits(), "The request", "NOT_ALLOWED")
    plan.argv = _argv(profile, plan)
    return plan


def problems(home: Home) -> list[tuple[str, CommsError | None]]:
    """Each profile's name, and what keeps it from running in this folder. Changes nothing."""
    found = survey(ConfigFile(home).lenient(), os.getcwd())
    return [(name, None if isinstance(plan, Plan) else plan) for name, plan in found.items()]


def survey(settings: Config, cwd: str, effort: str | None = None) -> dict[str, Plan | CommsError]:
    found: dict[str, Plan | CommsError] = {}
    for name in settings.profiles:
        try:
            found[name] = plan = resolve(settings, name, cwd, effort)
            terms.check_program(plan)
        except CommsError as error:
            found[name] = error
    return found


def narrow(plan: Plan, limits: Limits, source: str, code: str) -> Plan:
    """As `cap`, but refuses limits that ask for more than the plan has or its host can keep."""
    if excess := _excess(plan, limits):
        cause = f"{source} {excess}."
        raise CommsError(code, cause, "A profile can only be narrowed: see comms profiles.")
    return cap(plan, limits)


def cap(plan: Plan, limits: Limits) -> Plan:
    """The plan with nothing that the limits leave out."""
    capped = Plan(**vars(plan))
    capped.timeout = min(plan.timeout, limits.timeout or plan.timeout)
    capped.write = plan.write and limits.write is not False
    capped.spawn = [name for name in plan.spawn if limits.spawn is None or name in limits.spawn]
    if plan.host and plan.tools is not None:
        barred = () if capped.write else HOSTS[plan.host].writing
        kept = plan.tools if limits.tools is None else limits.tools
        capped.tools = [tool for tool in plan.tools if tool in kept and tool not in barred]
    return capped


def within(settings: Config, plan: Plan, ceiling: Plan) -> bool:
    """Whether the plan is the ceiling narrowed, and runs what its profile runs now."""
    profile = _profile(settings, plan.profile)
    limits = Limits(timeout=plan.timeout, write=plan.write, tools=plan.tools, spawn=plan.spawn)
    same = all(_argv(profile, each) == each.argv for each in (plan, ceiling))
    return same and plan.model == ceiling.model and not _excess(ceiling, limits)


def _excess(plan: Plan, limits: Limits) -> str | None:
    name, host = plan.profile, HOSTS.get(plan.host or "")
    if limits.timeout and limits.timeout > plan.timeout:
        return f"asks for more time than the {terms.length(plan.timeout)} that {name} has"
    if limits.write and not plan.write:
        return f"asks to write, which {name} may not"
    if limits.write is False and plan.write and not host:
        return f"makes {name} read-only, which cannot be enforced on a command"
    if more := sorted(set(limits.spawn or ()) - set(plan.spawn)):
        return f"asks to spawn {', '.join(more)}, which {name} may not"
    if limits.tools is None:
        return None
    if not host or plan.tools is None:
        return f"lists tools, which {host.title if host else 'a command'} cannot be held to"
    if more := sorted(set(limits.tools) - set(plan.tools)):
        return f"asks for {', '.join(more)}; {name} can have only {', '.join(plan.tools) or 'none'}"
    if limits.write is False and (writing := [t for t in limits.tools if t in host.writing]):
        return (
            f"is read-only with {', '.join(writing)}, which {host.title} cannot keep from writing"
        )
    return None


def _profile(settings: Config, name: str) -> Profile:
    if name not in settings.profiles:
        known = ", ".join(settings.profiles) or "none yet"
        cause = f"There is no profile {name[:64]!r} (profiles: {known})."
        raise CommsError("UNKNOWN_PROFILE", cause)
    profile = _parse(Profile, settings.profiles[name], f"The profile {name}")
    host = HOSTS.get(profile.host or "")
    if not _NAME.fullmatch(name):
        fault = "needs a name of up to 32 letters, digits and _ . -"
    elif (profile.command is None) == (host is None):
        fault = "needs either `command` or `host`"
    elif unknown := [other for other in profile.spawn or () if other not in settings.profiles]:
        fault = f"may spawn {', '.join(unknown)}, but there is no such profile"
    elif not host and (profile.model or profile.args or profile.program):
        fault = "is a command, so `model`, `args` and `program` would have no effect"
    elif host and (profile.model or "").partition("[")[0] in host.aliases:
        fault = f"names the alias {profile.model}; a model is used exactly, so give its full name"
    elif host and (stray := _stray(host, profile.args)) is not None:
        allowed = ", ".join(
            f"{k} {v}" if v and "^" not in v else k for k, v in host.allowed.items()
        )
        fault = f"has {stray!r} in `args`; {host.title} takes only {allowed}"
    else:
        return profile
    raise CommsError("CONFIG_INVALID", f"The profile {name} {fault}.")


def _stray(host: type[Driver], args: list[str]) -> str | None:
    words = iter(args)
    for word in words:
        if word not in host.allowed:
            return word
        pattern = host.allowed[word]
        if pattern and not re.fullmatch(pattern, value := next(words, ""), re.DOTALL):
            return f"{word} {value}"
    return None


def _ceiling(name: str, profile: Profile, cwd: str) -> Plan:
    host = HOSTS.get(profile.host or "")
    tools = None
    if host and host.reading:
        tools = [*host.reading, *host.writing, *(host.optional if profile.tools else ())]
    tree = next((folder for folder in _upwards(cwd) if _is_working_tree(folder)), None)
    utmost = Plan(
        profile=name,
        host=profile.host,
        argv=[],
        model=profile.model,
        tools=tools,
        write=bool(host or profile.write),
        timeout=profile.timeout or 3600.0,
        spawn=profile.spawn or [],
        cwd=cwd,
        tree=tree or cwd,
        git=tree is not None,
    )
    own = Limits(write=bool(profile.write), tools=profile.tools)
    if excess := _excess(utmost, own):
        raise CommsError("CONFIG_INVALID", f"The profile {name} {excess}.")
    return cap(utmost, own)


def _effort(settings: Config, profile: Profile, effort: str) -> Limits:
    if effort not in EFFORTS:
        raise CommsError("BAD_INPUT", f"The effort must be one of {', '.join(EFFORTS)}.")
    own = next((limits for level, limits in profile.effort.items() if level == effort), Limits())
    configured = next((s for level, s in settings.effort_seconds.items() if level == effort), None)
    seconds = own.timeout or configured or EFFORT_SECONDS[effort]
    return own.model_copy(update={"timeout": seconds})


def _argv(profile: Profile, plan: Plan) -> list[str]:
    if not profile.host:
        return profile.command or []
    arguments = HOSTS[profile.host].arguments(plan.model, plan.tools or [], plan.write)
    return [os.path.expanduser(profile.program or profile.host), *arguments, *profile.args]


def _parse(model: type[M], table: Any, source: str) -> M:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        only = "A project can only narrow timeout, write, tools and spawn under [profiles.NAME]."
        fix = only if model is Project else ""
        raise CommsError("CONFIG_INVALID", f"{source}: {explain(error, model)}.", fix) from None


def _upwards(folder: str) -> list[str]:
    above = os.path.dirname(folder)
    return [folder] if above == folder else [folder, *_upwards(above)]


def _is_working_tree(folder: str) -> bool:
    # Sandboxes leave empty .git folders behind, and a linked worktree has a .git file.
    return any(os.path.isfile(os.path.join(folder, name)) for name in (".git/HEAD", ".git"))
