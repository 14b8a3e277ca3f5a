"""What `decide` can ask for, and the facts that come back."""

from dataclasses import dataclass
from typing import ClassVar

from guardrails.verdict import Finding
from pipeline.examination.facts import Dispute, Exam, ExamResult, Purpose, Ruling
from pipeline.facts import (
    Candidate,
    Diagnosis,
    Feedback,
    Lesson,
    Problem,
    Receipt,
    Spec,
    SpecReview,
    Task,
    Verification,
)
from pipeline.profile.model import Profile
from pipeline.run import Follower, Handoff, Post, Stage, State
from pipeline.run.side_requests import SideRequest
from pipeline.snapshot import CiCheck, Request


class Work:
    """An action that reaches the world."""

    stage: ClassVar[Stage] = Stage.WATCH
    # Long work is shown before it starts, and can be interrupted. Short work always finishes.
    is_long: ClassVar[bool] = True


class Bookkeeping:
    """An outcome that is no progress, and so does not end a series of outages or crashes."""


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
class WriteExam(Work):
    purpose: Purpose
    tree: str  # Of the change. The examiner gets at most its test commands and new signatures.
    stage = Stage.VERIFY


@dataclass(frozen=True)
class RunExam(Work):
    exam: Exam
    tree: str
    stage = Stage.VERIFY


@dataclass(frozen=True)
class RuleOnDisputes(Work):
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
class ReadPathFilters(Work):
    """Find out which workflows the last push did not start."""

    is_long = False


@dataclass(frozen=True)
class OpenPullRequest(Work):
    stage = Stage.SPEC_REVIEW
    is_long = False


@dataclass(frozen=True)
class Forward(Work):
    """Pass an issue's commands on to its pull request."""

    number: int
    requests: tuple[Request, ...]
    is_long = False


@dataclass(frozen=True)
class Describe(Work):
    stage = Stage.SELF_VERIFY
    is_long = False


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
class Reply:
    posts: tuple[Post, ...]


@dataclass(frozen=True)
class MergeBase(Work):
    is_long = False


@dataclass(frozen=True)
class SelfVerify(Work):
    stage = Stage.SELF_VERIFY


@dataclass(frozen=True)
class Serve(Work):
    """It is no part of the build: it uses none of its steps, and its failure ends nothing."""

    request: SideRequest


@dataclass(frozen=True)
class Sleep(Bookkeeping):
    until: float | None = None
    awaiting: str = ""


@dataclass(frozen=True)
class End:
    state: State
    handoff: Handoff | None = None


Action = Work | Reply | Sleep | End


@dataclass(frozen=True)
class Began(Bookkeeping):
    stage: Stage


@dataclass(frozen=True)
class Fetching(Bookkeeping):
    """A fetch is taking long enough to be worth a word, or has just ended."""

    is_done: bool = False


@dataclass(frozen=True)
class Planned(Bookkeeping):
    plan: tuple[str, ...]


@dataclass(frozen=True)
class Comprehended:
    spec: Spec
    profile: Profile
    answers: frozenset[str]  # The comments that `spec.answers` holds.
    one_off_workflows: frozenset[str] = frozenset()


@dataclass(frozen=True)
class SpecReviewed:
    review: SpecReview
    lessons: tuple[Lesson, ...] = ()


@dataclass(frozen=True)
class Implemented:
    candidate: Candidate | None  # None when the tree is the head's.
    summary: str
    tasks: frozenset[str]
    feedback: tuple[Feedback, ...]
    hand_off: str = ""  # Why the worker gave up. Its unfinished change is kept.
    disputes: tuple[Dispute, ...] = ()


@dataclass(frozen=True)
class GuardRefused:
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Verified:
    verification: Verification


@dataclass(frozen=True)
class ExamWritten:
    exam: Exam
    purpose: Purpose
    dollars: float


