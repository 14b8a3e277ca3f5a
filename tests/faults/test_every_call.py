"""An even sample of the runs that `make faults` makes, and the proof that they can fail."""

from dataclasses import replace

import pytest

from app.github.pull_request import GitHubPullRequest
from tests.faults.every_call import KINDS, PLAN, REAL, TIMED_OUT, Trial

pytestmark = pytest.mark.slow

SAMPLE = {"sqlite": 18, "dynamodb": 3, REAL: 6}


@pytest.mark.parametrize(
    ("place", "story"), [(place, story) for place in PLAN for story in PLAN[place]]
)
def test_a_fault_at_any_call_leaves_the_end_unchanged(place, story, request):
    trial = Trial(place, story, request.getfixturevalue("aws") if place == "dynamodb" else None)
    numbers = [
        len(trial.calls) * (index + 1) // (SAMPLE[place] + 1) for index in range(SAMPLE[place])
    ]

    assert [
        harm
        for index, number in enumerate(numbers)
        if (harm := trial.harm(KINDS[index % 3], number))
    ] == []


@pytest.mark.parametrize("place", ["sqlite", "dynamodb"])
def test_a_comment_that_is_posted_without_looking_is_caught(place, request, monkeypatch):
    def post(self, snapshot, post, real=GitHubPullRequest.post):
        return real(self, replace(snapshot, comments=()), post)

    monkeypatch.setattr(GitHubPullRequest, "post", post)
    trial = Trial(
        place, "clean_build", request.getfixturevalue("aws") if place == "dynamodb" else None
    )
    last_post = max(
        n for n, call in enumerate(trial.calls, 1) if call.endswith("/issues/1/comments")
    )

    assert trial.harm(TIMED_OUT, last_post).endswith("-2 posted +3 posted")


def test_git_or_a_sandbox_that_hangs_once_is_not_taken_for_a_verdict():
    trial = Trial(REAL, "clean_build")
    calls = ("git process apply", "sandbox set_up", "sandbox check")

    assert [trial.harm(TIMED_OUT, trial.calls.index(call) + 1) for call in calls] == ["", "", ""]
