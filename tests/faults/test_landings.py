import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]


def faults_survived(*sample):
    """`make test-git` tries every point of every step, and a full disk too."""
    argv = [sys.executable, TESTS / "faults/landings.py", *sample]
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{TESTS.parent}:{TESTS}"}
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(done.stdout.split()[1])


def test_a_kill_while_the_target_moves_loses_nothing_and_a_repeat_finishes():
    assert faults_survived("--only", "advance", "--every", "3", "kill", "git-midway") >= 10


def test_a_file_that_git_left_half_put_back_after_a_check_is_not_taken_for_a_persons_edit():
    assert faults_survived("--only", "check", "git-at-once") >= 5
