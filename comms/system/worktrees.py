"""A writer's own Git worktree: making it, committing what was left in it, and removing it.

Git runs here with no hooks, no prompt and no signing, since nobody is there to answer. Nothing is
removed by force: a worktree goes only when it is clean and its branch has been merged.
"""

import fcntl
import os
import subprocess
from collections.abc import Sequence

from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Worktree

_PATIENCE = 600.0
_UNATTENDED = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "commit.gpgSign=false")
_NO_UPKEEP = ("gc.auto=0", "maintenance.auto=false")  # which would outlive the command
_SEE_EVERY_EDIT = "core.ignoreStat=false"  # else a worktree with edits would pass for clean
# Set while a Git hook runs, and they would point every command at that hook's repository.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def run_git(
    folder: str, *args: str, settings: Sequence[str] = (), index: str | None = None
) -> tuple[int, str, str]:
    """Git's exit status, output and complaint. `index` is a file to use in place of its own."""
    return _run(folder, args, [*_configured_hooks_off(folder), *settings], index)


def _configured_hooks_off(folder: str) -> list[str]:
    """A newer Git also runs hooks that its config names, wherever `core.hooksPath` points."""
    query = "config", "--null", "--name-only", "--get-regexp", r"^hook\..+\.command$"
    keys = _run(folder, query, (), None)[1].split("\0")
    return [f"{key.removesuffix('.command')}.enabled=false" for key in keys if key]


