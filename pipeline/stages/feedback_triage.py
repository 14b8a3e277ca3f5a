"""Stage 6, for reviewers: decide what each piece of feedback calls for."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from pipeline.actions import Triaged, TriageFeedback
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, ToolError, verdict
from pipeline.facts import Amendment, Criterion, Feedback, FeedbackStatus, Lesson
from pipeline.run import Run
from pipeline.stages.agent_runner import ask, changed_files, spec_brief
from pipeline.stages.context import Context
from pipeline.stages.history import pull_request_diff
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


class CriterionEdit(Arguments):
    number: int | None = Field(
        None, description="The criterion to replace. Leave it out to add one."
    )
    text: str = Field(description="Empty to withdraw the criterion.")


class LessonDraft(Arguments):
    rule: str = Field(max_length=Lesson.LONGEST_RULE, description="One sentence that stands alone.")
    path: str = Field("", description="A file that it is about, if any. It lapses with that file.")
    symbol: str = Field("", description="A name in that file that it rests on, and that will stay.")


class ItemDecision(Arguments):
    id: str
    action: Literal["fix", "apply", "answer", "decline", "escalate", "ignore", "placeholder"]
    reply: str = Field("", description="Posted for answer, decline and escalate.")
    amendments: list[CriterionEdit] = Field([])
    tests_to_change: list[str] = Field(
        [], description="Existing tests, as `path::name`, that the amendments overturn."
    )
    withdraws: list[str] = Field([], description="The ids of open requests that it takes back.")
    lesson: LessonDraft | None = Field(None, description="Only for a rule of the whole repository.")


class FeedbackDecision(Decision):
    """Decide every item."""

    tool = "feedback_decide"
    items: list[ItemDecision]


async def triage(action: TriageFeedback, context: Context) -> Triaged:
    run = context.run
    items = {item.id: item for item in action.items}

    def check(_: object, decision: FeedbackDecision) -> None:
        if sorted(one.id for one in decision.items) != sorted(items):
            raise ToolError(f"Decide each of these once: {', '.join(items)}.")
        for one in decision.items:
            _check_item(one, items[one.id], run)

    task = render(
        "briefs/triage-feedback.md",
        spec=spec_brief(context),
        changed=await changed_files(context),
        diff=await pull_request_diff(context),
        notes=run.work.notes,
        items=[render("briefs/feedback.md", item=item, to_fix=False) for item in action.items],
        open_requests=[(item.id, clip(item.text, 1000)) for item in run.feedback.unfixed],
        stop=run.lifecycle.handoff,
    )
    tool = verdict(FeedbackDecision, check)
    decided = await ask(context, "triage-feedback", task, FeedbackDecision, tool, task)
    withdrawn = [id for one in decided.items for id in one.withdraws]
    triaged = [_decided(items[one.id], one, run) for one in decided.items]
    return Triaged(tuple(triaged), frozenset(withdrawn))


def _check_item(one: ItemDecision, item: Feedback, run: Run) -> None:
    """Raise `ToolError` if the model may not decide `item` so."""
    status = _STATUSES[one.action]
    if one.action in ("answer", "decline", "escalate") and not one.reply.strip():
        raise ToolError(f"{one.id} needs a reply.")
    if status is FeedbackStatus.NOTED and item.is_instruction:
        raise ToolError(f"{one.id} is addressed to you. If it calls for no change, answer it.")

    may_amend = status is FeedbackStatus.TO_FIX and not item.by_bot
    if (one.amendments or one.tests_to_change) and not may_amend:
        raise ToolError(
            f"{one.id}: only a person's request that will be fixed can amend the criteria."
        )
    count = len(run.spec.criteria)
    if any(edit.number not in (None, *range(1, count + 1)) for edit in one.amendments):
        raise ToolError(f"{one.id}: the criteria are numbered 1 to {count}.")

    if one.lesson and item.by_bot:
        raise ToolError(f"{one.id}: only a person can teach a lesson.")

    open_ids = {request.id for request in run.feedback.unfixed}
    if one.withdraws and (item.by_bot or not open_ids.issuperset(one.withdraws)):
        raise ToolError(f"{one.id}: only a person can withdraw, and only a listed open request.")


def _decided(item: Feedback, one: ItemDecision, run: Run) -> Feedback:
    amendments = []
    for edit in one.amendments:
        old = run.spec.criteria[edit.number - 1] if edit.number else None
        new = Criterion(edit.text, item.author) if edit.text else None
        amendments.append(Amendment(old, new))
    lesson = None
    if one.lesson:
        draft = one.lesson
        lesson = Lesson(draft.rule, item.author, item.at, item.id, draft.path, draft.symbol)
    return replace(
        item,
        lesson=lesson,
        status=_STATUSES[one.action],
        reply=clip(one.reply, 4000),
        exact=one.action == "apply",
        placeholder=one.action == "placeholder",
        amendments=tuple(amendments),
        tests_to_change=frozenset(one.tests_to_change) - run.spec.tests_to_change,
    )
