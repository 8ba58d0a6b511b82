import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]


def test_a_kill_while_the_target_moves_loses_nothing_and_a_repeat_finishes():
    """`make test-git` tries every point of every step, and a full disk too."""
    sample = "--only", "advance", "--every", "3", "kill", "git-midway"
    argv = [sys.executable, TESTS / "faults/landings.py", *sample]
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{TESTS.parent}:{TESTS}"}
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[1]) >= 10
