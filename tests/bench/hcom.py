"""The same operations in hcom, through its command line, in the sandbox's home."""

import json
import subprocess
import threading
import time

from support.sandbox import BIN

from .timing import TEXT, paced

_HCOM = str(BIN / "hcom")


def _run(box, *args):
    return subprocess.run([_HCOM, *args], env=box.env, cwd=box.cwd, capture_output=True).stdout


def _register(box):
    for name in ("asker", "echo"):
        _run(box, "start", "--as", name)


def _send(sender, to):
    return ["send", f"@{to}", "--name", sender, "--quiet", "--", TEXT]


def _listen(box, name):
    lines = _run(box, "listen", "10", "--name", name, "--json").splitlines()
    assert lines and all(json.loads(line)["text"] == TEXT for line in lines), lines
    return len(lines)


def commands(box):
    _register(box)
    return {"peers": [_HCOM, "list"], "send": [_HCOM, *_send("asker", "echo")]}


def ask_times(box, rounds):
    def answer():
        for _ in range(rounds):
            _listen(box, "echo"), _run(box, *_send("echo", "asker"))

    _register(box)
    (thread := threading.Thread(target=answer)).start()
    samples = paced(lambda: (_run(box, *_send("asker", "echo")), _listen(box, "asker")), rounds)
    thread.join()
    return samples


def stream_rate(box, count):
    _register(box)
    start = time.perf_counter()
    for _ in range(count):
        _run(box, *_send("asker", "echo"))
    left = count
    while left:
        left -= _listen(box, "echo")
    return count / (time.perf_counter() - start)
