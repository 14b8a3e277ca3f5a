"""The record that joins a run's parts. Only `absorb` and `record` make a changed one."""

from dataclasses import dataclass, field

from guardrails.budgets import BudgetWindow, Limits
from guardrails.verdict import Permits
from pipeline.facts import Lesson, Verification
from pipeline.profile.model import Profile
from pipeline.run.backoff import Backoff
from pipeline.run.examination import Examination
from pipeline.run.feedback import FeedbackLog
from pipeline.run.head import Head, OneOffChecks
from pipeline.run.issue import OpenedPullRequest
from pipeline.run.lifecycle import Lifecycle, State
from pipeline.run.orders import Orders
from pipeline.run.outbox import Outbox
from pipeline.run.reviews import ReviewLog
from pipeline.run.side_requests import SideRequest
from pipeline.run.spec import SpecState
from pipeline.run.work import WorkState


@dataclass(frozen=True)
class Run:
    lifecycle: Lifecycle = field(default_factory=Lifecycle)
    backoff: Backoff = field(default_factory=Backoff)
    orders: Orders = field(default_factory=Orders)
    budget: BudgetWindow = field(default_factory=BudgetWindow)
    spec: SpecState = field(default_factory=SpecState)
    profile: Profile = field(default_factory=Profile)
    one_offs: OneOffChecks = field(default_factory=OneOffChecks)
    head: Head = field(default_factory=Head)
    work: WorkState = field(default_factory=WorkState)
    verification: Verification | None = None  # The latest local run of the checks.
    examination: Examination = field(default_factory=Examination)
    reviews: ReviewLog = field(default_factory=ReviewLog)
    feedback: FeedbackLog = field(default_factory=FeedbackLog)
    outbox: Outbox = field(default_factory=Outbox)
    side_requests: tuple[SideRequest, ...] = ()  # Those not served yet, oldest first.
    lessons: tuple[Lesson, ...] = ()  # Those that its builders and reviewers are given.
    opened: OpenedPullRequest | None = None  # On an issue, once its spec has passed.
    base_branch: str = ""
    fingerprint: str = ""  # Of the pull request as last seen. The sweep wakes a run if it differs.

    @property
    def state(self) -> State:
        return self.lifecycle.state

    @property
    def working(self) -> bool:
        return self.lifecycle.working

    @property
    def has_work_to_do(self) -> bool:
        """Whether a task or a reviewer's request is waiting for the builder."""
        return bool(self.work.tasks or self.feedback.to_fix)

    @property
    def permits(self) -> Permits:
        """What the guard may let through: findings that a person allowed, and tests to change."""
        return Permits(self.orders.allowed, self.spec.tests_to_change, self.head.idle_tests)

    def cap(self, limits: Limits) -> float:
        """The most dollars that this pull request may spend."""
        if self.orders.dollar_cap is None:
            return limits.dollars
        return min(self.orders.dollar_cap, limits.dollars_ceiling)
