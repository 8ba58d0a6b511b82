import pytest

from support.hosts import processes
from support.plays import Plays


@pytest.fixture
def profiles(box):
    """`upper` answers at once; `slow` runs until it is stopped; `editor` runs its title."""
    box.home.mkdir(exist_ok=True)
    (box.home / "config.toml").write_text(
        "team_tools = true\n"
        '[profiles.upper]\ncommand = ["tr", "a-z", "A-Z"]\n'
        '[profiles.cat]\ncommand = ["cat"]\n'
        '[profiles.failing]\ncommand = ["false"]\n'
        '[profiles.slow]\ncommand = ["sleep", "60"]\n'
        '[profiles.sh]\ncommand = ["sh"]\n'
        '[profiles.editor]\ncommand = ["sh", "-c", "head -n 1 | sh"]\nwrite = true\n'
        '[profiles.approver]\ncommand = ["comms", "task", "verdict", "t-1", "approve"]\n'
        '[profiles.vain]\ncommand = ["comms", "task", "accept", "t-1", "--json"]\n'
    )
    yield
    processes.kill_working_in(box.root)


@pytest.fixture
def plays(box):
    yield Plays(box)
    processes.kill_working_in(box.root)
