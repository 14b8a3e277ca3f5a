"""What comes next, with one fact changed from a run that is about to be READY."""

from dataclasses import replace

import pytest

from pipeline import actions as do
from pipeline.facts import Blame, Cause, CheckStatus, FeedbackStatus, SpecReview, Task
from pipeline.profile.model import Profile, RepoStep
from pipeline.rules.decide import decide
from pipeline.run import HandoffReason, Post, State
from pipeline.snapshot import CiResult
from tests.pipeline.rules.builders import (
    BOT,
    CANDIDATE,
    NOW,
    building,
    check,
    comment,
    diagnosis,
    feedback,
    ready,
    snapshot,
    stopped,
    thread,
    verified,
    with_budget,
    with_head,
)
from tests.runs import changed

TASK = Task("test", Cause.CI, "It is red.")
RED = snapshot(checks=(check(CiResult.FAILED),))
TO_FIX = building(tasks=(TASK,))
TO_PUSH = building(candidate=CANDIDATE, verification=verified(CANDIDATE.tree))


def diagnosed(*diagnoses):
    return with_head(building(), diagnoses=diagnoses)


def test_with_nothing_changed_it_is_ready():
    assert decide(building(), snapshot(), NOW) == do.End(State.READY)


WORK = {
    "an unsent post": (building(posts=(Post("id"),), paused=True), snapshot(), do.Reply),
    "a new run": (building(comprehended=False), snapshot(), do.Comprehend),
    "no gate": (building(review=None), snapshot(), do.ReviewSpec),
    "gaps, with force": (
        building(review=SpecReview(gaps=("?",)), force=True),
        snapshot(),
        do.ReviewSpec,
    ),
    "a task": (TO_FIX, snapshot(), do.Implement),
    "the last fix push": (with_budget(TO_FIX, pushes=5), snapshot(), do.Implement),
    "a suggestion": (
        building(items=(feedback(FeedbackStatus.TO_FIX, exact=True),)),
        snapshot(),
        do.ApplySuggestions,
    ),
    "an unverified change": (building(candidate=CANDIDATE), snapshot(), do.Verify),
    "a verified change": (TO_PUSH, snapshot(), do.Push),
    "an approval from before the command": (TO_PUSH, snapshot(approved_at=1), do.Push),
    "feedback before the push": (
        changed(TO_PUSH, items=(feedback(),)),
        snapshot(),
        do.TriageFeedback,
    ),
    "feedback when ready": (ready(items=(feedback(),)), snapshot(), do.TriageFeedback),
    "a change on an old head": (
        building(candidate=replace(CANDIDATE, parent="old")),
        snapshot(),
        do.RebaseCandidate,
    ),
    "an unverified head": (building(verification=verified("old-tree")), snapshot(), do.Verify),
    "a conflict": (building(), snapshot(conflicting=True, checks=()), do.MergeBase),
    "a red check": (building(), RED, do.TriageChecks),
    "a flaky check": (diagnosed(diagnosis(Blame.FLAKY)), RED, do.Rerun),
    "no receipt": (with_head(building(), receipt=None), snapshot(), do.SelfVerify),
}


@pytest.mark.parametrize("case", WORK)
def test_it_works_on(case):
    run, pr, action = WORK[case]
    assert isinstance(decide(run, pr, NOW), action)


WAITS = {
    "CI to start": (building(), snapshot(checks=())),
    "CI: `test`": (building(), snapshot(checks=(check(CiResult.PENDING),))),
    "CI: `required`": (building(), snapshot(required=frozenset(["required"]))),
    "CI: `seen before`": (with_head(building(), expected=frozenset(["seen before"])), snapshot()),
    "CI: `rerun`": (
        diagnosed(diagnosis(Blame.FLAKY, "rerun", rerun=True)),
        snapshot(checks=(check(CiResult.FAILED, "rerun"),)),
    ),
    "CI to stay quiet": (with_head(building(), news_at=NOW - 59), snapshot()),
    "the other checks": (
        with_head(building(), news_at=NOW),
        snapshot(checks=(check(CiResult.FAILED), check(CiResult.PENDING, "lint"))),
    ),
    "the rest of the review": (ready(items=(feedback(at=NOW),)), snapshot()),
    "the reviewer bots": (with_head(building(), since=NOW - 100), snapshot(bots=("linter",))),
    "GitHub to tell": (building(), snapshot(conflicting=None)),
    "a quiet spell": (with_head(TO_PUSH, foreign=True, since=NOW - 599), snapshot()),
}


