"""Stage 6, for reviewers: decide what each piece of feedback calls for."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from pipeline.actions import Triaged, TriageFeedback
from pipeline.engine.agent import Agent
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, ToolError, verdict
from pipeline.facts import Criterion, Feedback, FeedbackStatus
from pipeline.stages.agent_runner import ask, changed_files, spec_brief
from pipeline.stages.context import Context
from pipeline.text.markdown import clip

_STATUSES = {
    "fix": FeedbackStatus.TO_FIX,
    "apply": FeedbackStatus.TO_FIX,
    "answer": FeedbackStatus.ANSWERED,
    "decline": FeedbackStatus.DECLINED,
    "escalate": FeedbackStatus.ESCALATED,
    "ignore": FeedbackStatus.NOTED,
    "placeholder": FeedbackStatus.NOTED,
}


class Amendment(Arguments):
    number: int | None = Field(
        None, description="The criterion to replace. Leave it out to add one."
    )
    text: str = Field(description="Empty to withdraw the criterion.")


class ItemDecision(Arguments):
    id: str
    action: Literal["fix", "apply", "answer", "decline", "escalate", "ignore", "placeholder"]
    reply: str = Field("", description="Posted for answer, decline and escalate.")
    amendments: list[Amendment] = Field([])
    tests_to_change: list[str] = Field(
        [], description="Existing tests, as `path::name`, that the amendments overturn."
    )


class FeedbackDecision(Decision):
    """Decide every item."""

    tool = "feedback_decide"
    items: list[ItemDecision]


async def triage(action: TriageFeedback, context: Context) -> Triaged:
    items = {item.id: item for item in action.items}
    criteria = dict(
        enumerate(context.run.spec.review.criteria if context.run.spec.review else (), 1)
    )

    def check(agent: Agent, decision: FeedbackDecision) -> None:
        if sorted(one.id for one in decision.items) != sorted(items):
            raise ToolError(f"Decide each of these once: {', '.join(items)}.")
        for one in decision.items:
            if one.action in ("answer", "decline", "escalate") and not one.reply.strip():
                raise ToolError(f"{one.id} needs a reply.")
            if _STATUSES[one.action] is FeedbackStatus.NOTED and items[one.id].is_instruction:
                raise ToolError(
                    f"{one.id} is addressed to you. If it calls for no change, answer it."
                )
            may_amend = _STATUSES[one.action] is FeedbackStatus.TO_FIX and not items[one.id].by_bot
            if (one.amendments or one.tests_to_change) and not may_amend:
                raise ToolError(
                    f"{one.id}: only a person's request that will be fixed can amend the criteria."
                )
            if any(amendment.number not in (None, *criteria) for amendment in one.amendments):
                raise ToolError(f"{one.id}: the criteria are numbered 1 to {len(criteria)}.")

    shown = [render("briefs/feedback.md", item=item, to_fix=False) for item in action.items]
    changed, stop = await changed_files(context), context.run.lifecycle.handoff
    task = render(
        "briefs/triage-feedback.md",
        spec=spec_brief(context),
        changed=changed,
        items=shown,
        stop=stop,
    )
    decided = await ask(
        context, "triage-feedback", task, FeedbackDecision, verdict(FeedbackDecision, check), task
    )
    for one in decided.items:
        for amendment in one.amendments:
            criteria[amendment.number or len(criteria) + 1] = Criterion(
                amendment.text, items[one.id].author
            )
    return Triaged(
        tuple(_decided(items[one.id], one) for one in decided.items),
        tuple(criterion for criterion in criteria.values() if criterion.text),
        frozenset(test for one in decided.items for test in one.tests_to_change),
    )


def _decided(item: Feedback, one: ItemDecision) -> Feedback:
    item = replace(item, exact=one.action == "apply", placeholder=one.action == "placeholder")
    return replace(item, status=_STATUSES[one.action], reply=clip(one.reply, 4000))
