"""A run's state, which its label shows, and how it got there."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

LABEL_PREFIX = "AI FACTORY: "
TRIGGER = LABEL_PREFIX + "READY TO BUILD"


class State(StrEnum):
    IDLE = "IDLE"  # Nobody has asked for a run. It has no label.
    BUILDING = "BUILDING"
    SPEC_INCOMPLETE = "SPEC INCOMPLETE"
    READY = "READY FOR 1ST HUMAN REVIEW"
    NEEDS_HUMAN = "NEEDS HUMAN"
    CANCELLED = "CANCELLED"

    @property
    def label(self) -> str | None:
        return None if self is State.IDLE else LABEL_PREFIX + self


LABELS = (TRIGGER, *(state.label for state in State if state.label))


class Stage(StrEnum):
    COMPREHEND = "Comprehend"
    SPEC_REVIEW = "Spec review"
    IMPLEMENT = "Implement"
    VERIFY = "Verify locally"
    PUSH = "Push"
    WATCH = "Watch"
    SELF_VERIFY = "Self-verify"


class HandoffReason(StrEnum):
    """Why a run is in NEEDS HUMAN. The wording of each hand-off is in `messages/stops.py`."""

    DECLINED = "declined"
    BLOCKED = "blocked"
    BUDGET = "budget"
    DOLLARS = "dollars"
    GUARD = "guard"
    CI = "CI"
    THEIR_COMMIT = "their commit"
    APPROVED = "approved"
    ESCALATED = "escalated"
    FAILED = "failed"
    UNREAD = "unread"


@dataclass(frozen=True)
class Handoff:
    """A stop for a person."""

    why: HandoffReason
    text: str  # What happened, as plain text.
    advice: str = ""  # What to do about it, as Markdown written by Frankie itself.
    detail: str = ""  # Output to show as a block.


@dataclass(frozen=True)
class Lifecycle:
    state: State = State.IDLE
    since: float = 0  # When the state last changed, or the run was paused.
    paused: bool = False
    closed: bool = False
    merged: bool = False
    handoff: Handoff | None = None
    ignores_feedback: bool = False  # Reading feedback failed too: only a command or push wakes it.
    stage: Stage = Stage.COMPREHEND
    steps: int = 0  # Actions begun in the life of the pull request.
    endings: int = 0

    @property
    def working(self) -> bool:
        return self.state is State.BUILDING and not self.paused and not self.closed

    @property
    def needs_restart(self) -> bool:
        """Whether only the label or `/frankie` can set the run going, and no push or comment."""
        return self.state in (State.IDLE, State.SPEC_INCOMPLETE, State.CANCELLED)

    def stopped_for(self, reason: HandoffReason) -> bool:
        return self.handoff is not None and self.handoff.why is reason

    def woken(self, now: float) -> Self:
        return replace(self, state=State.BUILDING, since=now, handoff=None, ignores_feedback=False)

    def ended(self, state: State, handoff: Handoff | None, now: float) -> Self:
        # A run that already needs a person only reads feedback, so that is what has failed.
        failed_again = self.state is State.NEEDS_HUMAN and state is State.NEEDS_HUMAN
        return replace(
            self,
            state=state,
            since=now,
            handoff=handoff,
            ignores_feedback=failed_again,
            endings=self.endings + 1,
        )

    def with_pause(self, now: float) -> Self:
        since = now if self.working else self.since
        return replace(self, paused=True, since=since)

    def without_pause(self) -> Self:
        return replace(self, paused=False)

    def began(self, stage: Stage) -> Self:
        """Count one more action. Answering feedback after an end leaves the stage where it was."""
        shown = stage if self.working else self.stage
        return replace(self, stage=shown, steps=self.steps + 1)