@pytest.mark.parametrize("awaited", WAITS)
def test_it_waits_with_a_timer_for(awaited):
    action = decide(*WAITS[awaited], NOW)
    assert action.awaiting.startswith(awaited)
    assert action.until > NOW


A, B = frozenset("a"), frozenset("b")
STOPS = {
    "fix pushes (5)": (with_budget(TO_FIX, pushes=6), snapshot()),
    "local retries (3)": (with_budget(TO_FIX, local_retries=4), snapshot()),
    "hours (12)": (with_budget(building(), began=NOW - 12 * 3600), snapshot()),
    "steps (500": (building(steps=500), snapshot()),
    "rounds with bots (5)": (
        with_budget(ready(items=(feedback(by_bot=True),)), bot_rounds=5),
        snapshot(),
    ),
    "or a failure, has come back": (with_budget(TO_FIX, failures=(A, B, A)), snapshot()),
    "going in circles": (with_budget(TO_PUSH, trees=(CANDIDATE.tree,)), snapshot()),
    "it is waiting": (
        with_head(building(), news_at=NOW - 7200),
        snapshot(checks=(check(CiResult.PENDING, phase="waiting"),)),
    ),
    "approved or queued": (TO_PUSH, snapshot(approved_at=NOW)),
    "is not mine": (with_head(TO_FIX, hands_off=True), snapshot()),
    "found nothing to change": (diagnosed(diagnosis(Blame.OURS)), RED),
    "rerunning it is not possible": (
        diagnosed(diagnosis(Blame.FLAKY)),
        snapshot(checks=(check(CiResult.FAILED, workflow_run=None),)),
    ),
    "needs a decision": (building(items=(feedback(FeedbackStatus.ESCALATED),)), snapshot()),
    "have not passed here or in CI": (
        building(
            profile=Profile(test=(RepoStep("pytest", ".", ""),)),
            verification=verified("tree", CheckStatus.NOT_RUN),
        ),
        snapshot(checks=(check(CiResult.SKIPPED), check(name="lint"))),
    ),
}


@pytest.mark.parametrize("words", STOPS)
def test_it_hands_over_saying(words):
    action = decide(*STOPS[words], NOW)
    assert action.state is State.NEEDS_HUMAN
    assert words in action.handoff.text and action.handoff.advice


@pytest.mark.parametrize(
    "run",
    [
        ready(),
        stopped(HandoffReason.BUDGET, items=(feedback(by_bot=True),)),
        changed(TO_PUSH, paused=True),
        changed(TO_PUSH, closed=True),
        changed(TO_PUSH, state=State.CANCELLED),
    ],
    ids=["ready", "a bot in needs human", "paused", "closed", "cancelled"],
)
def test_it_is_dormant(run):
    assert decide(run, snapshot(), NOW).until is None


REVIEW = replace(comment("review:1", "Nothing to report.", BOT), commit="head", at=NOW)
BY_A_BOT = {
    "a review": (True, {"comments": (REVIEW,)}),
    "a bare approval": (True, {"comments": (replace(REVIEW, body="", approves=True),)}),
    "a new thread": (True, {"threads": (thread(REVIEW),)}),
    "a comment": (False, {"comments": (replace(REVIEW, commit=""),)}),
    "a review of the commit before": (False, {"comments": (replace(REVIEW, commit="older"),)}),
    "a reply, and the empty review that holds it": (
        False,
        {
            "comments": (replace(REVIEW, body=""),),
            "threads": (thread(comment("inline:1"), REVIEW),),
        },
    ),
}


@pytest.mark.parametrize("what", BY_A_BOT)
def test_only_a_review_of_this_commit_ends_the_wait_for_a_bot(what):
    counts, shown = BY_A_BOT[what]
    action = decide(
        with_head(building(), since=NOW - 100), snapshot(bots=("linter",), **shown), NOW
    )
    assert action == (do.End(State.READY) if counts else do.Sleep(NOW + 800, "the reviewer bots"))
