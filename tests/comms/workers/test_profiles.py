import os

import pytest

from comms import CommsError
from comms.plans import profiles, terms
from comms.plans.profiles import Limits
from comms.system.config import ConfigFile
from comms.system.home import Home

CLAUDE = {"host": "claude", "write": True, "timeout": "10m", "spawn": ["upper"]}


@pytest.fixture
def resolve(box, team):
    def resolve(profile, effort=None, settings="", cwd=box.cwd, **asked):
        team.configure(settings, p=profile)
        return profiles.resolve(ConfigFile(Home()).strict(), "p", cwd, effort, Limits(**asked))

    return resolve


@pytest.mark.parametrize(
    ("profile", "said"),
    [
        ({}, "either `command` or `host`"),
        ({"command": ["x"], "host": "pi"}, "either `command` or `host`"),
        ({"command": "tr a-z A-Z"}, "`command` should be a valid list"),
        ({"command": []}, "at least 1 item"),
        ({"command": ["x"], "wrote": True}, "`wrote` is not a known key"),
        ({"command": ["x"], "timeout": 0}, "greater than 0"),
        ({"command": ["x"], "timeout": "soon"}, "a time such as"),
        ({"command": ["x"], "model": "m"}, "would have no effect"),
        ({"command": ["x"], "tools": []}, "a command cannot be held to"),
        ({"command": ["x"], "spawn": ["ghost"]}, "no such profile"),
        ({"host": "emacs"}, "comms knows pi, claude, codex"),
        ({"host": "codex", "tools": ["shell"]}, "Codex cannot be held to"),
        ({"host": "pi", "tools": ["read", "bash"]}, "Pi cannot keep from writing"),
        ({"host": "claude", "tools": ["read"]}, "can have only Read, Grep"),
        ({"host": "claude", "model": "sonnet"}, "give its full name"),
        ({"host": "claude", "model": "--bare"}, "`model`"),
        ({"host": "claude", "effort.quick.model": "haiku"}, "give its full name"),
        ({"host": "claude", "servers": ["comms"]}, "no name of an MCP server"),
        ({"host": "claude", "max_tokens": "lots"}, "an amount such as"),
        ({"host": "codex", "max_cost": 5}, "Codex reports no cost"),
        ({"command": ["x"], "max_tokens": "2M"}, "reports no usage"),
        ({"host": "claude", "args": ["--dangerously-skip-permissions"]}, "takes only --effort"),
        ({"host": "claude", "args": ["--effort", "--bare"]}, "takes only"),
        ({"host": "pi", "args": ["--thinking"]}, "takes only"),
        ({"host": "codex", "args": ["-c", "sandbox_mode=danger-full-access"]}, "takes only"),
    ],
)
def test_a_profile_that_cannot_be_kept_is_refused(resolve, profile, said):
    with pytest.raises(CommsError, match=said) as refused:
        resolve(profile)
    assert refused.value.code == "CONFIG_INVALID"


def test_a_host_is_read_only_unless_its_profile_says_otherwise(resolve):
    assert resolve({"host": "pi"}).tools == ["read", "grep", "find", "ls"]
    assert "sandbox_mode=read-only" in resolve({"host": "codex"}).argv
    assert "Bash" in resolve(CLAUDE).tools
    assert "WebFetch" not in resolve(CLAUDE).tools
    assert resolve({"host": "claude", "tools": ["WebFetch"]}).tools == ["WebFetch"]


def test_allowed_arguments_are_passed_on(resolve):
    assert resolve({"host": "pi", "args": ["--thinking", "high"]}).argv[-2:] == [
        "--thinking",
        "high",
    ]


def test_a_request_narrows_what_runs(resolve):
    plan = resolve(CLAUDE, write=False, timeout=5)
    assert (plan.write, plan.timeout) == (False, 5)
    assert "--tools=Read,Grep,Glob" in plan.argv


@pytest.mark.parametrize(
    ("profile", "asked"),
    [
        (CLAUDE, {"timeout": 601}),
        (CLAUDE, {"tools": ["WebFetch"]}),
        (CLAUDE, {"write": False, "tools": ["Bash"]}),
        ({"host": "claude"}, {"write": True}),
        ({"command": ["x"], "write": True}, {"write": False}),
    ],
)
def test_a_request_for_more_or_for_the_unenforceable_is_refused(resolve, profile, asked):
    with pytest.raises(CommsError) as refused:
        resolve(profile, **asked)
    assert refused.value.code == "NOT_ALLOWED"


def test_every_project_file_above_the_folder_narrows(box, resolve):
    (inner := box.cwd / "inner").mkdir()
    (box.cwd / ".comms.toml").write_bytes(b"\xef\xbb\xbf[profiles.p]\r\nwrite = false\r\n")
    (inner / ".comms.toml").write_text("[profiles.p]\ntimeout = 9\nspawn = []")
    plan = resolve(CLAUDE, cwd=inner)
    assert (plan.write, plan.timeout, plan.spawn) == (False, 9, [])


@pytest.mark.parametrize("line", ["timeout = 601", 'spawn = ["sh"]', 'command = ["x"]', "]"])
def test_a_project_file_cannot_widen(box, resolve, line):
    (box.cwd / ".comms.toml").write_text(f"[profiles.p]\n{line}")
    with pytest.raises(CommsError, match=r"\.comms\.toml"):
        resolve(CLAUDE)


