"""The verdicts that any recipe can add."""

from typing import Literal, Self

from pydantic import Field, model_validator

from pipeline.engine.tools import Decision, HandOffDecision, verdict


class TaskDone(Decision):
    """Finish, once the work is done and checked. Say what you did, what you ran, and what you did
    not check."""

    tool = "task_complete"
    summary: str


class CodeReview(Decision):
    """End the review."""

    tool = "code_review_decide"
    outcome: Literal["approve", "reopen"]
    summary: str = Field(description="One or two sentences.")
    reason: str = Field(
        "", description="To reopen: each defect, with its file and an input that shows it."
    )
    follow_up: str = Field("", description="To reopen: what the worker should do.")

    @model_validator(mode="after")
    def _explained(self) -> Self:
        if self.outcome == "reopen" and not self.reason.strip():
            raise ValueError("give a reason to reopen")
        return self


TOOLS = (verdict(TaskDone), verdict(HandOffDecision), verdict(CodeReview))
