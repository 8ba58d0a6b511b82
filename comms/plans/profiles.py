"""The one way from a profile to a plan.

The home's profile is the ceiling. Each `.comms.toml` above the folder, then the effort, then the
request can only narrow it. What cannot be enforced is refused.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from comms.hosts import registry
from comms.hosts.registry import drivers
from comms.plans import definitions, terms
from comms.plans.definitions import Effort, Profile, ProjectFile
from comms.plans.definitions import Limits as Limits
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.worker_records import EFFORTS, INHERIT, Plan
from comms.system import config, folders
from comms.system.config import Config, ConfigFile
from comms.system.home import Home

PROJECT_FILE = ".comms.toml"
EFFORT_SECONDS = {"quick": 300.0, "standard": 1800.0, "deep": 14400.0}
_ONLY_NARROWS = "A project can only narrow timeout, write, tools and spawn under [profiles.NAME]."


@dataclass(frozen=True)
class Choices:
    """What a request picks within its profile, beside the limits that it narrows."""

    model: str | None = None
    skills: Sequence[str] = ()
    worktree: bool | None = None
    fork: str | None = None  # the conversation to start from


def resolve(
    settings: Config,
    name: str,
    cwd: str,
    effort: str | None = None,
    asked: Limits | None = None,
    choices: Choices | None = None,
    origin: str | None = None,
) -> Plan:
    """If `cwd` is in a worker's worktree, `origin` is the tree whose project files still apply."""
    profile = definitions.load(settings, name)
    plan = _ceiling(name, profile, _folder(cwd))
    plan.origin = origin
    for level, limits in profile.effort.items():
        narrow(plan, limits, f"The effort {level} of the profile {name}", "CONFIG_INVALID")
    plan = _narrowed_by_projects(settings, plan)
    if effort is not None:
        own = _effort(settings, profile, effort)
        plan = cap(plan, own)
        plan.effort = effort
        if own.model:
            plan.model = own.model
            plan.inherits = False
    plan = narrow(plan, asked or Limits(), "The request", "NOT_ALLOWED")
    _choose(plan, choices or Choices())
    if plan.host and (reason := drivers()[plan.host].refusal(plan)):
        cause = f"{drivers()[plan.host].title} cannot be held to the profile {name}: {reason}."
        raise CommsError("CONFIG_INVALID", cause, "Change the profile, or use another host.")
    if reason := terms.uncounted(plan, bool(plan.max_tokens), bool(plan.max_cost)):
        cause = f"The profile {name} has a limit that cannot be counted: {reason}."
        raise CommsError("CONFIG_INVALID", cause, "Take out its max_tokens or max_cost.")
    plan.argv = _argv(profile, plan)
    return plan


def problems(home: Home) -> list[tuple[str, CommsError | None]]:
    """Each profile's name, and what keeps it from running in this folder. Changes nothing."""
    found = survey(ConfigFile(home).lenient(), os.curdir)
    return [(name, None if isinstance(plan, Plan) else plan) for name, plan in found.items()]


def survey(settings: Config, cwd: str, effort: str | None = None) -> dict[str, Plan | CommsError]:
    """The user's profiles, and those of the bundled ones that can run here."""
    _folder(cwd)
    found: dict[str, Plan | CommsError] = {}
    for name, table in definitions.tables(settings).items():
        try:
            plan = resolve(settings, name, cwd, effort)
            terms.check_runnable(plan)
            found[name] = plan
        except CommsError as error:
            if name in settings.profiles or _is_offered(name, table, cwd):
                found[name] = error
    return found


def _is_offered(name: str, table: dict[str, object], cwd: str) -> bool:
    """Whether a bundled profile's host is installed and can be held to it."""
    profile = definitions.parse(Profile, table, name)
    plan = _ceiling(name, profile, cwd)
    plan.argv = _argv(profile, plan)
    return terms.has_program(plan) and not drivers()[plan.host or ""].refusal(plan)


def narrow(plan: Plan, limits: Limits, source: str, code: str) -> Plan:
    """As `cap`, but refuses limits that ask for more than the plan has or its host can keep."""
    if excess := _excess(plan, limits):
        cause = f"{source} {excess}."
        raise CommsError(
            code, cause, Hint("A profile can only be narrowed: see {}.", Do("profiles"))
        )
    return cap(plan, limits)


def cap(plan: Plan, limits: Limits) -> Plan:
    """The plan with nothing that the limits leave out."""
    capped = Plan(**vars(plan))
    capped.timeout = min(plan.timeout, limits.timeout or plan.timeout)
    capped.write = plan.write and limits.write is not False
    capped.spawn = [name for name in plan.spawn if limits.spawn is None or name in limits.spawn]
    if plan.host and plan.tools is not None:
        barred = () if capped.write else drivers()[plan.host].writing
        kept = plan.tools if limits.tools is None else limits.tools
        capped.tools = [tool for tool in plan.tools if tool in kept and tool not in barred]
    return capped


def within(settings: Config, plan: Plan, ceiling: Plan) -> bool:
    """Whether the plan is the ceiling narrowed, and runs what its profile runs now."""
    profile = definitions.load(settings, plan.profile)
    limits = Limits(timeout=plan.timeout, write=plan.write, tools=plan.tools, spawn=plan.spawn)
    if any(_argv(profile, each) != each.argv for each in (plan, ceiling)):
        return False
    if ceiling.worktree and not plan.worktree:
        return False
    if (ceiling.confine and not plan.confine) or not set(plan.servers) <= set(ceiling.servers):
        return False
    return _may_use(ceiling, plan.model) and not _excess(ceiling, limits)


