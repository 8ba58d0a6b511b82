"""The table of stages, with no socket."""

import itertools
import typing

import pytest

from broker.tasks import stages
from broker.tasks.stages import Situation

EVENTS = typing.get_args(stages.Event)
SITUATIONS = [Situation(*flags) for flags in itertools.product([False, True], repeat=4)]
EVERYTHING = Situation(checks=True, reviewer=True, lands=True, rounds_left=True)


def path(situation, *events):
    visited = [None]
    for event in events:
        visited.append(stages.after(visited[-1], event, situation))
    return visited[1:]


def test_an_attempt_goes_through_all_that_its_card_names():
    events = "queued", "committed", "passed", "approved"
    assert path(EVERYTHING, *events) == ["work", "check", "review", "land"]
    assert path(EVERYTHING._replace(lands=False), *events)[-1] == "ready"
    assert path(Situation(), "queued", "committed") == ["work", "ready"]


@pytest.mark.parametrize("stage", ["work", "check", "review", "land"])
def test_a_fault_goes_back_only_while_rounds_are_left(stage):
    assert stages.after(stage, "faulted", EVERYTHING) == "fix"
    assert stages.after(stage, "faulted", EVERYTHING._replace(rounds_left=False)) == "stuck"


def test_nothing_lands_by_itself_but_after_every_check_and_review_of_its_card():
    for stage, event, situation in itertools.product(stages.TABLE, EVENTS, SITUATIONS):
        moves = stages.allows(stage, event)
        if moves and event != "asked" and stages.after(stage, event, situation) == "land":
            assert situation.lands
            assert event == "approved" or not situation.reviewer
            assert event in ("approved", "passed") or not situation.checks


def test_only_the_check_passes_and_only_the_review_approves():
    for event, stage in (("passed", "check"), ("approved", "review")):
        assert [each for each in stages.TABLE if stages.allows(each, event)] == [stage]


def test_nobody_can_land_work_that_is_still_being_done():
    assert not stages.allows("work", "asked")
    assert not stages.allows("attached", "asked")


def test_every_event_leads_to_a_known_stage_and_a_stale_one_changes_nothing():
    for stage, event, situation in itertools.product(stages.TABLE, EVENTS, SITUATIONS):
        after = stages.after(stage, event, situation)
        assert after in stages.TABLE
        assert stages.allows(stage, event) or after == stage


def test_what_waits_for_a_person_moves_on_only_when_somebody_acts():
    by_somebody = {"queued", "asked", "attached"}
    for stage, event in itertools.product(["ready", "stuck"], set(EVENTS) - by_somebody):
        assert stages.after(stage, event, EVERYTHING) not in stages.MOVING
