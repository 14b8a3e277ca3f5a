"""What `decide` can ask for, and the facts that come back."""

from dataclasses import dataclass
from typing import ClassVar

from guardrails.verdict import Finding
from pipeline.facts import (
    Candidate,
    Criterion,
    Diagnosis,
    Feedback,
    Receipt,
    Spec,
    SpecReview,
    Task,
    Verification,
)
from pipeline.profile.model import Profile
from pipeline.run import Handoff, Post, Stage, State
from pipeline.snapshot import CiCheck


class Work:
    """An action that reaches the world."""

    stage: ClassVar[Stage | None] = Stage.WATCH
    is_long: ClassVar[bool] = (
        True  # Long work is shown before it starts and can be interrupted; short work finishes.
    )


@dataclass(frozen=True)
class Comprehend(Work):
    stage = Stage.COMPREHEND


@dataclass(frozen=True)
class ReviewSpec(Work):
    stage = Stage.SPEC_REVIEW


@dataclass(frozen=True)
class Implement(Work):
    stage = Stage.IMPLEMENT


@dataclass(frozen=True)
class Verify(Work):
    stage = Stage.VERIFY


@dataclass(frozen=True)
class Push(Work):
    candidate: Candidate
    stage = Stage.PUSH
    is_long = False


@dataclass(frozen=True)
class RebaseCandidate(Work):
    """Move the candidate onto a head that someone else has pushed."""

    candidate: Candidate
    stage = Stage.PUSH
    is_long = False


@dataclass(frozen=True)
class TriageChecks(Work):
    checks: tuple[CiCheck, ...]


@dataclass(frozen=True)
class TriageFeedback(Work):
    items: tuple[Feedback, ...]


@dataclass(frozen=True)
class ApplySuggestions(Work):
    items: tuple[Feedback, ...]
    stage = Stage.IMPLEMENT
    is_long = False


@dataclass(frozen=True)
class Rerun(Work):
    checks: tuple[CiCheck, ...]
    is_long = False


@dataclass(frozen=True)
class Reply(Work):
    posts: tuple[Post, ...]
    stage = None
    is_long = False


@dataclass(frozen=True)
class MergeBase(Work):
    is_long = False


@dataclass(frozen=True)
class SelfVerify(Work):
    stage = Stage.SELF_VERIFY


@dataclass(frozen=True)
class Sleep:
    until: float | None = None
    awaiting: str = ""


@dataclass(frozen=True)
class End:
    state: State
    stop: Handoff | None = None


Action = Work | Sleep | End


@dataclass(frozen=True)
class Began:
    stage: Stage | None


@dataclass(frozen=True)
class Planned:
    plan: tuple[str, ...]


@dataclass(frozen=True)
class Comprehended:
    spec: Spec
    profile: Profile
    answers: frozenset[str]  # The comments that `spec.answers` holds.
    one_off_workflows: frozenset[str] = frozenset()


@dataclass(frozen=True)
class SpecReviewed:
    gate: SpecReview


@dataclass(frozen=True)
class Implemented:
    candidate: Candidate | None  # None when the tree is the head's.
    summary: str
    tasks: frozenset[str]
    feedback: tuple[Feedback, ...]
    hand_off: str = ""  # Why the worker gave up. Its unfinished change is kept.


@dataclass(frozen=True)
class GuardRefused:
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Verified:
    verification: Verification


@dataclass(frozen=True)
class Pushed:
    commit: str


@dataclass(frozen=True)
class CandidateUpdated:
    """The candidate after a merge or a move to another parent; None if it no longer applies."""

    candidate: Candidate | None
    tasks: tuple[Task, ...] = ()


@dataclass(frozen=True)
class Diagnosed:
    commit: str
    diagnoses: tuple[Diagnosis, ...]


@dataclass(frozen=True)
class Triaged:
    items: tuple[Feedback, ...]
    criteria: tuple[Criterion, ...]
    tests_to_change: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Suggested:
    candidate: Candidate | None
    applied: frozenset[str]  # The other suggestions no longer fit, and go to a worker.


@dataclass(frozen=True)
class Restarted:
    checks: frozenset[str]


@dataclass(frozen=True)
class Posted:
    ids: frozenset[str]


@dataclass(frozen=True)
class Reviewed:
    receipt: Receipt
    idle_tests: frozenset[str] = (
        frozenset()
    )  # Frankie's own, as `path::name`, that pass without the change.


@dataclass(frozen=True)
class Delayed:
    reason: str
    seconds: float = 0  # The least wait; repeated delays wait longer.
    stops_clock: bool = False


@dataclass(frozen=True)
class Crashed:
    error: str


Outcome = (
    Sleep
    | End
    | Began
    | Planned
    | Comprehended
    | SpecReviewed
    | Implemented
    | GuardRefused
    | Verified
    | Pushed
    | CandidateUpdated
    | Diagnosed
    | Triaged
    | Suggested
    | Restarted
    | Posted
    | Reviewed
    | Delayed
    | Crashed
)
