import json
import re
import subprocess

import pytest

from support.sandbox import COMMS
from support.terminal import Terminal


@pytest.fixture
def shell(box, team):
    return Terminal(box, session="me")


def approved(shell, line, status=0):
    shell.start(line)
    card = shell.wait(lambda screen: "[y/N]" in screen and screen)
    shell.press("y")
    assert shell.prompt() == status, shell.text
    return card


def test_spawn_shows_its_card_and_then_the_result(box, shell):
    card = approved(shell, 'comms spawn upper "héllo there" --wait')
    for shown in ("tr a-z A-Z", str(box.cwd), "unconfined", "héllo there"):
        assert shown in card
    assert "HéLLO THERE" in shell.text
    assert box.json("me", "inbox")["messages"] == []


def test_enter_refuses(box, shell):
    shell.start("comms spawn upper hello")
    shell.wait("[y/N]")
    shell.press("enter")
    assert shell.prompt() == 3
    assert box.json("me", "workers") == {"workers": []}


def test_with_no_human_it_exits_3_until_a_person_approves(box, shell):
    refused = box.json("script", "spawn", "upper", "-", "--wait", input="x", status=3)
    assert refused["error"]["code"] == "APPROVAL_REQUIRED"
    assert "tr a-z A-Z" in approved(shell, "comms approve")
    assert box.run("script", "spawn", "upper", "-", "--wait", input="x").stdout == "X"


def test_piped_it_prints_a_large_result_whole_and_a_failure_not_at_all(box, shell):
    approved(shell, "comms spawn sh 'seq 99999' --wait > out")
    assert (box.cwd / "out").read_text().split() == [str(n) for n in range(1, 100000)]
    approved(shell, "comms spawn sh 'echo half; exit 3' --wait > out", status=1)
    assert (box.cwd / "out").read_text() == ""
    assert "exited with status 3" in shell.text
    approved(shell, "comms spawn sh 'sleep 600' --timeout 0.2 --wait", status=4)


def test_piped_with_no_wait_it_prints_the_id_to_wait_for(box, shell):
    approved(shell, "comms spawn sh 'exit 3' > out")
    worker = (box.cwd / "out").read_text().strip()
    assert box.json("me", "workers", worker, "--wait", status=1)["exit_status"] == 3


def test_a_batch_file_as_people_save_it(box, shell):
    (box.cwd / "number.json").write_text('\ufeff{"type": "integer"}')
    jobs = [
        {"profile": "upper", "text": "a\u2028b"},
        {"profile": "sh", "text": "echo x", "schema": "number.json"},
    ]
    lines = "\r\n".join(json.dumps(job, ensure_ascii=False) for job in jobs)
    (box.cwd / "jobs").write_text(f"\ufeff{lines}\r\n\r\n")
    assert "2 workers" in approved(shell, "comms spawn --batch jobs --wait --json > out", status=1)
    ended = json.loads((box.cwd / "out").read_text())["workers"]
    assert [(w["outcome"], w["result"]) for w in ended] == [
        ("completed", "A\u2028B"),
        ("invalid", None),
    ]


@pytest.mark.parametrize(
    ("args", "status", "said"),
    [
        (["spawn"], 2, "PROFILE is missing"),
        (["spawn", "upper"], 2, "TEXT is missing"),
        (["spawn", "ghost", "x"], 2, "profiles: upper, sh"),
        (["spawn", "upper", "x", "--cwd", "nowhere"], 2, "not a folder"),
        (["spawn", "upper", "x", "--timeout", "nan"], 2, "timeout"),
        (["spawn", "upper", "x", "--schema", "bad"], 2, "not JSON"),
        (["spawn", "--batch", "bad"], 2, "Line 2 of bad"),
        (["spawn", "--batch", "missing"], 2, "cannot be read"),
        (["workers", "--wait"], 2, "only with WORKER"),
        (["stop", "ghost"], 5, "No worker is called"),
    ],
)
def test_bad_input_is_a_clear_error(box, team, args, status, said):
    (box.cwd / "bad").write_text('{"profile": "upper", "text": "x"}\n{oops')
    assert said in box.run("me", *args, status=status).stderr


def test_profiles_only_looks(box, team):
    team.configure(odd={"host": "codex", "tools": []})
    shown = box.run(None, "profiles", "--effort", "quick", status=2).stdout
    assert "tr a-z A-Z" in shown
    assert "up to 5 min" in shown
    assert "Codex cannot be held to" in shown
    assert [path.name for path in box.home.iterdir()] == ["config.toml"]


