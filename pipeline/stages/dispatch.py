"""Hand each kind of work to its stage."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from pipeline import actions
from pipeline.background import stop
from pipeline.side_requests.serve import serve
from pipeline.stages import (
    ci_triage,
    comprehend,
    description,
    examination,
    examiner,
    feedback_triage,
    implement,
    issues,
    path_filters,
    push,
    self_verify,
    spec_review,
    suggestions,
    verify,
)
from pipeline.stages.context import Context

SLOW_FETCH_SECONDS = 5

_STAGES: dict[type[actions.Work], Callable[[Any, Context], Awaitable[actions.Outcome]]] = {
    actions.Comprehend: comprehend.comprehend,
    actions.ReviewSpec: spec_review.review_spec,
    actions.Implement: implement.implement,
    actions.Verify: verify.verify,
    actions.WriteExam: examiner.write_exam,
    actions.RunExam: examination.run_exam,
    actions.RuleOnDisputes: examination.rule_on_disputes,
    actions.Serve: serve,
    actions.Push: push.push,
    actions.RebaseCandidate: push.carry,
    actions.MergeBase: push.merge_base,
    actions.TriageChecks: ci_triage.triage,
    actions.ReadPathFilters: path_filters.read_path_filters,
    actions.OpenPullRequest: issues.open_pull_request,
    actions.Forward: issues.forward,
    actions.Describe: description.describe,
    actions.Rerun: ci_triage.rerun,
    actions.TriageFeedback: feedback_triage.triage,
    actions.ApplySuggestions: suggestions.apply,
    actions.SelfVerify: self_verify.self_verify,
}


async def perform(action: actions.Work, context: Context) -> actions.Outcome:
    await _fetch(context)
    return await _STAGES[type(action)](action, context)


async def _fetch(context: Context) -> None:
    """Fetch the pull request, and say so in the status comment if that is slow."""
    fetch = asyncio.create_task(context.pr.fetch(context.snapshot))
    try:
        done, _ = await asyncio.wait([fetch], timeout=SLOW_FETCH_SECONDS)
        if not done:
            await context.report(actions.Fetching())
            await asyncio.wait([fetch])
            await context.report(actions.Fetching(is_done=True))
        await fetch
    finally:
        await stop(fetch)