def _folder(cwd: str) -> str:
    folder = folders.real(os.fspath(cwd))
    if folder != (shown := folders.storable(folder)):
        cause = f"The name of the folder {shown} is not UTF-8."
        raise CommsError("BAD_INPUT", cause, "Rename it, or give another folder.")
    if not os.path.isdir(folder):
        raise CommsError("BAD_INPUT", f"{folder} is not a folder.", "Give a folder that exists.")
    return folder


def _narrowed_by_projects(settings: Config, plan: Plan) -> Plan:
    above = _upwards(plan.cwd)
    if plan.origin:
        above += _upwards(os.path.normpath(f"{plan.origin}/{os.path.relpath(plan.cwd, plan.tree)}"))
    known = definitions.tables(settings)
    for folder in reversed(dict.fromkeys(above)):
        path = os.path.join(folder, PROJECT_FILE)
        if not os.path.isfile(path):
            continue
        project = definitions.parse(ProjectFile, config.read(path), path, _ONLY_NARROWS)
        limits = project.profiles.get(plan.profile, Limits())
        if not plan.origin:  # with one, each file comes twice, and so not from wide to narrow
            narrow(plan, limits, path, "CONFIG_INVALID")
        plan = cap(plan, limits)
        if unknown := [name[:32] for name in project.profiles if name not in known]:
            names = ", ".join(unknown[:5])
            warning = f"{path} narrows {names}, but no profile has that name, so it has no effect."
            plan.warnings = [*plan.warnings, warning]
    return plan


def _choose(plan: Plan, choices: Choices) -> None:
    if fault := _choice_fault(plan, choices):
        raise CommsError("NOT_ALLOWED", f"The request {fault}.", Hint("See {}.", Do("profiles")))
    if choices.model is not None:
        plan.model, plan.inherits = choices.model, False
    plan.skills = list(dict.fromkeys([*plan.skills, *choices.skills]))
    plan.worktree = plan.worktree or bool(choices.worktree)
    plan.fork = choices.fork


def _choice_fault(plan: Plan, choices: Choices) -> str | None:
    name = plan.profile
    if plan.worktree and choices.worktree is False:
        return f"asks for the shared tree, but {name} works only in a worktree"
    if not plan.host:
        if choices.model or choices.skills or choices.fork:
            return f"asks for a model, skills or a fork, but {name} is a command"
        return None
    driver = drivers()[plan.host]
    if choices.fork and not driver.forks:
        return f"asks for a fork, which {driver.title} cannot make"
    if choices.model is not None:
        if fault := definitions.model_fault(driver, choices.model):
            return fault
        if not _may_use(plan, choices.model):
            return f"asks for the model {choices.model}; {name} may use {terms.models(plan)}"
    return definitions.skill_fault(list(choices.skills))


def _may_use(ceiling: Plan, model: str | None) -> bool:
    """A profile that names no model leaves the choice open."""
    if model == ceiling.model:
        return True
    if ceiling.models is None:
        return ceiling.model is None
    return model is not None and any(
        model == pattern or fnmatchcase(model, pattern) for pattern in ceiling.models
    )


def _excess(plan: Plan, limits: Limits) -> str | None:
    name, host = plan.profile, drivers().get(plan.host or "")
    if limits.timeout and limits.timeout > plan.timeout:
        return f"asks for more time than the {durations.as_limit(plan.timeout)} that {name} has"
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


def _ceiling(name: str, profile: Profile, cwd: str) -> Plan:
    host = drivers().get(profile.host or "")
    tools = None
    if host and host.reading:
        tools = [*host.reading, *host.writing]
        if profile.tools:
            tools += host.optional
    inherits = profile.model == INHERIT
    tree = next((folder for folder in _upwards(cwd) if _is_working_tree(folder)), None)
    utmost = Plan(
        profile=name,
        host=profile.host,
        argv=[],
        model=None if inherits else profile.model,
        models=_models(profile),
        inherits=inherits,
        instructions=profile.instructions,
        skills=profile.skills,
        worktree=profile.worktree,
        confine=profile.confine,
        max_tokens=profile.max_tokens,
        max_cost=profile.max_cost,
        servers=profile.servers,
        reviews=profile.reviews,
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


def _models(profile: Profile) -> list[str] | None:
    """What a spawn may pick. That includes the efforts' models, unless the choice is open."""
    if profile.models is None and profile.model in (None, INHERIT):
        return None
    if not profile.effort_models:
        return profile.models
    return [*(profile.models or ()), *profile.effort_models]


def _effort(settings: Config, profile: Profile, effort: str) -> Effort:
    if effort not in EFFORTS:
        raise CommsError("BAD_INPUT", f"The effort must be one of {', '.join(EFFORTS)}.")
    own = next((limits for level, limits in profile.effort.items() if level == effort), Effort())
    configured = next((s for level, s in settings.effort_seconds.items() if level == effort), None)
    seconds = own.timeout or configured or EFFORT_SECONDS[effort]
    return own.model_copy(update={"timeout": seconds})


def _argv(profile: Profile, plan: Plan) -> list[str]:
    if not profile.host:
        return profile.command or []
    driver = drivers()[profile.host]
    argv = [os.path.expanduser(profile.program or registry.host(profile.host).program)]
    argv += driver.arguments(plan)
    if plan.effort:
        argv += driver.thinking(plan.effort, profile.args)
    return argv + profile.args


def _upwards(folder: str) -> list[str]:
    above = os.path.dirname(folder)
    return [folder] if above == folder else [folder, *_upwards(above)]


def _is_working_tree(folder: str) -> bool:
    # Sandboxes leave empty .git folders behind, and a linked worktree has a .git file.
    return any(os.path.isfile(os.path.join(folder, name)) for name in (".git/HEAD", ".git"))