def _run(
    folder: str, args: Sequence[str], settings: Sequence[str], index: str | None
) -> tuple[int, str, str]:
    env = {name: value for name, value in os.environ.items() if name not in LOCATION_VARIABLES}
    if index:
        env["GIT_INDEX_FILE"] = index
    settings = (*_UNATTENDED, *_NO_UPKEEP, _SEE_EVERY_EDIT, *settings)
    options = [word for each in settings for word in ("-c", each)]
    try:
        done = subprocess.run(
            ["git", "-C", folder, *options, *args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=env | {"GIT_TERMINAL_PROMPT": "0"},
            timeout=_PATIENCE,
        )
    except OSError as error:
        cause = f"Git could not be run: {error.strerror}."
        raise CommsError("GIT_FAILED", cause, "Install Git, or add it to PATH.") from None
    except subprocess.TimeoutExpired:
        raise CommsError("GIT_FAILED", f"git {args[0]} did not end in {folder}.") from None
    output, complaint = (data.decode(errors="replace") for data in (done.stdout, done.stderr))
    return done.returncode, output, complaint.strip()


def git(folder: str, *args: str, settings: Sequence[str] = (), index: str | None = None) -> str:
    """Git's output without its last newline. Any failure is GIT_FAILED, in Git's words."""
    status, output, complaint = run_git(folder, *args, settings=settings, index=index)
    if status:
        raise CommsError("GIT_FAILED", f"git {args[0]} failed in {folder}: {complaint[-500:]}")
    return output.removesuffix("\n")


def author_settings(folder: str) -> list[str]:
    """For `settings`: lets a commit be made where Git has been told nobody's name."""
    known = ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")
    if all(run_git(folder, "var", name)[0] == 0 for name in known):
        return []
    return ["user.name=comms", "user.email=comms@localhost"]


def head(folder: str) -> str:
    """The commit that a worktree made from this folder starts at."""
    status, commit, complaint = run_git(folder, "rev-parse", "--verify", "-q", "HEAD^{commit}")
    if status and not complaint:
        cause = f"The repository around {folder} has no commit to start a worktree from."
        raise CommsError("GIT_FAILED", cause, "Make a first commit.")
    if status:
        raise CommsError("GIT_FAILED", f"Git cannot read {folder}: {complaint[-500:]}")
    return commit.strip()


def is_dirty(folder: str) -> bool:
    """Whether it has changes that are not committed. Ignored files do not count."""
    return bool(git(folder, "status", "--porcelain", "--untracked-files=normal"))


def create(worktree: Worktree) -> None:
    """Make the worktree, or make it again for a follow-up if it has been removed."""
    if os.path.isfile(os.path.join(worktree.path, ".git")):
        return
    parent = os.path.dirname(worktree.path)
    try:
        os.makedirs(parent, 0o700, exist_ok=True)
        lock = os.open(parent, os.O_RDONLY)
    except OSError as error:
        cause = f"The worktree {worktree.path} cannot be made: {error.strerror}."
        raise CommsError("GIT_FAILED", cause) from None
    try:
        # Git reads every other worktree's files while it adds one, and fails on a half-made one.
        fcntl.flock(lock, fcntl.LOCK_EX)
        _add(worktree)
    finally:
        os.close(lock)


def _add(worktree: Worktree) -> None:
    if _tip(worktree):
        # Git may still list a folder that someone deleted, and then only --force takes it again.
        git(worktree.origin, "worktree", "add", "--force", worktree.path, worktree.branch)
        return
    start = worktree.head or worktree.base
    try:
        git(worktree.origin, "worktree", "add", "-b", worktree.branch, worktree.path, start)
    except CommsError:
        run_git(worktree.origin, "update-ref", "-d", f"refs/heads/{worktree.branch}", start)
        raise


def commit_all(worktree: Worktree, message: str) -> str:
    """Commit whatever is uncommitted, and return the commit that holds all the work."""
    path, branch = worktree.path, f"refs/heads/{worktree.branch}"
    # Without its .git file, or with another, these commands would act on some other repository.
    if not os.path.isfile(os.path.join(path, ".git")) or _store(path) != _store(worktree.origin):
        raise CommsError("GIT_FAILED", f"{path} is no longer a worktree of {worktree.origin}.")
    if run_git(path, "symbolic-ref", "-q", "HEAD")[1].strip() != branch:
        raise CommsError("GIT_FAILED", f"{path} has left its branch, {worktree.branch}.")
    if git(path, "ls-files", "--unmerged"):
        raise CommsError("GIT_FAILED", f"{path} has a conflict that is not resolved.")
    add_all(path)
    if run_git(path, "diff", "--cached", "--quiet")[0]:
        git(path, "commit", "--no-verify", "-m", message, settings=author_settings(path))
    return git(path, "rev-parse", "HEAD")


def add_all(folder: str, *options: str, index: str | None = None) -> None:
    """Stage every change, also outside the folders that a sparse checkout is limited to."""
    if run_git(folder, "config", "--bool", "core.sparseCheckout")[1].strip() == "true":
        options = (*options, "--sparse")  # only then, since a Git before 2.34 lacks it
    git(folder, "add", "--all", *options, index=index)


def remains(worktree: Worktree) -> bool:
    """Whether its folder or its branch is still there."""
    return os.path.isdir(worktree.path) or bool(_tip(worktree))


def remove_if_merged(worktree: Worktree) -> bool:
    """Remove the worktree and its branch if nothing is lost by it. Returns whether both are gone.

    The caller makes sure that no worker runs there.
    """
    there = os.path.isdir(worktree.path)
    if not os.path.isdir(worktree.origin):
        return not there
    try:
        tip = _tip(worktree)
        commits = [tip] if tip else []
        if there:
            commits.append(git(worktree.path, "rev-parse", "HEAD"))
        if not all(_is_merged(worktree, commit) for commit in commits):
            return False
        if there and is_dirty(worktree.path):
            return False
        if there:
            git(worktree.origin, "worktree", "remove", worktree.path)
        else:  # Git may still list a folder that someone deleted, and then it keeps the branch
            run_git(worktree.origin, "worktree", "remove", worktree.path)
        if tip:
            git(worktree.origin, "branch", "-D", worktree.branch)
    except CommsError:
        return False
    return True


def _is_merged(worktree: Worktree, commit: str) -> bool:
    """A detached HEAD keeps nothing: it is how people try out a branch that a worktree has."""
    if commit != worktree.base and run_git(worktree.origin, "symbolic-ref", "-q", "HEAD")[0]:
        return False
    return run_git(worktree.origin, "merge-base", "--is-ancestor", commit, "HEAD")[0] == 0


def _tip(worktree: Worktree) -> str:
    """The branch's last commit, or nothing if there is no such branch."""
    branch = f"refs/heads/{worktree.branch}"
    return run_git(worktree.origin, "rev-parse", "--verify", "-q", branch)[1].strip()


def _store(folder: str) -> str:
    """The .git folder that all worktrees of a repository share."""
    return os.path.realpath(os.path.join(folder, git(folder, "rev-parse", "--git-common-dir")))
