"""What in a change cannot land: some of it is left out, and the rest sends the attempt back."""

import os
from collections.abc import Sequence
from pathlib import Path

from comms.protocol.inert import one_line
from comms.protocol.work_records import NAMED
from comms.system import folders
from comms.work import includes, layout, submodules
from comms.work.git import ABSENT, GITLINK, SYMLINK, Difference, Git, joined, literal, split
from comms.work.site import Site

LARGEST = 50_000_000  # bytes of a new file
_IN_A_SENTENCE = 8


def shown(paths: Sequence[str]) -> list[str]:
    return [folders.storable(path) for path in paths[:NAMED]]


def shown_ignored(git: Git, paths: Sequence[str]) -> list[str]:
    """Of many, an ignored folder stands for its files, so that no package hides a worker's own."""
    if len(paths) <= _IN_A_SENTENCE:
        return shown(paths)
    above = {path: [f"./{each}/" for each in reversed(Path(path).parents[:-1])] for path in paths}
    asked = joined({folder for chain in above.values() for folder in chain})
    answer = git.run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, allowed=(0, 1))
    ignored = set(split(answer.output))
    names = (next((each for each in above[path] if each in ignored), path) for path in paths)
    return shown(list(dict.fromkeys(name.removeprefix("./") for name in names)))


def some(paths: Sequence[str]) -> str:
    named = ", ".join(one_line(path)[:200] for path in shown(paths[:_IN_A_SENTENCE]))
    if len(paths) > _IN_A_SENTENCE:
        return f"{named} and {len(paths) - _IN_A_SENTENCE:,} more"
    return named


def nested(path: str) -> str:
    name = some([path.rstrip("/")])
    return f"{name} is a repository of its own, so its files would not land. Remove its .git."


def large(path: str) -> str:
    return f"{some([path])} is a new file of over {LARGEST // 10**6} MB. Remove or ignore it."


def is_too_large(git: Git, path: str) -> bool:
    """Of a file that is not in Git yet. A filter such as Git LFS stores little of it there."""
    if os.lstat(os.path.join(git.folder, path)).st_size <= LARGEST:
        return False
    return git.words("check-attr", "-z", "filter", "--", f"./{path}")[2] in ("unspecified", "unset")


def links_out(git: Git, changed: Sequence[Difference]) -> list[str]:
    """Such a link means nothing elsewhere, and checking it out can replace a real folder."""
    found = []
    for link in (each for each in changed if each.mode == SYMLINK):
        leads_to = os.path.join(os.path.dirname(link.path), git("cat-file", "blob", link.object))
        if os.path.isabs(leads_to) or os.path.normpath(leads_to).split("/")[0] == "..":
            found.append(link.path)
    return found


def dissolved(site: Site, changed: Sequence[Difference]) -> list[str]:
    """Folders that were added as repositories and are none any more. Git hides their files."""
    added = [each.path for each in changed if each.mode == GITLINK != each.old_mode]
    return [path for path in added if submodules.is_plain_folder(os.path.join(site.path, path))]


def copies(site: Site, changed: Sequence[Difference]) -> list[str]:
    added = [each.path for each in changed if each.old_mode == ABSENT]
    return [path for path in added if includes.covers(site.checkout.included, path)]


def of(site: Site, changed: Sequence[Difference], tree: str) -> list[str]:
    """One sentence for each."""
    found = [large(path) for path in _large(site.origin, changed)]
    for each in changed:
        if each.mode != GITLINK or _exists_elsewhere(site, each):
            continue
        if each.old_mode == GITLINK:
            name = some([each.path])
            found.append(f"The submodule {name} is at a commit that exists only in this worktree.")
        else:
            found.append(nested(each.path))
    if marked := unresolved(site, tree):
        found.append(f"Conflict markers remain in {some(marked)}.")
    return found


def unresolved(site: Site, tree: str) -> list[str]:
    if not (conflicts := site.read("conflicts")):
        return []
    search = "grep", "-z", "--files-with-matches", "--no-color", "-E", "-e", "^(<{7}|>{7}) "
    answer = site.origin.run(*search, tree, "--", *literal(conflicts), allowed=(0, 1))
    return [name.partition(":")[2] for name in split(answer.output)]


def _large(git: Git, changed: Sequence[Difference]) -> list[str]:
    added = [each for each in changed if each.old_mode == ABSENT and each.mode != GITLINK]
    if not added:
        return []
    asked = "".join(f"{each.object}\n" for each in added).encode()
    sizes = git.run("cat-file", "--batch-check=%(objectsize)", stdin=asked).output.splitlines()
    return [each.path for each, size in zip(added, sizes, strict=True) if int(size) > LARGEST]


def _exists_elsewhere(site: Site, link: Difference) -> bool:
    """In the person's own submodule, or on a remote from which comms' clone of it has fetched."""
    theirs = os.path.join(site.checkout.origin, link.path)
    if submodules.is_checked_out(theirs) and submodules.has(site.origin.at(theirs), link.object):
        return True
    ours = site.origin.at(os.path.join(site.path, link.path))
    made = link.path in (site.read("submodules") or [])
    if not made or not folders.inside(layout.private(ours.folder), site.private):
        return False
    if not submodules.has(ours, link.object):
        return False
    return bool(ours("for-each-ref", "--count=1", "--contains", link.object, "refs/remotes"))
