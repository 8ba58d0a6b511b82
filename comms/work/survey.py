"""Reading the person's checkout for a card. Nothing here changes it."""

import os
import subprocess
from collections.abc import Sequence
from typing import Annotated, Any

from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.records import Record
from comms.protocol.validation import Validator
from comms.protocol.work_records import Checkout
from comms.system import config, fence, folders, project
from comms.work import hooks, includes
from comms.work.git import LOCATION_VARIABLES, Crew, Git, options

PROJECT_FILE = ".comms.toml"
_SIGNING_SECONDS = 60.0
Lines = Annotated[
    Sequence[Annotated[str, {"max_length": 4096, "pattern": r"^[^\x00]*$"}]], {"max_length": 32}
]


class WorkTable(Record):
    """`[work]` in the project's file."""

    setup: "Lines" = ()
    check: "Lines" = ()
    timeout: "Annotated[float, {'gt': 0, 'le': 7 * 86400}]" = Checkout.seconds


def survey(
    folder: str,
    *,
    into: str | None = None,
    setup: Sequence[str] | None = None,
    checks: Sequence[str] | None = None,
) -> Checkout:
    """`setup` and `checks` replace those of the project's file."""
    origin = project.of(folder).checkout
    if origin is None:
        cause = f"A worktree needs a Git repository, and {folder} is in none."
        raise CommsError("BAD_INPUT", cause, "Give a folder in one, or run git init and commit.")
    git = Git(origin, Crew())
    place, table = _work_table(origin, folders.real(folder))
    commit = hooks.of(git)
    probe = fence.probe()
    return Checkout(
        origin=origin,
        target=_target(git, into),
        behind=_behind(git, into) if into else 0,
        folder=place,
        setup=_lines(table.setup if setup is None else setup),
        checks=_lines(table.check if checks is None else checks),
        seconds=table.timeout,
        included=includes.listed(git),
        hooks=commit.names,
        named_hooks=commit.configured,
        signs=commit.signs,
        settings=_settings(git, commit.folder),
        unfenced="" if probe.kind else probe.reason,
    )


def start(folder: str, target: str | None = None) -> str:
    """The commit that a new worktree starts at: the target's tip, or else the folder's HEAD."""
    names = [f"refs/heads/{target}"] if target else []
    for commit in Git(folder, Crew()).resolve(*names, "HEAD^{commit}"):
        if commit:
            return commit
    cause = f"The repository around {folder} has no commit to start a worktree from."
    raise CommsError("GIT_FAILED", cause, "Make a first commit.")


def try_signature(checkout: Checkout) -> None:
    """Sign a commit that is on no branch, with no terminal, as an unattended landing would."""
    if not checkout.signs:
        return
    name = options(Git(checkout.origin, Crew()).name_if_missing())
    dropped = (*LOCATION_VARIABLES, "GPG_TTY")
    try:
        done = subprocess.run(
            ["git", *name, "commit-tree", "--gpg-sign", "-m", "A trial", "HEAD^{tree}"],
            cwd=checkout.origin,
            env={key: value for key, value in os.environ.items() if key not in dropped},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
            timeout=_SIGNING_SECONDS,
        )
        if done.returncode == 0:
            return
        said = " ".join(done.stderr.decode(errors="replace").split())[-300:]
    except subprocess.TimeoutExpired:
        said = "it waited for a passphrase or a touch"
    cause = f"Git cannot sign a commit with nobody there: {said.rstrip('.')}."
    fix = "Unlock the key in ssh-agent or gpg-agent for long enough, or leave out --land."
    raise CommsError("GIT_FAILED", cause, fix)


def _settings(git: Git, hooks_folder: str) -> list[str]:
    """Any of them may be a link into a folder of dotfiles, or included from there."""
    words = git.words("config", "--list", "--null", "--name-only", "--show-scope", "--show-origin")
    paths = {
        os.path.join(git.folder, source.removeprefix("file:"))
        for scope, source in zip(words[::3], words[1::3], strict=True)
        if scope != "system" and source.startswith("file:")
    }
    if os.path.isdir(hooks_folder):
        paths.add(hooks_folder)
    return sorted(map(folders.storable, paths))


def _lines(given: Sequence[str]) -> list[str]:
    """`--check ""` asks for none."""
    return [line for line in given if line.strip()]


def checked_out(git: Git) -> str | None:
    """The branch, unless HEAD is detached."""
    name = git.ask("symbolic-ref", "--quiet", "HEAD")
    return name and name.removeprefix("refs/heads/")


def _target(git: Git, into: str | None) -> str | None:
    if into is None:
        return checked_out(git)
    odd = into.startswith("-") or into in ("HEAD", "@") or "\0" in into
    if odd or git.ask("check-ref-format", f"refs/heads/{into}") is None:
        cause = f"Git does not allow {into!r} as the name of a branch."
        raise CommsError("BAD_INPUT", cause, "Give --into a name such as tonight.")
    return into


def _behind(git: Git, target: str) -> int:
    tip, head = git.resolve(f"refs/heads/{target}", "HEAD")
    return int(git("rev-list", "--count", f"{tip}..{head}")) if tip and head else 0


def _work_table(origin: str, folder: str) -> tuple[str, WorkTable]:
    """The nearest `[work]` at or above the folder, and its own folder within the checkout."""
    while folders.below(folder, origin):
        path = os.path.join(folder, PROJECT_FILE)
        if os.path.isfile(path) and "work" in (settings := config.read(path)):
            return folder.removeprefix(origin).lstrip("/"), _checked(settings["work"], path)
        if folder == origin:
            break
        folder = os.path.dirname(folder)
    return "", WorkTable()


def _checked(table: Any, path: str) -> WorkTable:
    try:
        if isinstance(table, dict):
            for key in ("setup", "check"):
                if isinstance(table.get(key), str):
                    table[key] = [table[key]]
            if isinstance(table.get("timeout"), str):
                table["timeout"] = durations.parse(table["timeout"])
        return Validator(WorkTable).check(table)
    except ValueError as error:
        fault = f"{error}."
    except CommsError as error:
        fault = error.message
    fix = 'It takes setup and check, each a shell line or a list, and timeout = "30m".'
    raise CommsError("CONFIG_INVALID", f"{path}, under [work]: {fault}", fix)
