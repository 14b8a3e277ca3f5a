"""Hand each kind of work to its stage."""

from collections.abc import Awaitable, Callable
from typing import Any

from pipeline import actions
from pipeline.side_requests.serve import serve
from pipeline.stages import (
    ci_triage,
    comprehend,
    examination,
    examiner,
    feedback_triage,
    implement,
    push,
    self_verify,
    spec_review,
    suggestions,
    verify,
)
from pipeline.stages.context import Context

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
    actions.Rerun: ci_triage.rerun,
    actions.TriageFeedback: feedback_triage.triage,
    actions.ApplySuggestions: suggestions.apply,
    actions.SelfVerify: self_verify.self_verify,
}


async def perform(action: actions.Work, context: Context) -> actions.Outcome:
    await context.pr.fetch(context.snapshot)
    return await _STAGES[type(action)](action, context)
