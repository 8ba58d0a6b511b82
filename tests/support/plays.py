"""Workers that do what a test has written down for each task and generation.

A task's title names its play. `writer` and `reviewer` are commands. `host` speaks enough of Claude
Code's protocol to report usage and trouble, and then runs the same plays.
"""

import json
import os
import sys

import psutil

from . import repository

# $1 is the folder of plays. Each assignment is kept in $1/told.
_PLAY = """
name=$(sed -n 's/^Play \\([a-z0-9]*\\).*/\\1/p' "$COMMS_WORKER_DIR/1.assignment.txt" | head -n 1)
play="$1/$name.$2$COMMS_GENERATION"
[ -e "$play" ] || play="$1/$name.$2"
cat >> "$1/told"
sh -e "$play"
"""
_HOST = """
import json, os, subprocess, sys, time
def say(**event):
    print(json.dumps(event), flush=True)
for line in sys.stdin:
    event = json.loads(line)
    if event["type"] != "user":
        continue
    say(type="system", subtype="init", model="scripted", session_id="talk-1")
    say(type="user", isReplay=True, message=event["message"], session_id="talk-1")
    with open(f"{plays}/resumed", "a") as log:
        print("--resume" in sys.argv, file=log)
    argv = ["sh", "-c", play, "sh", plays, ""]
    done = subprocess.run(argv, input=event["message"]["content"], capture_output=True, text=True)
    say(type="stream_event", event={"type": "message_start", "message": {"usage": {}}})
    usage = {"input_tokens": 900, "output_tokens": 100}
    say(type="stream_event", event={"type": "message_delta", "delta": {}, "usage": usage})
    say(type="stream_event", event={"type": "message_stop"})
    if done.returncode:  # 29 stands for the status 429, and 1 for 401; stderr, for the reset
        limit = {"status": "rejected", "resetsAt": time.time() + float(done.stderr or 1)}
        say(type="rate_limit_event", rate_limit_info=limit)
        status = 400 + done.returncode
        say(type="result", is_error=True, result=done.stdout, api_error_status=status)
    else:
        text = {"type": "text", "text": done.stdout or "Done."}
        say(type="assistant", message={"content": [text]})
        say(type="result", subtype="success", model_usage_since_last_result={"m": {"costUSD": 0.5}})
"""


class Plays:
    def __init__(self, box, settings=""):
        self.box = box
        self.repo = repository.create(box.cwd, notes="start\n")
        self.folder = box.root / "plays"
        self.folder.mkdir()
        program = self.folder / "host"
        program.write_text(f"#!{sys.executable}\nplays, play = {str(self.folder), _PLAY}\n{_HOST}")
        program.chmod(0o755)
        command = ["sh", "-c", _PLAY, "sh", str(self.folder)]
        box.home.mkdir(exist_ok=True)
        (box.home / "config.toml").write_text(
            f"{settings}\n[profiles.writer]\ncommand = {json.dumps([*command, ''])}\n"
            "write = true\nworktree = true\n"
            f"[profiles.reviewer]\ncommand = {json.dumps([*command, 'review'])}\n"
            f'[profiles.host]\nhost = "claude"\nprogram = "{program}"\n'
            "write = true\nworktree = true\n"
        )

    def write(self, name, *generations, review="echo approve"):
        """The last one is for every later generation too. Gives the task's title."""
        for number, line in enumerate(generations, 1):
            (self.folder / f"{name}.{number}").write_text(line)
        (self.folder / f"{name}.").write_text(generations[-1])
        (self.folder / f"{name}.review").write_text(review)
        return f"Play {name}"

    @property
    def told(self):
        return (self.folder / "told").read_text()

    def gate(self, name):
        """A shell line that waits, and the function that returns once something waits there.

        Closing what that gives lets it go on.
        """
        os.mkfifo(path := self.folder / name)
        return f"cat {path}", lambda: open(path, "w")

    def runners(self):
        own = ["comms.client.runner", str(self.box.home)]
        found = psutil.process_iter(["cmdline"])
        return [process for process in found if (process.info["cmdline"] or [])[-3:-1] == own]

    def log(self, branch="main"):
        """The subjects of what has landed, oldest first."""
        return repository.git(self.repo, "log", "--reverse", "--format=%s", branch).split("\n")[1:]
