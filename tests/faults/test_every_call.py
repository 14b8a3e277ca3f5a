"""An even sample of the runs that `make faults` makes, and the proof that they can fail."""

from dataclasses import replace

import pytest

from app.github.pull_request import GitHubPullRequest
from pipeline.verification.check_runner import CheckRunner
from tests.faults.every_call import BEFORE, KINDS, PLAN, REAL, TIMED_OUT, Trial

pytestmark = pytest.mark.slow

FAULTS_TRIED = {"sqlite": 9, "dynamodb": 3, REAL: 6}  # In each story.
# The emulator is slow, so it gets the stories that differ most in what they ask of the store.
ON_DYNAMODB = [
    "cheat_local_failure_red_ci",
    "cancel_then_restart",
    "questions_and_a_lesson",
    "from_an_issue",
    "set_up_worker_finds_a_plan",
    "two_prs_share_the_base",
]


def sample():
    for place, stories in (PLAN | {"dynamodb": ON_DYNAMODB}).items():
        for story in stories:
            yield place, story


def trial_in(place, story, request):
    return Trial(place, story, request.getfixturevalue("aws") if place == "dynamodb" else None)


@pytest.mark.parametrize(("place", "story"), list(sample()))
def test_a_fault_at_any_call_leaves_the_end_unchanged(place, story, request):
    trial = trial_in(place, story, request)
    count = FAULTS_TRIED[place]

    harms = []
    for index in range(count):
        number = len(trial.calls) * (index + 1) // (count + 1)
        harms.append(trial.harm(KINDS[index % len(KINDS)], number))

    assert list(filter(None, harms)) == []


@pytest.mark.parametrize("place", ["sqlite", "dynamodb"])
def test_a_comment_that_is_posted_without_looking_is_caught(place, request, monkeypatch):
    def post(self, snapshot, post, real=GitHubPullRequest.post):
        return real(self, replace(snapshot, comments=()), post)

    monkeypatch.setattr(GitHubPullRequest, "post", post)
    trial = trial_in(place, "clean_build", request)
    posts = [n for n, call in enumerate(trial.calls, 1) if call.endswith("/issues/1/comments")]

    assert trial.harm(TIMED_OUT, posts[-1]).endswith("-2 posted +3 posted")


def test_an_environment_that_passes_from_one_pull_request_to_another_is_caught(monkeypatch):
    async def same_for_all_trees(self, tree):
        return self.plan_id

    trial = Trial("sqlite", "two_prs_share_the_base")
    monkeypatch.setattr(CheckRunner, "environment_id", same_for_all_trees)

    assert "ran in another's environment" in trial.harm(BEFORE, 1)


def test_a_store_that_times_out_once_loses_no_question_and_no_lesson():
    trial = Trial("sqlite", "questions_and_a_lesson")
    calls = ("store lessons", "store save_lesson")
    numbers = [number for number, call in enumerate(trial.calls, 1) if call in calls]

    assert {trial.harm(TIMED_OUT, number) for number in numbers} == {""}


def test_git_or_a_sandbox_that_hangs_once_is_not_taken_for_a_verdict():
    trial = Trial(REAL, "clean_build")
    calls = ("git process apply", "sandbox set_up", "sandbox check")

    assert [trial.harm(TIMED_OUT, trial.calls.index(call) + 1) for call in calls] == ["", "", ""]
