"""What Frankie remembers of one pull request."""

from dataclasses import dataclass, field
from enum import StrEnum

from guardrails.budgets import BudgetWindow, Limits
from guardrails.verdict import Finding, Permits
from pipeline.facts import (
    Candidate,
    Diagnosis,
    Feedback,
    FeedbackStatus,
    Receipt,
    Spec,
    SpecReview,
    Task,
    Verification,
)
from pipeline.profile.model import Profile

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
    """The reason for NEEDS HUMAN."""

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


@dataclass(frozen=True)
class Handoff:
    why: HandoffReason
    text: str  # What happened, as plain text.
    advice: str = ""  # What to do about it, as Markdown written by Frankie itself.
    detail: str = ""  # Output to show as a block.


@dataclass(frozen=True)
class Head:
    """The facts that hold for one commit only."""

    commit: str = ""
    tree: str = ""
    since: float = 0
    previous: str = ""
    foreign: bool = False  # Someone else pushed it during the run.
    hands_off: bool = False  # Nobody has asked Frankie to change it.
    expected: frozenset[str] = frozenset()
    seen: frozenset[str] = frozenset()
    news: str = ""  # A digest of its checks, and when that last changed.
    news_at: float = 0
    diagnoses: tuple[Diagnosis, ...] = ()
    receipt: Receipt | None = None
    unmet: tuple[str, ...] = ()  # The criteria that a review of it has found unmet.
    idle_tests: frozenset[str] = (
        frozenset()
    )  # Frankie's own that prove nothing, which it may rewrite to meet those.


@dataclass(frozen=True)
class Post:
    """Something to say once, found again by its id after a crash."""

    id: str
    body: str = ""
    thread: str = ""
    resolve: bool = False
    react_to: str = ""  # For a reaction, the comment; `body` is then the reaction's name.


@dataclass(frozen=True)
class Follower:
    """Someone who gave a command in chat, and waits there to hear the end."""

    reply_to: str
    asked_at: float
    refused: bool = False


@dataclass(frozen=True)
class Run:
    state: State = State.IDLE
    since: float = 0  # When the state last changed, or the run was paused.
    paused: bool = False
    closed: bool = False
    merged: bool = False
    stop: Handoff | None = None
    deaf: bool = False  # Even reading feedback has failed, so only a command or a push wakes it.
    stage: Stage = Stage.COMPREHEND
    awaiting: str = ""
    not_before: float = 0
    limited_until: float = 0  # GitHub gets no calls before this, not even a look.
    refused_at: float = 0  # Since when GitHub has refused to let it look or show.
    outages: int = 0
    crashes: int = 0

    requester: str = ""
    asked_at: float = 0
    ordered_at: float = 0  # The time of the newest command to stop or go.
    force: bool = False
    handled: frozenset[str] = frozenset()  # The ids of the commands and comments taken in so far.
    arming: BudgetWindow = field(default_factory=BudgetWindow)
    round: int = 0  # Finished rounds of stage 3.
    generation: int = (
        0  # Part of each worker's id: while it stands still, a retry resumes the same worker.
    )
    steps: int = 0
    ends: int = 0
    dollar_cap: float | None = None
    allowed: frozenset[str] = frozenset()
    skills: tuple[str, ...] = ()

    comprehended: bool = False
    spec: Spec | None = None
    profile: Profile = field(default_factory=Profile)
    one_off_workflows: frozenset[str] = frozenset()  # Those that no push can start.
    one_off_checks: frozenset[str] = (
        frozenset()
    )  # Their checks that were not red, which later commits need not have.
    gate: SpecReview | None = None
    head: Head = field(default_factory=Head)
    base_branch: str = ""
    origin: str = ""  # The commit that Frankie's latest unbroken series of pushes starts from.
    tasks: tuple[Task, ...] = ()
    notes: tuple[str, ...] = ()
    plan: tuple[str, ...] = ()
    candidate: Candidate | None = None
    verification: Verification | None = None
    findings: tuple[Finding, ...] = ()  # Those refused since the last push.
    ledger: tuple[Feedback, ...] = ()
    outbox: tuple[Post, ...] = ()
    followers: tuple[Follower, ...] = ()
    mark: str = ""

    @property
    def working(self) -> bool:
        return self.state is State.BUILDING and not self.paused and not self.closed

    @property
    def permits(self) -> Permits:
        return Permits(
            self.allowed, self.head.idle_tests.union(self.gate.tests_to_change if self.gate else ())
        )

    def feedback(self, fate: FeedbackStatus | None) -> tuple[Feedback, ...]:
        return tuple(item for item in self.ledger if item.fate is fate)

    def cap(self, limits: Limits) -> float:
        return (
            limits.dollars
            if self.dollar_cap is None
            else min(self.dollar_cap, limits.dollars_ceiling)
        )
