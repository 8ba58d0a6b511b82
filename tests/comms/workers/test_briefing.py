"""What a worker is told, and what is read out of its answer."""

import json
from pathlib import Path

import pytest

from comms.hosts import registry
from comms.hosts.headless import Places
from comms.plans import profiles
from comms.protocol.records import Message, Who
from comms.protocol.work_records import Worktree
from comms.protocol.worker_records import Duty, Job
from comms.system.config import Config
from comms.workers import answers, briefing, change
from support import repository

ASSIGNMENT = Message(respond_to="h1", sender=Who(id="boss"), text="Do it.")


def job_of(profile, cwd, **fields):
    plan = profiles.resolve(Config(), profile, str(cwd))
    return Job(**{"plan": plan, "schema": None, "context": None, "parent": "boss", **fields})


def brief(job, scratch, team_tools=True):
    host = registry.drivers()[job.plan.host](job.plan, Places("", str(scratch), ""), None, print)
    kit = briefing.Kit(host, [], change.for_reviewer(job, host), team_tools)
    return briefing.assignment(job, ASSIGNMENT, kit)


@pytest.fixture
def repo(box, tmp_path):
    return repository.create(tmp_path / "repo", **{"app.py": "old\n"})


def test_a_tasks_writer_learns_how_its_work_is_committed_and_checked(repo, tmp_path):
    worktree = Worktree(path="/w", branch="comms-w", origin=str(repo), base="0")
    job = job_of("pi-writer", repo, worktree=worktree, duty=Duty(kind="write", checks=["make t"]))
    text = brief(job, tmp_path)
    assert all(words in text for words in ("comms commits", "`make t`", "`Subject: ...`"))
    job.schema = '{"type": "object"}'
    assert "Subject" not in brief(job, tmp_path)


def test_a_reviewer_is_shown_the_uncommitted_work_or_else_the_last_commit(repo, tmp_path):
    job = job_of("claude-reviewer", repo)
    assert "<diff>" not in brief(job, tmp_path)
    repository.commit(repo, **{"app.py": "committed\n"})
    assert "-old\n+committed" in brief(job, tmp_path)
    (repo / "app.py").write_text("uncommitted\n")
    (repo / "fresh.py").write_text("new\n")
    text = brief(job, tmp_path)
    assert all(words in text for words in ("-committed\n+uncommitted", "fresh.py", "`approve`"))
    assert "<diff>" not in brief(job_of("claude-scout", repo), tmp_path)


def test_any_profile_that_reviews_a_task_is_shown_that_attempt(repo, tmp_path):
    base = repository.git(repo, "rev-parse", "HEAD")
    head = repository.commit(repo, **{"app.py": "attempt\n"})
    (repo / "app.py").write_text("the person's edit\n")
    text = brief(job_of("pi-scout", repo, duty=Duty(kind="review", base=base, head=head)), tmp_path)
    assert "-old\n+attempt" in text
    assert "`approve`" in text


def rules(*denied):
    return json.dumps({"permissions": {"deny": denied}})


@pytest.mark.parametrize(
    ("host", "file", "text"),
    [
        ("claude", "~/.claude/settings.json", rules("Read(./keys/**)", "Edit(app.py)")),
        ("claude", "~/.claude/settings.json", rules("Read(**/*.pem)")),
        ("claude", "~/.claude/settings.json", rules("Read(/{repo}/keys)")),
        ("claude", ".claude/settings.json", rules("Read(/keys/*)")),
        ("qwen", ".qwen/settings.json", rules("ReadFile(*.pem)")),
        ("opencode", "opencode.json", '{"permission": {"read": {"*": "ask", "*.py": "allow"}}}'),
        (
            "gemini",
            "~/.gemini/policies/mine.toml",
            '[[rule]]\ntoolName = "read_file"\nargsPattern = "keys/"\ndecision = "deny"\n',
        ),
    ],
)
def test_a_reviewer_is_not_handed_what_the_users_rules_forbid(repo, tmp_path, host, file, text):
    path = repo / Path(file).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace("{repo}", str(repo)))
    (repo / "keys").mkdir()
    base = repository.commit(repo, **{"keys/[a].pem": "old-secret\n"})
    (repo / "app.py").write_text("new\n")
    (repo / "keys/[a].pem").write_text("new-secret\n")
    uncommitted = brief(job_of(f"{host}-reviewer", repo), tmp_path)
    duty = Duty(kind="review", base=base, head=repository.commit(repo))
    for told in (uncommitted, brief(job_of(f"{host}-scout", repo, duty=duty), tmp_path)):
        assert "-old\n+new" in told
        assert "-secret" not in told
        assert "forbid you to read them: keys/[a].pem" in told


def test_spawning_is_promised_only_to_a_worker_with_a_way_to_do_it(repo, tmp_path):
    reader, writer = job_of("pi-scout", repo), job_of("pi-writer", repo)
    reader.plan.spawn = writer.plan.spawn = ["helper"]
    assert "helper" in brief(reader, tmp_path)
    assert "helper" not in brief(reader, tmp_path, team_tools=False)
    assert "`comms spawn" in brief(writer, tmp_path, team_tools=False)


@pytest.mark.parametrize(
    ("first_line", "verdict"),
    [
        ("approve", "approve"),
        ("**Approved.**", "approve"),
        ("## Verdict: changes", "changes"),
        ("`changes`: it leaks a file", "changes"),
        ("Approve if the test is mended", None),
        ("approve?", None),
        ("Changes look fine", None),
        ("I cannot approve", None),
        ("", None),
    ],
)
def test_only_a_plain_first_line_is_a_verdict(first_line, verdict):
    assert answers.verdict(f"\n{first_line}\nThe reasons.") == verdict


@pytest.mark.parametrize(
    ("line", "subject"),
    [
        ("Subject: Retry on `EINTR`", "Retry on `EINTR`"),
        ("**Subject:** `Retry once`", "Retry once"),
        ("The subject: none", None),
    ],
)
def test_a_writers_subject_is_read_without_its_dressing(line, subject):
    assert answers.subject(f"Done.\n\n{line}\n") == subject
