"""What a push, a new base, a closing and news from CI do to the run."""

from dataclasses import replace

import pytest

from pipeline import actions
from pipeline.facts import Blame, Cause, FeedbackStatus, Task
from pipeline.profile.model import Profile
from pipeline.rules.absorb import absorb
from pipeline.rules.decide import decide
from pipeline.run import HandoffReason, State
from pipeline.snapshot import CiResult, Document
from tests.pipeline.rules.builders import (
    CANDIDATE,
    EARLIER,
    NOW,
    building,
    check,
    comment,
    diagnosis,
    feedback,
    ready,
    snapshot,
    stopped,
    with_budget,
    with_head,
)

PUSHED = {"head": "theirs", "head_tree": "their-tree"}
SPEC_TASK = Task("spec", Cause.SPEC, "spec only")
CI_TASK = Task("test", Cause.CI, "It is red.")
RED = (check(CiResult.FAILED),)


def look(run, **changes):
    return absorb(run, snapshot(**changes), NOW)


@pytest.mark.parametrize(
    ("run", "state"), [(building(), State.CANCELLED), (ready(), State.READY)], ids=str
)
def test_closing_cancels_only_a_run_that_is_building(run, state):
    assert look(run, open=False).state is state


@pytest.mark.parametrize(
    ("run", "shown"), [(ready(state=State.CANCELLED), {}), (ready(), {"open": False})]
)
def test_a_push_does_not_wake_a_cancelled_or_closed_run(run, shown):
    pushed = look(run, **PUSHED, **shown)
    assert (pushed.state, pushed.head.commit, pushed.head.foreign) == (run.state, "theirs", False)


@pytest.mark.parametrize(
    "run",
    [
        building(tasks=(SPEC_TASK,)),
        building(candidate=replace(CANDIDATE, tasks=(CI_TASK,))),
        building(review=None),
    ],
    ids=["a task", "an unpushed change", "no criteria yet"],
)
def test_a_push_in_mid_work_does_not_take_the_work_over(run):
    assert not look(run, **PUSHED).head.hands_off


@pytest.mark.parametrize(
    ("candidate", "items", "kept"),
    [
        (replace(CANDIDATE, tasks=(SPEC_TASK,)), (), True),
        (CANDIDATE, (feedback(FeedbackStatus.FIXING),), True),
        (CANDIDATE, (), False),
        (replace(CANDIDATE, tasks=(SPEC_TASK,), merging="base"), (), False),
    ],
    ids=["for the spec", "for a reviewer", "for nothing", "a merge"],
)
def test_which_unpushed_changes_outlast_someone_elses_push(candidate, items, kept):
    run = look(building(candidate=candidate, items=items, tasks=(CI_TASK,)), **PUSHED)
    assert (run.work.candidate is not None, CI_TASK in run.work.tasks) == (kept, False)


@pytest.mark.parametrize(
    ("run", "by_bot"), [(stopped(HandoffReason.FAILED), True), (building(), False)]
)
def test_the_candidates_arrival_renews_nothing_unless_a_person_ended_a_stop_with_it(run, by_bot):
    run = replace(run, work=replace(run.work, candidate=CANDIDATE))
    landed = look(run, head="new", head_tree=CANDIDATE.tree, head_by_bot=by_bot)
    assert (landed.state, landed.budget.number) == (run.state, run.budget.number)


def test_a_rewind_of_someone_elses_push_is_not_taken_for_lag():
    run = with_head(building(), commit="theirs", previous="head", since=NOW, foreign=True)
    assert look(run).head.commit == "head"


def test_it_waits_while_github_shows_the_head_from_before_its_push():
    run = with_head(building(), commit="pushed", previous="head", since=NOW)
    assert decide(run, snapshot(), NOW).awaiting == "GitHub to show the push"


