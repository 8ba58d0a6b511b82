"""setup and doctor."""

from __future__ import annotations

from comms.commands.declaring import Args, arg, command, flag
from comms.hosts import checks, registry, steps, team_tools
from comms.hosts.description import Description
from comms.hosts.steps import SetupStep, setup_of
from comms.protocol.errors import CommsError
from comms.protocol.records import Card
from comms.system.home import Home

from ..render import cards
from .run import PREFIX, Invocation

_TEAM_TOOLS = "start workers and keep the task board"


@command(
    "comms setup\ncomms setup claude --apply\ncomms setup claude --remove",
    arg("host", nargs="?", choices=registry.NAMES, help="default: every host that is installed"),
    flag("--apply", "make the changes"),
    flag("--remove", "undo them"),
    flag("--team-tools", f"also let agents {_TEAM_TOOLS}"),
)
def setup(run: Invocation, args: Args) -> int:
    """Without a flag, it shows what it would change. Given no host, it then offers to do it."""
    if args.team_tools and args.remove:
        fix = "To turn them off, set team_tools = false in config.toml."
        raise CommsError("USAGE", "--team-tools does not go with --remove.", fix)
    home, acting = Home(), args.apply or args.remove
    if acting:
        home.check_owner()
    if not args.host:
        return _every_host(run, args, home)
    host = registry.host(args.host)
    plan = setup_of(host.name).plan(home, args.remove)
    if args.team_tools:
        plan += team_tools.plan(home)
    _go_through(run, plan, acting)
    if plan and not acting:
        flags = "--apply --team-tools" if args.team_tools else "--apply"
        ending = f"Nothing changed yet. To do this: {PREFIX} setup {host.name} {flags}"
    else:
        ending = _outcome(host, plan, args.remove)
    run.result(_report(host, plan, acting), cards.note(ending, run.width, "bold"))
    if acting and not args.remove:
        _say_what_is_left(run, host, home)
        _mention_team_tools(run, home, f"{PREFIX} setup {host.name}")
    return 0


def _every_host(run: Invocation, args: Args, home: Home) -> int:
    """One host's failure does not keep comms out of the others."""
    hosts = [host for host in registry.hosts() if checks.installed(host)]
    if not hosts:
        programs = ", ".join(host.program for host in registry.hosts())
        fix = "Install one. Any other MCP client can run: comms mcp --name NAME"
        raise CommsError("SETUP_FAILED", f"There is no agent host on PATH ({programs}).", fix)
    acting = args.apply or args.remove
    offering = run.on_screen and not acting
    reports = [_one_of_many(run, host, home, args.remove, acting, offering) for host in hosts]

    changes: list[SetupStep] = []
    if args.team_tools:
        changes = team_tools.plan(home)
        _go_through(run, changes, acting or (offering and bool(changes) and _wants_team_tools()))
    elif offering and not team_tools.decided(home) and _wants_team_tools():
        _go_through(run, team_tools.plan(home), True)
    elif not args.remove:
        _mention_team_tools(run, home, f"{PREFIX} setup")

    ending = []
    if not (acting or offering) and (changes or any(each.get("changes") for each in reports)):
        flags = "--apply --team-tools" if args.team_tools else "--apply"
        ending = cards.note(f"Nothing changed yet. To do this: {PREFIX} setup {flags}", run.width)
    run.result({"hosts": reports, "changes": [step.says for step in changes]}, ending)
    return 1 if any("error" in each for each in reports) else 0


def _one_of_many(
    run: Invocation, host: Description, home: Home, remove: bool, acting: bool, offering: bool
) -> dict[str, object]:
    if not run.json:
        run.out([[("bold", host.title)]])
    try:
        plan = setup_of(host.name).plan(home, remove)
        if plan and offering:
            acting = _wants(host, plan)
            home.check_owner()
        if acting or not offering:
            _go_through(run, plan, acting)
        if (acting or not plan) and not run.json:
            run.out(cards.note(_outcome(host, plan, remove), run.width))
        if acting and not remove:
            _say_what_is_left(run, host, home)
    except CommsError as error:
        if error.code == "INTERRUPTED":
            raise
        if not run.json:
            run.fail(error)
        return {"host": host.name, "error": error}
    return _report(host, plan, acting)


def _go_through(run: Invocation, plan: list[SetupStep], acting: bool) -> None:
    style, mark = ("ok", "✓") if acting else ("", "·")
    for step in plan:
        if acting:
            steps.take(step, plan)
        if not run.json:
            run.out(cards.note(step.says, run.width, style, mark))


def _outcome(host: Description, plan: list[SetupStep], remove: bool) -> str:
    if plan and not remove and checks.version_faults(host):
        return f"comms' files are in {host.title}, which may not load them."
    if not plan:
        return f"comms is {'not' if remove else 'already'} in {host.title}. Nothing changed."
    return f"comms is {'out of' if remove else 'in'} {host.title} from its next start."


def _report(host: Description, plan: list[SetupStep], applied: bool) -> dict[str, object]:
    return {"host": host.name, "changes": [step.says for step in plan], "applied": applied}


def _say_what_is_left(run: Invocation, host: Description, home: Home) -> None:
    for finding in setup_of(host.name).check(home) + checks.version_faults(host):
        if not finding.ok:
            run.hint(f"{finding.subject}: {finding.detail}. {finding.next_action}", "warn", "→")


def _mention_team_tools(run: Invocation, home: Home, again: str) -> None:
    if not run.json and not team_tools.decided(home):
        run.hint(f"To let agents {_TEAM_TOOLS} too: {again} --apply --team-tools")


def _wants(host: Description, plan: list[SetupStep]) -> bool:
    card = Card(
        id=host.name,
        title=f"Put comms into {host.title}?",
        yes=f"These steps are taken. To undo them: {PREFIX} setup {host.name} --remove",
        no="Nothing changes.",
        facts=[(f"Step {number}", step.says) for number, step in enumerate(plan, 1)],
    )
    return _confirm(card, "Set it up?")


def _wants_team_tools() -> bool:
    card = Card(
        id="team_tools",
        title=f"Let agents {_TEAM_TOOLS}?",
        yes="Every agent gets two more tools. You still approve the workers that it starts.",
        no="Agents only talk. You can start workers and keep the board yourself.",
    )
    return _confirm(card, "Turn them on?")


def _confirm(card: Card, question: str) -> bool:
    import asyncio

    from ..screens import terminal

    return asyncio.run(terminal.confirm(card, question))


@command("comms doctor")
def doctor(run: Invocation, args: Args) -> int:
    """It calls no model, and tries a broker only in a scratch home.
    It exits 1 if a check fails."""
    from .doctor import examine, lines

    findings = []
    for finding in examine(Home()):
        findings.append(finding)
        if not run.json:
            run.out(lines(finding, run.width))
    ok = all(finding.ok for finding in findings)
    run.result({"ok": ok, "checks": [vars(finding) for finding in findings]}, [])
    return 0 if ok else 1
