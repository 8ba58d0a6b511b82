"""`python linux.py KIND PATHS COMMAND...` fences its own process, and then becomes the command.

It runs as a script with no site packages, so it imports nothing of comms. Neither kind needs a
privilege or a program:

- `mounts` binds the paths read-only in a mount namespace. It needs Linux 5.12, and a user
  namespace, which Ubuntu since 24.04 and most containers refuse.
- `landlock` needs Linux 6.2. It can only list what is allowed, so it allows every sibling on the
  way down to each path. Nothing new can then be made directly in a folder above one. It does not
  stop a change of a file's mode or times.
"""

import contextlib
import ctypes
import json
import os
import signal
import stat
import struct
import sys
from collections.abc import Iterator

_libc = ctypes.CDLL(None, use_errno=True)

# These four calls have the same numbers on every architecture but Alpha and MIPS.
_MOUNT_SETATTR = 442
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446

_NEW_MOUNTS = 0x00020000  # CLONE_NEWNS
_NEW_USERS = 0x10000000  # CLONE_NEWUSER
_BIND = 0x1000  # MS_BIND
_WHOLE_TREE = 0x4000  # MS_REC
_ONE_WAY = 0x80000  # MS_SLAVE: a disk that is mounted later shows inside, and ours never outside
_AT_RECURSIVE = 0x8000
_AT_FDCWD = -100
_READ_ONLY = 1  # MOUNT_ATTR_RDONLY

_NO_NEW_PRIVILEGES = 38  # PR_SET_NO_NEW_PRIVS
_PATH_BENEATH = 1
_WRITE_FILE = 1 << 1
_TRUNCATE = 1 << 14
_CHANGE_ENTRIES = sum(1 << bit for bit in range(4, 14))  # remove, make each type of file, and move
_CHANGE_FILE = _WRITE_FILE | _TRUNCATE
_CHANGE_FOLDER = _CHANGE_FILE | _CHANGE_ENTRIES

_NOT_FENCED = 125
_NOT_STARTED = 127


def mounts(read_only: list[str], writable: list[str]) -> None:
    folder = os.getcwd()
    try:
        _call("unshare", _libc.unshare, _NEW_MOUNTS)
    except PermissionError:
        _become_owner_of_a_namespace()
    _call("mount", _libc.mount, None, b"/", None, _WHOLE_TREE | _ONE_WAY, None)
    gone = contextlib.suppress(FileNotFoundError)  # since it was listed, as a worktree may be
    for path in map(os.fsencode, sorted([*read_only, *writable])):
        with gone:
            _call("mount", _libc.mount, path, path, None, _BIND | _WHOLE_TREE, None)
    for each in read_only:
        with gone:
            _change_mount(each, _AT_RECURSIVE, add=_READ_ONLY)
    for each in writable:
        _change_mount(each, 0, drop=_READ_ONLY)
    os.chdir(folder)  # until now it was on the mount that lies underneath, and is writable


def _become_owner_of_a_namespace() -> None:
    """The process keeps its user and group, and loses its new powers when the command starts."""
    user = os.geteuid()
    group = os.getegid()
    _call("unshare", _libc.unshare, _NEW_USERS | _NEW_MOUNTS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, line in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(line)


def _change_mount(path: str, flags: int, add: int = 0, drop: int = 0) -> None:
    change = struct.pack("=4Q", add, drop, 0, 0)
    arguments = _AT_FDCWD, os.fsencode(path), flags, change, len(change)
    _call("mount_setattr", _libc.syscall, _MOUNT_SETATTR, *arguments)


def landlock(read_only: list[str], writable: list[str]) -> None:
    _make_room(read_only)
    handled = struct.pack("=Q", _CHANGE_FOLDER)
    rules = _call("Landlock", _libc.syscall, _CREATE_RULESET, handled, len(handled), 0)
    for path in [*_all_but("/", read_only), *writable]:
        # A sibling may have gone by now, or be of a kind that takes no rule. It stays closed.
        with contextlib.suppress(OSError):
            _allow(rules, path)
    _call("prctl", _libc.prctl, _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("Landlock", _libc.syscall, _RESTRICT_SELF, rules, 0)


def _make_room(read_only: list[str]) -> None:
    """Programs make new entries in these two places, which may lie above a read-only path."""
    if home := os.environ.get("HOME"):
        with contextlib.suppress(OSError):
            os.mkdir(f"{home}/.cache", 0o700)
    temporary = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    if _lies_above(temporary, read_only):
        own = f"{temporary}/comms-fenced-{os.geteuid()}"
        os.makedirs(own, 0o700, exist_ok=True)
        if os.lstat(own).st_uid != os.geteuid():
            raise PermissionError(f"{own} belongs to another user")
        os.environ["TMPDIR"] = own


def _all_but(path: str, read_only: list[str]) -> Iterator[str]:
    if path in read_only:
        return
    if not _lies_above(path, read_only):
        yield path
        return
    with contextlib.suppress(PermissionError):  # such as a /home that may be entered and not listed
        for name in os.listdir(path):
            yield from _all_but(os.path.join(path, name), read_only)
        return
    start = len(path.rstrip("/")) + 1
    for name in {each[start:].partition("/")[0] for each in read_only if _lies_above(path, [each])}:
        yield from _all_but(os.path.join(path, name), read_only)


def _lies_above(folder: str, paths: list[str]) -> bool:
    return any(path.startswith(folder.rstrip("/") + "/") for path in paths)


def _allow(rules: int, path: str) -> None:
    # A link is not followed, since it may lead into a read-only path.
    entry = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        rights = _CHANGE_FILE
        if stat.S_ISDIR(os.fstat(entry).st_mode):
            rights = _CHANGE_FOLDER
        rule = struct.pack("=Qi", rights, entry)
        _call("Landlock", _libc.syscall, _ADD_RULE, rules, _PATH_BENEATH, rule, 0)
    finally:
        os.close(entry)


def _call(name: str, function: "ctypes._NamedFuncPointer", *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = function(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def main(kind: str, paths: str, *command: str) -> int:
    try:
        {"mounts": mounts, "landlock": landlock}[kind](*json.loads(paths))
    except OSError as error:
        print(f"The fence could not be raised ({error.strerror or error}).", file=sys.stderr)
        return _NOT_FENCED
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that is inherited
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"{command[0]} could not start: {error.strerror}.", file=sys.stderr)
        return _NOT_STARTED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
