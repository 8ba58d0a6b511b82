"""The config's `notify` command."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from comms.broker.todo.notifier import run_bounded
from support.clients import read, refused

REPORT = "import sys; print(*sys.argv[2:], sep='|', file=open(sys.argv[1], 'w'))"


async def test_it_runs_without_a_shell_for_what_needs_the_person_and_holds_no_text(box, join):
    os.mkfifo(fifo := box.root / "notified")
    box.home.mkdir()
    command = [sys.executable, "-Sc", REPORT, str(fifo), "$HOME"]
    (box.home / "config.toml").write_text(f"loop_limit = 1\nnotify = {json.dumps(command)}")

    async def heard():
        return (await asyncio.to_thread(fifo.read_text)).strip()

    a, agent = await join("a", "a; `id`"), await join("agent", agent=True)
    box.run("me", "peers")
    await a.pair("me"), await a.pair("agent")  # cards that their person is looking at
    await a.send("agent", "for a model"), await a.send("me", "no hurry", quiet=True)
    for _ in range(3):
        await a.send("me", "SECRET")
    assert await heard() == "$HOME|Mail for me from a-id"
    assert await heard() == "$HOME|Mail for me from a-id (and 1 more)"
    with refused("APPROVAL_REQUIRED"):
        await (await join("headless", approve=None)).send("a", "SECRET")
    (card,) = await a.requests()
    assert await heard() == f"$HOME|A card waits for you, for headless ({card.id})"
    await read(agent)
    assert await heard() == "$HOME|The loop guard stopped agent (agent)"


async def test_a_command_that_cannot_run_stops_no_mail(box, join):
    box.home.mkdir()
    (box.home / "config.toml").write_text('notify = ["no-such-program"]')
    a = await join("a")
    box.run("me", "peers")
    await a.send("me", "hello")
    assert "hello" in box.run("me", "inbox").stdout
    while "no-such-program" not in (box.home / "broker.log").read_text():
        await asyncio.sleep(0.05)


def test_a_command_leaves_no_child_behind_and_little_in_the_log(tmp_path):
    script = f"sleep 600 2>/dev/null & echo $! >{tmp_path}/pid; yes | head -c 5000000 >&2; exit 3"
    failure = run_bounded(["sh", "-c", script], 60)
    assert failure.startswith("sh exited with 3.") and len(failure) < 600
    child = int((tmp_path / "pid").read_text())
    while psutil.pid_exists(child):
        with contextlib.suppress(psutil.NoSuchProcess):
            if psutil.Process(child).status() == psutil.STATUS_ZOMBIE:
                break
    assert "was ended" in run_bounded(["sh", "-c", "yes >&2"], 0.1)


@pytest.mark.skipif(not shutil.which("curl", path=os.defpath), reason="needs curl")
async def test_the_guides_recipe_for_a_phone_posts_the_line(box, join):
    posted = asyncio.Queue()

    async def serve(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        body = await reader.readexactly(int(re.search(r"(?i)content-length: (\d+)", head)[1]))
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()
        posted.put_nowait((head.split()[:2], body.decode()))

    guide = (Path(__file__).parents[3] / "docs/guides/reading.md").read_text()
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        own = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        recipe, replaced = re.subn(
            'https://[^/"]+', own, re.search(r'notify = \["curl.*', guide)[0]
        )
        assert replaced == 1
        box.home.mkdir()
        (box.home / "config.toml").write_text(recipe)
        b = await join("b")
        box.run("a", "send", "b", "SECRET", status=3)
        (card,) = await b.requests()
        line = f"A card waits for you, for a ({card.id})"
        assert await posted.get() == (["POST", "/YOUR-TOPIC"], line)