def test_steer_stop_and_followup_from_another_terminal(box, team, shell):
    approved(shell, "comms spawn reader one --name pup")
    puppet, other = team.meet(), Terminal(box)
    assert "only if it runs comms inbox" in other.run("comms steer pup left")
    assert puppet.comms("inbox")[1]["messages"][0]["text"] == "left"
    assert "stopped" in other.run("comms stop pup")
    other.run("comms followup pup two")
    assert team.meet().text == "two"
    assert "STALE" in other.run("comms stop pup --generation 1", status=1)
    assert re.search(r"pup +● running .* gen 2 +two", other.run("comms workers"))


def test_ctrl_c_leaves_the_worker_running_and_its_result_comes_as_mail(box, team, shell):
    shell.start("comms spawn reader go --wait")
    shell.wait("[y/N]")
    shell.press("y")
    puppet = team.meet()
    shell.press("c-c")
    assert shell.prompt() == 130
    puppet.finish("late")
    assert box.json("me", "inbox", "--wait", "60")["messages"][0]["text"] == "late"


async def test_the_hub_shows_the_tree_and_stops_only_the_pinned_worker(box, boss, team):
    top = await boss.workers.spawn("lead", "plan it", name="top")
    lead = team.meet()
    lead.comms("spawn", "reader", "read it", "--name", "kid")
    kid = team.meet()
    hub = Terminal(box, "hub")
    hub.wait("Agents")
    hub.press("tab")
    hub.wait(re.compile(r"top +● running +0:\d\d.*\n.*└ read it +kid +● running"))
    hub.press("down", "x")
    hub.wait("Stop kid")
    kid.finish()
    lead.comms("workers", "kid", "--wait")
    lead.comms("followup", "kid", "again")
    hub.press("y")
    hub.wait("at generation 2, not 1")
    hub.press("up", "s")
    hub.wait("Steer top:")
    hub.enter("turn left")
    hub.wait("Directions stored")
    assert lead.comms("inbox")[1]["messages"][0]["text"] == "turn left"
    hub.press("x")
    hub.wait("Stop top")
    hub.press("y")
    hub.wait(re.compile(r"top +■ stopped.*\n.*kid +■ stopped"))
    assert (await boss.workers.get(top)).detail == "A person stopped it."


async def test_the_transcript_follows_until_you_scroll_and_is_inert(box, boss, team):
    worker = await boss.workers.spawn("reader", "go")
    puppet = team.meet()
    hub = Terminal(box, "hub", rows=24)
    hub.wait("Agents")
    hub.press("tab")
    hub.wait("running")
    hub.press("enter")
    puppet.do(r"print(*(f'line-{n}' for n in range(99)), '\x1b]0;title\x07', sep='\n', flush=True)")
    hub.wait(r"\x1b]0;title")
    assert b"\x1b]0;title" not in hub.raw
    hub.type("\x1b[H")
    hub.wait("line-0")
    puppet.finish("the-end")
    await boss.workers.wait(worker)
    hub.wait("completed")
    assert "line-0" in hub.text
    assert "the-end" not in hub.text
    hub.press("end")
    hub.wait("the-end")


async def test_inside_tmux_a_key_opens_the_transcript_in_a_pane(box, boss, team):
    await boss.workers.spawn("reader", "go")
    puppet = team.meet()
    tmux = ["tmux", "-S", str(box.root / "tmux"), "-f", "/dev/null"]
    screen = Terminal(box, columns=160)
    screen.enter(subprocess.list2cmdline([*tmux, "new-session", COMMS, "hub"]))
    screen.wait("Agents")
    screen.press("tab")
    screen.wait("t tmux pane")
    screen.press("t")
    screen.wait("Generation 1 started")
    puppet.do("print('live-line', flush=True)")
    screen.wait("live-line")


def test_a_batch_over_a_mebibyte_is_read_and_one_too_large_is_named(box, team):
    line = json.dumps({"profile": "upper", "text": "x" * 600_000}) + "\n"
    (box.cwd / "jobs").write_text(line * 2)
    assert box.json("me", "spawn", "--batch", "jobs", status=3)["error"]["request"]
    (box.cwd / "jobs").write_text(line * 3)
    assert "Split the batch" in box.run("me", "spawn", "--batch", "jobs", status=2).stderr