@pytest.mark.parametrize(("merging", "kept"), [("base", False), ("", True)])
def test_a_new_base_drops_only_a_merge_of_the_old_one(merging, kept):
    run = look(building(candidate=replace(CANDIDATE, merging=merging)), base_branch="release")
    assert (run.work.candidate is not None) is kept


@pytest.mark.parametrize(
    "doubt",
    [
        {"conflicting": True},
        {"checks": RED},
        {"declined": "The settings are broken.", "comments": (comment("comment:1"),)},
    ],
    ids=["a conflict", "a red check", "a comment that cannot be answered"],
)
def test_ready_is_withdrawn_for(doubt):
    assert look(ready(), **doubt).state is State.BUILDING


@pytest.mark.parametrize("news", [{"declined": "Broken."}, {"comments": (comment("comment:1"),)}])
def test_ready_stands_beside_either_half_of_that_last_doubt(news):
    assert look(ready(), **news).state is State.READY


def test_time_spent_stopped_does_not_count_against_the_hours():
    assert look(ready(), conflicting=True).budget.began == EARLIER + (NOW - EARLIER)


@pytest.mark.parametrize(
    ("items", "state"),
    [((), State.BUILDING), ((feedback(FeedbackStatus.ESCALATED),), State.NEEDS_HUMAN)],
)
def test_a_stop_for_a_decision_ends_when_none_is_open(items, state):
    assert look(stopped(HandoffReason.ESCALATED, items=items)).state is state


def test_the_receipt_says_that_the_spec_was_edited_for_as_long_as_it_is():
    edited = (Document("the pull request", "Add triple."),)
    run = look(look(ready(), documents=edited), documents=edited)
    assert len([note for note in run.head.receipt.unverified if "edited" in note]) == 1
    restored = look(run, documents=(Document("the pull request", ""),))
    assert not [note for note in restored.head.receipt.unverified if "edited" in note]


GREEN_AGAIN = {"checks": (check(id="again"),)}


@pytest.mark.parametrize(
    ("run", "shown", "wakes"),
    [
        (stopped(HandoffReason.CI), GREEN_AGAIN, True),
        (stopped(HandoffReason.BUDGET, tasks=(CI_TASK,)), GREEN_AGAIN, True),
        (stopped(HandoffReason.BUDGET, tasks=(CI_TASK,), candidate=CANDIDATE), GREEN_AGAIN, False),
        (stopped(HandoffReason.CI), GREEN_AGAIN | {"open": False}, False),
        (stopped(HandoffReason.CI), {"checks": ()}, False),
        (stopped(HandoffReason.CI), {"checks": (check(CiResult.PENDING),)}, False),
        (stopped(HandoffReason.CI), {}, False),
    ],
)
def test_only_news_that_ci_is_green_ends_a_stop_for_ci(run, shown, wakes):
    assert (look(run, **shown).state is State.BUILDING) is wakes


def test_green_ci_drops_no_work_of_a_run_that_is_building():
    assert look(building(tasks=(CI_TASK,)), **GREEN_AGAIN).work.tasks == (CI_TASK,)


@pytest.mark.parametrize(
    ("blame", "shown", "carried"),
    [
        (Blame.BASE, (check(CiResult.FAILED, id="second"),), True),
        (Blame.FLAKY, (check(CiResult.FAILED, id="second"),), False),
        (Blame.BASE, (check(CiResult.CANCELLED, id="second"),), False),
        (Blame.BASE, (check(CiResult.FAILED), check(CiResult.FAILED, id="second")), False),
    ],
)
def test_a_new_attempt_of_a_job_that_is_red_on_the_base_is_not_judged_again(blame, shown, carried):
    known = diagnosis(blame, job=snapshot().job(check()))
    run = look(with_head(building(), diagnoses=(known,)), checks=shown)
    assert ("second" in run.head.diagnosed) is carried


def test_a_workflow_that_stands_in_for_its_jobs_is_not_expected_on_the_next_commit():
    assert look(building(), checks=(check(name="CI", stands_in=True),)).head.seen == {"test"}


