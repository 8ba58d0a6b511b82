"""One description per host, and nothing else that names one."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import comms.hosts
from comms.hosts import guarantees, registry
from comms.hosts.codex import windows
from comms.hosts.dialect import Window, dialect_of
from comms.protocol.errors import CommsError
from comms.system import identity

HOSTS = Path(comms.hosts.__file__).parent
ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("page", ["docs/guides/hosts.md", "docs/guides/workers.md"])
def test_the_docs_promise_what_the_descriptions_say(page):
    drawn = guarantees.updated(ROOT / page)
    assert (ROOT / page).read_text() == drawn, f"run: python -m comms.hosts.guarantees {page}"


@pytest.mark.parametrize("host", registry.hosts(), ids=registry.NAMES)
def test_a_hosts_folder_has_what_its_description_calls_for(host):
    assert host.part("setup").plan
    assert host.supports(host.tested)
    assert bool(host.driver) != bool(host.no_worker)
    assert host.no_worker or host.name in registry.drivers()
    assert host.adapter != "mcp" or dialect_of(host)
    assert not host.shell_variable or host.shell_variable in identity.HOST_MARKS


def test_the_shared_adapters_name_no_host():
    shared = [*HOSTS.glob("mcp/*.py"), *HOSTS.glob("hooks/*.py"), *HOSTS.glob("extension/*.py")]
    for path in shared:
        nodes = ast.walk(ast.parse(path.read_text()))
        texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
        assert texts.isdisjoint(registry.NAMES), path


def test_descriptions_and_dialects_are_cheap_enough_for_a_hook():
    code = (
        "import sys; from comms.hosts import registry; before = set(sys.modules)\n"
        "[host.part('dialect') for host in registry.hosts() if host.adapter == 'mcp']\n"
        "print(*set(sys.modules) - before)"
    )
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"typing", "asyncio", "subprocess", "psutil", "dataclasses"}.isdisjoint(imported)


def test_versions_compare_as_numbers():
    claude = registry.host("claude")
    assert not claude.supports("2.1.39")
    assert claude.supports("2.1.1000")
    assert claude.supports("10.0.0-beta.1")


def window(pid, input_at, folder="/shop", scope=""):
    return Window(pid=pid, shared=True, folder=folder, scope=scope, input_at=input_at)


def test_a_codex_thread_belongs_to_the_window_that_was_just_typed_in():
    idle, typed, elsewhere = window(1, 0, scope="a"), window(2, 99), window(3, 99, "/other")
    assert windows.choose([idle, typed, elsewhere], "/shop", 100) == typed
    assert windows.choose([idle, elsewhere], "/shop", 100) == elsewhere  # as with --cd
    assert windows.choose([idle], "/shop", 100) == idle
    assert windows.choose([idle], "/other", 100) is None
    assert windows.choose([typed, window(4, 98)], "/shop", 100).pid == 0
    with pytest.raises(CommsError, match="--no-daemon"):
        windows.choose([typed, window(4, 98, scope="b")], "/shop", 100)


def test_the_files_of_an_edit_are_read_from_each_hosts_hook():
    def writes(name, tool, **arguments):
        payload = {"hook_event_name": "PreToolUse", "session_id": "one", "cwd": "/shop"}
        payload |= {"tool_name": tool, "tool_input": arguments}
        return dialect_of(registry.host(name)).read(payload).writes

    long = "/" + "deep/" * 60 + "a.py"
    assert writes("claude", "Edit", file_path=long) == [long]
    assert writes("claude", "Read", file_path=long) == writes("claude", "Write", file_path=1) == []
    patch = "*** Update File: a b.py\r\n*** Move to: /c.py\n+*** Add File: quoted\n*** End Patch"
    assert writes("codex", "apply_patch", command=patch) == ["/shop/a b.py", "/c.py"]
