"""Tests that need a network of their own: to slow it down, or to take a well-known port."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

_INSIDE = "PYTEST_IN_NAMESPACE"
_UNSHARE = ["unshare", "--net", *(["--map-current-user", "--keep-caps"] if os.getuid() else [])]
_ENV = {"PATH": f"{os.defpath}:/usr/sbin:/sbin", "LANG": "C.UTF-8"}


def run(command):
    assert _INSIDE in os.environ
    subprocess.run(command.split(), env=_ENV, check=True)


def in_own_network(test):
    """Runs the test in a second pytest, inside a namespace that has only a loopback device."""
    if _INSIDE in os.environ:

        @functools.wraps(test)
        async def inside(**fixtures):
            run("ip link set lo up mtu 1500")
            await test(**fixtures)

        return inside

    def outside(request):
        if sys.platform != "linux" or subprocess.run([*_UNSHARE, "true"]).returncode:
            pytest.skip("this account cannot make a network namespace")
        name = f"{request.path}::{request.node.name}"
        ran = subprocess.run(
            [*_UNSHARE, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", name],
            cwd=Path(__file__).parents[2],
            env={**_ENV, _INSIDE: "1"},
            capture_output=True,
            text=True,
        )
        assert "1 passed" in ran.stdout, ran.stdout + ran.stderr

    return outside