def test_effort_picks_configured_limits_under_the_ceiling(box, resolve):
    assert [resolve(CLAUDE, effort).timeout for effort in ("quick", "deep")] == [300, 600]
    assert resolve(CLAUDE, "quick", "[effort_seconds]\nquick = 20").timeout == 20
    own = {**CLAUDE, "effort.quick.timeout": 7, "effort.quick.write": False}
    assert (resolve(own, "quick").timeout, resolve(own, "quick").write) == (7, False)
    with pytest.raises(CommsError, match="effort deep"):
        resolve({**CLAUDE, "effort.deep.timeout": 601})


def test_problems_name_each_profile_and_spare_the_good_ones(team):
    team.configure(absent={"command": ["no-such-program"]}, odd={"host": "pi", "write": "yes"})
    found = {name: error and error.message for name, error in profiles.problems(Home())}
    assert found["upper"] is None
    assert "not a program" in found["absent"]
    assert "`write`" in found["odd"]


def test_a_project_file_that_names_no_profile_is_warned_of(box, resolve):
    (box.cwd / ".comms.toml").write_text("[profiles.P]\nwrite = false\n[profiles.upper]")
    (warning,) = resolve(CLAUDE).warnings
    assert "narrows P, but no profile has that name" in warning


def test_bundled_profiles_are_offered_for_installed_hosts_and_the_users_own_win(box, monkeypatch):
    (program := box.root / "claude").write_text("#!/bin/sh")
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(box.root))
    found = profiles.survey(ConfigFile(Home()).strict(), ".")
    assert {name: plan.write for name, plan in found.items()} == {
        "claude-scout": False,
        "claude-reviewer": False,
        "claude-writer": True,
    }
    box.home.mkdir(exist_ok=True)
    (box.home / "config.toml").write_text(
        '[profiles.claude-scout]\nhost = "claude"\n'
        '[profiles.claude-writer]\nargs = ["--effort", "max"]\n'
    )
    found = profiles.survey(ConfigFile(Home()).strict(), ".", "quick")
    assert (found["claude-scout"].instructions, found["claude-scout"].argv[-1]) == ("", "low")
    writer = found["claude-writer"]
    assert (writer.write, writer.argv.count("--effort"), writer.argv[-1]) == (True, 1, "max")


@pytest.mark.parametrize(
    ("profile", "model", "allowed"),
    [
        ({}, "any-model", True),
        ({}, "opus", False),
        ({}, "--bare", False),
        ({"model": "a-1"}, "a-1", True),
        ({"model": "a-1"}, "a-2", False),
        ({"model": "a-1", "models": ["b-*", "c[1m]"]}, "b-2", True),
        ({"model": "a-1", "models": ["b-*", "c[1m]"]}, "c[1m]", True),
        ({"models": ["b-*"]}, "a-1", False),
        ({"model": "inherit"}, "a-1", True),
    ],
)
def test_a_spawn_picks_a_model_within_its_profile(box, team, profile, model, allowed):
    team.configure(p={"host": "claude", **profile})
    settings, choices = ConfigFile(Home()).strict(), profiles.Choices(model=model)
    if allowed:
        plan = profiles.resolve(settings, "p", ".", choices=choices)
        assert plan.argv[-2:] == ["--model", model]
        assert profiles.within(settings, plan, profiles.resolve(settings, "p", "."))
    else:
        with pytest.raises(CommsError, match="The request"):
            profiles.resolve(settings, "p", ".", choices=choices)


async def test_what_a_spawn_cannot_have_is_refused_before_any_card(box, team, join):
    team.configure(p={"host": "claude", "program": "true"})
    me = await join("me", approve=None)
    os.mkdir(odd := os.fsencode(box.root) + b"/caf\xe9")
    os.symlink(odd, box.cwd / "link")
    refused = [
        ({"cwd": "link"}, "name of the folder .* is not UTF-8"),
        ({"cwd": os.fsdecode(odd)}, "not UTF-8"),
        ({"model": "inherit"}, "no model that p could inherit"),
        ({"fork": True}, "Only an agent has a conversation"),
        ({"skills": ["absent"]}, "There is no skill absent"),
        ({"skills": ["../up"]}, "the name of its folder"),
        ({"timeout": 10**30}, "too large a number"),
        ({"tools": [["nested"]]}, "cannot be a list"),
    ]
    for options, said in refused:
        with pytest.raises(CommsError, match=said):
            await me.workers.spawn("p", "x", **options)
    assert await me.requests() == []
    assert "is not UTF-8" in box.run("me", "spawn", "p", "x", "--cwd", "link", status=2).stderr


def test_an_effort_names_a_model_and_lent_servers_are_on_the_card(resolve):
    profile = {"host": "claude", "model": "big", "servers": ["db"], "max_tokens": "1.5M"}
    profile["effort.quick.model"] = "small"
    assert resolve(profile).model == "big"
    plan = resolve(profile, "quick")
    assert plan.argv[plan.argv.index("--model") + 1] == "small"
    assert plan.max_tokens == 1_500_000
    assert "your MCP servers db" in terms.authority(plan)
