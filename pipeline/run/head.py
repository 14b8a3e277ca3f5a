"""The facts that hold for the pull request's head commit. A new commit starts without them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from pipeline.facts import Diagnosis, Receipt

SHORTEST_BASE_WAIT = 60


@dataclass(frozen=True)
class BaseWait:
    """A wait for the base's CI. No webhook tells a run of that, so it asks less and less often."""

    commit: str  # It stays the same, as a busy base would never be done.
    since: float
    until: float


@dataclass(frozen=True)
class Head:
    commit: str = ""
    tree: str = ""
    since: float = 0
    previous: str = ""
    foreign: bool = False  # Someone else pushed it during the run.
    hands_off: bool = False  # Nobody has asked Frankie to change it.
    expected: frozenset[str] = frozenset()  # The names of the CI checks on the commit before.
    seen: frozenset[str] = frozenset()  # The names of those that have started on this one.
    news: str = ""  # A digest of its CI checks, and when that last changed.
    news_at: float = 0
    diagnoses: tuple[Diagnosis, ...] = ()
    base_wait: BaseWait | None = None
    # The workflows whose path filters kept its push from starting them. None until that is asked.
    filtered_out: frozenset[str] | None = None
    receipt: Receipt | None = None
    described: bool = False  # The description says what the receipt does.
    unmet: tuple[str, ...] = ()  # The criteria that a review of it has found unmet.
    # Frankie's own tests that prove nothing, which it may rewrite to meet those criteria.
    idle_tests: frozenset[str] = frozenset()

    @property
    def diagnosed(self) -> set[str]:
        """The ids of the red checks whose cause is known."""
        return {diagnosis.check for diagnosis in self.diagnoses}

    @property
    def rerunning(self) -> set[str]:
        """The ids of the red checks that Frankie has asked CI to run again."""
        return {diagnosis.check for diagnosis in self.diagnoses if diagnosis.rerun}

    def followed_by(self, commit: str, tree: str, now: float) -> "Head":
        expected = self.seen or self.expected
        return Head(commit, tree, since=now, previous=self.commit, expected=expected, news_at=now)

    def without_receipt(self) -> Self:
        return replace(self, receipt=None, described=False)

    def with_ci_unjudged(self) -> Self:
        """Forget which checks to expect, and why any were red."""
        return replace(self, diagnoses=(), expected=frozenset(), base_wait=None)

    def with_diagnoses(self, diagnoses: Iterable[Diagnosis]) -> Self:
        return replace(self, diagnoses=(*self.diagnoses, *diagnoses))

    def waiting_for_base(self, commit: str, now: float) -> Self:
        since = self.base_wait.since if self.base_wait else now
        until = now + max(SHORTEST_BASE_WAIT, (now - since) / 4)
        return replace(self, base_wait=BaseWait(commit, since, until))

    def with_reruns(self, checks: frozenset[str], now: float) -> Self:
        diagnoses = tuple(
            replace(diagnosis, rerun=True) if diagnosis.check in checks else diagnosis
            for diagnosis in self.diagnoses
        )
        return replace(self, diagnoses=diagnoses, news_at=now)


@dataclass(frozen=True)
class OneOffChecks:
    """CI that need not run for each push, such as a workflow for newly opened pull requests."""

    workflows: frozenset[str] = frozenset()  # Those that no push can start.
    checks: frozenset[str] = frozenset()  # Theirs that were not red: later commits need none.
    # Each job that passed when it last ran, with its workflow, whose path filter may skip a push.
    passed: frozenset[tuple[str, str]] = frozenset()
