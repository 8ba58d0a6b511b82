from hypothesis import given, settings
from hypothesis import strategies as st

from comms.broker.workers.queue import contend, turns
from comms.broker.workers.runs import Run
from comms.protocol.worker_records import Plan
from support.hosts.processes import alive


async def states(session):
    return {worker.subject: worker.state for worker in await session.workers.all()}


async def test_sixteen_run_at_once_by_default(boss, team):
    await boss.workers.spawn_many([{"profile": "reader", "text": f"{n}"} for n in range(17)])
    puppets = [team.meet() for _ in range(16)]
    assert list((await states(boss)).values()) == ["running"] * 16 + ["queued"]
    puppets[0].finish()
    assert team.meet().text == "16"


async def test_the_queue_is_first_in_first_out_across_a_restart(box, boss, team):
    team.configure("max_workers = 1")
    for text in "abcd":
        await boss.workers.spawn("reader", text)
    box.kill_broker()
    for text in "abcd":
        puppet = team.meet()
        assert puppet.text == text
        puppet.finish()


async def test_one_writer_per_working_tree_and_others_pass_it(boss, team):
    repo, other = team.repository("repo"), team.repository("repo/worktree")
    (repo / "src").mkdir()
    (link := repo.parent / "link").symlink_to(repo / "src")
    first = await boss.workers.spawn("writer", "first", cwd=repo)
    holder = team.meet()
    second = await boss.workers.spawn("writer", "second", cwd=link)
    await boss.workers.spawn("reader", "reader", cwd=repo)
    await boss.workers.spawn("writer", "elsewhere", cwd=other)
    assert {team.meet().text, team.meet().text} == {"reader", "elsewhere"}
    assert (second.state, second.detail) == (
        "queued",
        f"Waits for the write lease, behind {first.id}.",
    )

    holder.do("__import__('signal').signal(15, __import__('signal').SIG_IGN)")
    stubborn = holder.leave_behind("start_new_session=True")  # it ignores SIGTERM too
    holder.finish()
    assert team.meet().text == "second"
    assert not alive(stubborn)


async def test_parents_that_fill_the_slots_do_not_starve_their_children(boss, team):
    team.configure("max_workers = 1")
    await boss.workers.spawn("lead", "lead")
    lead = team.meet()
    await boss.workers.spawn("reader", "later")
    assert lead.comms("spawn", "upper", "child", "--wait")[1]["result"] == "CHILD"
    assert (await states(boss))["later"] == "queued"


async def test_a_child_that_needs_its_parents_lease_is_refused_at_once(boss, team):
    team.configure(chief={"command": team.puppet, "write": True, "spawn": ["writer"]})
    await boss.workers.spawn("chief", "x", cwd=team.repository("repo"))
    chief = team.meet()
    assert chief.comms("spawn", "writer", "y")[1]["error"]["code"] == "WOULD_DEADLOCK"
    own = team.repository("repo/worktree")
    assert chief.comms("spawn", "writer", "y", "--cwd", str(own))[1]["state"] == "running"


async def test_a_cancelled_assignment_never_runs(boss, team):
    team.configure("max_workers = 1")
    await boss.workers.spawn("reader", "first")
    second = await boss.workers.spawn("reader", "second")
    await boss.cancel((await boss.inspect(peer=second.id)).exchanges[0].latest.id)
    team.meet().finish()
    ended = await boss.workers.wait(second)
    assert (ended.outcome, ended.started_at) == ("stopped", None)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.booleans(), st.sampled_from(["/a", "/a/b", "/c"])), max_size=12),
    st.integers(1, 4),
    st.randoms(use_true_random=False),
)
def test_any_queue_drains_within_its_slots_and_leases(wanted, slots, random):
    runs = [
        Run(id=f"w{n}", parent="me", plan=Plan(write=write, tree=tree, git=False))
        for n, (write, tree) in enumerate(wanted)
    ]
    while runs:
        for run, reason in turns(runs, slots):
            run.state = "queued" if reason else "running"
        running = [run for run in runs if run.state == "running"]
        assert 1 <= len(running) <= slots
        for run in running:
            earlier = runs[: runs.index(run)]
            assert not any(contend(run.plan, other.plan) for other in earlier)
            assert all(other.plan.write or other in running for other in earlier)
        runs.remove(random.choice(running))