@dataclass(frozen=True)
class NamesChanged:
    """A signature that the examiner wrote its tests for is gone from the change."""

    exam: Exam


@dataclass(frozen=True)
class Examined:
    result: ExamResult


@dataclass(frozen=True)
class Ruled:
    rulings: tuple[Ruling, ...]


@dataclass(frozen=True)
class NewTestsSkipped:
    """Tests that Frankie has added are skipped, or expected to fail."""

    commit: str
    names: frozenset[str]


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
class BaseStillRunning:
    """A red check cannot be judged yet, as its job has not finished on the base."""

    commit: str
    base: str


@dataclass(frozen=True)
class PathFiltersRead:
    commit: str
    workflows: frozenset[str]  # Those that its push did not start.


@dataclass(frozen=True)
class PullRequestOpened:
    number: int


@dataclass(frozen=True)
class Forwarded:
    ids: frozenset[str]


@dataclass(frozen=True)
class Described:
    commit: str


@dataclass(frozen=True)
class Triaged:
    items: tuple[Feedback, ...]
    withdrawn: frozenset[str] = frozenset()  # The ids of earlier requests that these take back.


@dataclass(frozen=True)
class Suggested:
    candidate: Candidate | None
    applied: frozenset[str]  # The other suggestions no longer fit, and go to a worker.


@dataclass(frozen=True)
class Restarted:
    checks: frozenset[str]


@dataclass(frozen=True)
class Posted(Bookkeeping):
    ids: frozenset[str]


@dataclass(frozen=True)
class Reviewed:
    receipt: Receipt
    idle_tests: frozenset[str] = (
        frozenset()
    )  # Frankie's own, as `path::name`, that pass without the change.
    problems: tuple[Problem, ...] = ()  # All that this review and the earlier ones have found.


@dataclass(frozen=True)
class Delayed(Bookkeeping):
    reason: str
    seconds: float = 0  # The least wait; repeated delays wait longer.
    stops_clock: bool = False


@dataclass(frozen=True)
class Crashed(Bookkeeping):
    error: str


@dataclass(frozen=True)
class Served(Bookkeeping):
    id: str
    reply: Post | None


@dataclass(frozen=True)
class ServeFailed(Bookkeeping):
    id: str
    reason: str
    may_pass: bool  # It met an error, and not a limit or a refusal.


@dataclass(frozen=True)
class Queued(Bookkeeping):
    """There is work to do, and no free slot to do it in."""


@dataclass(frozen=True)
class Dequeued(Bookkeeping):
    """A step has taken the run, which had been due for this long."""

    seconds: float


@dataclass(frozen=True)
class Shown(Bookkeeping):
    """The pull request shows where the run stands, and these people in chat have been told."""

    told: tuple[Follower, ...]


@dataclass(frozen=True)
class GitHubUnavailable(Bookkeeping):
    reason: str
    retry_after: float


@dataclass(frozen=True)
class GitHubRefused(Bookkeeping):
    """GitHub does not let the run look at its pull request, or show anything there."""

    reason: str


@dataclass(frozen=True)
class Vanished(Bookkeeping):
    """The pull request or its repository is gone, or the App is no longer installed there."""


Outcome = (
    Sleep
    | End
    | Began
    | Fetching
    | Planned
    | Comprehended
    | SpecReviewed
    | Implemented
    | GuardRefused
    | Verified
    | ExamWritten
    | NamesChanged
    | Examined
    | Ruled
    | NewTestsSkipped
    | Pushed
    | CandidateUpdated
    | Diagnosed
    | PullRequestOpened
    | Forwarded
    | Described
    | BaseStillRunning
    | PathFiltersRead
    | Triaged
    | Suggested
    | Restarted
    | Posted
    | Reviewed
    | Delayed
    | Crashed
    | Served
    | ServeFailed
    | Queued
    | Dequeued
    | Shown
    | GitHubUnavailable
    | GitHubRefused
    | Vanished
)