def test_a_red_one_off_check_is_owed_on_later_commits():
    run = building(workflows=frozenset(["Greet"]))
    red = check(CiResult.FAILED, "welcome", workflow="Greet")
    assert look(run, checks=(red,)).one_offs.checks == set()


RED_AND_PENDING = snapshot(checks=(*RED, check(CiResult.PENDING, "lint")))


@pytest.mark.parametrize(
    ("run", "pr", "action"),
    [
        (building(candidate=CANDIDATE), snapshot(checks=RED), actions.Verify),
        (building(), RED_AND_PENDING, actions.TriageChecks),
        (with_head(building(), news_at=NOW), snapshot(checks=RED), actions.TriageChecks),
        (with_head(building(tasks=(CI_TASK,)), news_at=NOW), RED_AND_PENDING, actions.TriageChecks),
        (
            with_head(building(), diagnoses=(diagnosis(Blame.FLAKY),)),
            RED_AND_PENDING,
            actions.Sleep,
        ),
        (
            with_head(building(), diagnoses=(diagnosis(Blame.OURS, "gone"),)),
            snapshot(),
            actions.End,
        ),
    ],
)
def test_when_a_red_check_is_looked_into(run, pr, action):
    assert isinstance(decide(run, pr, NOW), action)


@pytest.mark.parametrize(("required", "state"), [((), State.READY), (["test"], State.NEEDS_HUMAN)])
def test_a_check_that_is_red_on_the_base_stops_the_run_only_if_it_is_required(required, state):
    run = with_head(building(), diagnoses=(diagnosis(Blame.BASE),))
    assert decide(run, snapshot(checks=RED, required=frozenset(required)), NOW).state is state


@pytest.mark.parametrize(("name", "action"), [("test", actions.End), ("lint", actions.Rerun)])
def test_each_flaky_check_has_its_own_two_reruns(name, action):
    earlier = [diagnosis(Blame.FLAKY, name, f"try-{n}", rerun=True) for n in range(2)]
    run = with_head(building(), diagnoses=(*earlier, diagnosis(Blame.FLAKY)))
    assert isinstance(decide(run, snapshot(checks=RED), NOW), action)


def test_a_local_build_waits_for_no_ci():
    assert decide(building(), snapshot(checks=(), runs_ci=False), NOW).state is State.READY


def test_without_a_sign_of_ci_it_waits_ten_minutes_for_some_to_start():
    run = with_head(building(profile=Profile()), since=NOW)
    assert decide(run, snapshot(checks=()), NOW).until == NOW + 600
    assert decide(run, snapshot(checks=()), NOW + 600).state is State.READY


def test_no_wait_outlasts_the_runs_hours():
    run = with_budget(building(), began=NOW - 12 * 3600 + 5)
    assert decide(run, snapshot(checks=()), NOW).until == NOW + 5


@pytest.mark.parametrize(
    ("run", "shown", "why"),
    [
        (building(), {"declined": "It is a fork."}, HandoffReason.DECLINED),
        (building(tasks=(CI_TASK,)), {"approved_at": NOW}, HandoffReason.APPROVED),
        (building(), {"conflicting": True, "approved_at": NOW}, HandoffReason.APPROVED),
    ],
)
def test_it_changes_nothing_where_it_may_not(run, shown, why):
    assert decide(run, snapshot(**shown), NOW).handoff.why is why


@pytest.mark.parametrize(
    "work",
    [{"items": (feedback(FeedbackStatus.TO_FIX),)}, {"tasks": (CI_TASK,), "candidate": CANDIDATE}],
)
def test_it_builds_on_someone_elses_commit_for_a_reviewer_or_once_it_has_begun(work):
    run = with_head(building(**work), hands_off=True)
    assert decide(run, snapshot(), NOW) == actions.Implement()
