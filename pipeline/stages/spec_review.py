"""Stage 2: turn the spec into checkable criteria, or into questions."""

from typing import Literal

from pydantic import Field

from pipeline.actions import ReviewSpec, SpecReviewed
from pipeline.engine.recipes import render
from pipeline.engine.tools import Decision, ToolContext, ToolError, verdict
from pipeline.facts import Criterion, SpecReview
from pipeline.side_requests.lessons import recall
from pipeline.stages.agent_runner import ask, changed_files, outline, spec_brief
from pipeline.stages.context import Context
from pipeline.stages.issue_origin import read_origin


class SpecDecision(Decision):
    """Pass the spec by giving criteria and no gaps, or stop it by giving gaps."""

    tool = "spec_decide"
    criteria: list[str] = Field([], max_length=40)
    gaps: list[str] = Field([], max_length=20, description="Questions for the author.")
    assumptions: list[str] = Field(
        [], description="Choices that you made for the author, and they should know of."
    )
    tests_to_change: list[str] = Field(
        [], description="Each is `path::test_name`, or `path` for a whole file."
    )
    pointers: str = Field(
        "", max_length=1500, description="For the builder: the files and lines that you found."
    )
    placement: Literal["spec only", "partly built", "built"] = Field(
        "spec only", description="How much of the spec the pull request already holds."
    )


async def review_spec(action: ReviewSpec, context: Context) -> SpecReviewed:
    origin = await read_origin(context)
    spec = context.run.spec.frozen
    if origin and spec and spec.text == origin.spec and not spec.answers:
        return SpecReviewed(origin.review, origin.lessons)  # It has passed on its issue.
    force = context.run.orders.force

    def check(tool_context: ToolContext, decision: SpecDecision) -> None:
        if force and decision.gaps:
            raise ToolError(
                "The author asked for a build despite the gaps. Turn each into an assumption."
            )
        if not decision.criteria and not decision.gaps:
            raise ToolError("Give either criteria or gaps.")

    task = render(
        "briefs/spec-review.md",
        spec=spec_brief(context),
        changed=await changed_files(context),
        files=outline(await context.repo.files(context.snapshot.head)),
        may_edit_workflows=context.snapshot.may_edit_workflows,
        force=force,
    )
    tool = verdict(SpecDecision, check)
    found = await ask(context, "spec-review", task, SpecDecision, tool, about=task)
    criteria = () if found.gaps else tuple(map(Criterion, found.criteria))
    review = SpecReview(
        criteria,
        gaps=tuple(found.gaps),
        assumptions=tuple(found.assumptions),
        tests_to_change=frozenset(found.tests_to_change),
        placement=found.placement,
        pointers=found.pointers,
    )
    topic = f"{spec_brief(context)} {found.pointers}"
    return SpecReviewed(review, await recall(context, topic))
