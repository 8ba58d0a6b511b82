"""The environment and the fence of all that runs in a worktree: worker, set-up, checks, hooks."""

import contextlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence

from comms.protocol.work_records import Checkout
from comms.system import folders, identity
from comms.system.fence import Fence
from comms.system.home import UNCERTAIN
from comms.work import editables, layout
from comms.work.git import LOCATION_VARIABLES

# The variables that say where code is. Others may name a key or a host's settings, which stay put.
_PLACES_OF_CODE = re.compile(
    r"(|PYTHON|MYPY|NODE_|CLASS|GO|LD_LIBRARY_|DYLD_LIBRARY_)PATH|RUBYLIB|PERL5LIB"
    r"|BUNDLE_GEMFILE|PIPENV_PIPFILE|COMPOSE_FILE|GOWORK|CARGO_TARGET_DIR"
    r"|(.*_)?(PROJECT|WORKSPACE|REPO|ROOT)(_.*)?"  # as uv, pixi, Julia and many an .envrc set
)


class Surroundings:
    def __init__(self, path: str, checkout: Checkout, home: str, number: int, confine: bool):
        self._path = path
        self._origin = checkout.origin
        self._settings = checkout.settings
        self._home = home
        self._number = number
        self.fenced = confine and not checkout.unfenced

    def environment(
        self, inherited: Mapping[str, str], needed: Sequence[str] = ()
    ) -> dict[str, str]:
        """What led into the person's checkout leads to the same place in the worktree.

        `comms` and the `needed` programs are still found, even if they are installed there.
        """
        env = {name: value for name, value in inherited.items() if name not in LOCATION_VARIABLES}
        for name in filter(_PLACES_OF_CODE.fullmatch, env):
            env[name] = os.pathsep.join(map(self._moved, env[name].split(os.pathsep)))
        self._move_python(env)
        if links := self._keep_finding(["comms", *needed], inherited.get("PATH")):
            env["PATH"] = links + os.pathsep + env["PATH"]
        env["COMMS_ORIGIN"] = self._origin
        env["COMMS_WORKTREE_NUMBER"] = str(self._number)
        if self.fenced:
            env[identity.FENCED] = self._home
            if not _has_global_config():
                # The fence passes over a missing file, so Git is sent where it cannot make one.
                # With /dev/null, a Git that runs as root would replace the device.
                env["GIT_CONFIG_GLOBAL"] = f"{self._home}/no-gitconfig"
        return env

    def _moved(self, place: str) -> str:
        real = os.path.realpath(place)
        # A relative entry already follows the working folder.
        if not os.path.isabs(place) or not folders.below(real, self._origin):
            return place
        return self._path + real.removeprefix(self._origin)

    def _move_python(self, env: dict[str, str]) -> None:
        for name in env.keys() & set(editables.ENVIRONMENTS):
            if (moved := self._moved(env[name])) != env[name]:
                env[name] = moved
                if not os.path.isdir(moved):  # tools refuse one that is not there yet
                    del env[name]
        sources = dict.fromkeys(each.source for each in editables.in_reach(env))
        if ours := [moved for each in sources if (moved := self._moved(each)) != each]:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*ours, env.get("PYTHONPATH")]))
            env["PIP_USER"] = "0"  # or pip would go round the fence, to the user's own packages

    def _keep_finding(self, programs: Sequence[str], search_path: str | None) -> str | None:
        """A folder of links to those programs that lie in the checkout, if any does."""
        links = None
        for program in programs:
            found = shutil.which(program, path=search_path)
            if found and self._moved(os.path.dirname(found)) != os.path.dirname(found):
                links = f"{self._path}.notes/bin"
                os.makedirs(links, exist_ok=True)
                with contextlib.suppress(FileExistsError):
                    os.symlink(found, os.path.join(links, os.path.basename(found)))
        return links

    def wrap(self, argv: Sequence[str], writable: Sequence[str] = ()) -> list[str]:
        """The command line that runs `argv` inside the fence, where there is one."""
        if not self.fenced:
            return list(argv)
        common = layout.common(self._origin)
        # Git LFS keeps its objects beside Git's own, and a client notes a send whose fate is open.
        stores = [f"{common}/objects", f"{common}/lfs", f"{self._home}/{UNCERTAIN}", *writable]
        for folder in stores:
            os.makedirs(folder, exist_ok=True)
        ours = os.path.dirname(self._path)
        trees = [tree for tree in layout.trees(self._origin) if not folders.below(tree, ours)]
        read_only = [
            ours,  # as a whole, since worktrees come and go in it
            *trees,
            *_importing(trees),
            common,
            self._home,
            f"{self._home}/config.toml",  # which may be a link
            *self._settings,
            *(path for path in _global_config() if path != os.devnull),
        ]
        own = [self._path, f"{common}/worktrees/{os.path.basename(self._path)}"]
        return Fence(read_only, own + stores).wrap(argv)


def _importing(trees: Sequence[str]) -> set[str]:
    """The person's Python environments. An install there would point them at this worktree."""
    return {
        folder
        for each in editables.in_reach(os.environ)
        if any(folders.inside(each.source, tree) for tree in trees)
        for folder in (each.packages, each.programs)
    }


def _global_config() -> list[str]:
    """Where `git config --global` writes, even if nothing is set there yet."""
    configs = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    named = os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig")
    return [named, f"{configs}/git"]


def _has_global_config() -> bool:
    named, folder = _global_config()
    if os.environ.get("GIT_CONFIG_GLOBAL"):  # then Git reads no other
        return os.path.exists(named)
    return os.path.exists(named) or os.path.exists(f"{folder}/config")
