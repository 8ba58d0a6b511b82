import os
import subprocess
import sys
from pathlib import Path

from faults.landings import FAULTS

TESTS = Path(__file__).parents[1]


def test_a_sample_of_faults_in_each_step_of_git_work_loses_nothing_and_a_repeat_finishes():
    """`make test-git` tries every point, and a full disk too."""
    faults = [fault for fault in FAULTS if fault != "full"]
    argv = [sys.executable, TESTS / "faults/landings.py", "--every", "41", *faults]
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{TESTS.parent}:{TESTS}"}
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sum(int(line.split()[1]) for line in done.stdout.splitlines()) > 15
