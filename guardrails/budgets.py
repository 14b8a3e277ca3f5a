"""How much a run may spend before it must stop for a person."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self


@dataclass(frozen=True)
class Limits:
    fix_pushes: int = 5
    local_retries: int = 3
    bot_rounds: int = 5
    reruns: int = 2
    hours: float = 12
    ci_silence_hours: float = 2
    steps: int = 500
    worker_minutes: float = 60
    stuck_repeats: int = 5
    repo_megabytes: int = 5000
    dollars: float = 25
    dollars_ceiling: float = 100
    daily_dollars: float = 200
    examiner_share: float = 0.3  # Of a pull request's dollars. With 0 there is no examiner.
    ci_quiet_seconds: float = 60
    ci_start_seconds: float = 600
    feedback_quiet_seconds: float = 15
    person_quiet_seconds: float = 600
    bot_review_seconds: float = 900


class Budget(StrEnum):
    FIX_PUSHES = "fix pushes"
    LOCAL_RETRIES = "local retries"
    BOT_ROUNDS = "rounds with bots"
    HOURS = "hours"
    STEPS = "steps"
    DOLLARS = "dollars"
    OSCILLATION = "oscillation"


@dataclass(frozen=True)
class BudgetWindow:
    """What has been used since a person last set Frankie going."""

    number: int = 0
    began: float = 0  # Moved forward over dormant spells: only work and waiting for CI count.
    pushes: int = 0
    local_retries: int = 0
    bot_rounds: int = 0
    trees: tuple[str, ...] = ()  # Those that Frankie's pushes have replaced.
    failures: tuple[frozenset[str], ...] = ()  # Each red head's fingerprints, oldest first.

    def deadline(self, limits: Limits) -> float:
        return self.began + limits.hours * 3600

    def renewed(self, now: float) -> "BudgetWindow":
        return BudgetWindow(self.number + 1, began=now)

    def skipping(self, seconds: float) -> Self:
        return replace(self, began=self.began + seconds)

    def after_push(self, replaced_tree: str) -> Self:
        trees = (*self.trees, replaced_tree)
        return replace(self, pushes=self.pushes + 1, local_retries=0, trees=trees)

    def after_local_retry(self) -> Self:
        return replace(self, local_retries=self.local_retries + 1)

    def after_bot_round(self) -> Self:
        return replace(self, bot_rounds=self.bot_rounds + 1)

    def after_failures(self, fingerprints: frozenset[str]) -> Self:
        return replace(self, failures=(*self.failures, fingerprints))


def spent_overall(window: BudgetWindow, steps: int, limits: Limits, now: float) -> Budget | None:
    """The budget, if any, that forbids all further work."""
    if steps >= limits.steps:
        return Budget.STEPS
    return Budget.HOURS if now >= window.deadline(limits) else None


def spent_on_fixing(window: BudgetWindow, limits: Limits) -> Budget | None:
    """The budget, if any, that forbids another change."""
    if window.pushes > limits.fix_pushes:  # The first push delivers the request, and is no fix.
        return Budget.FIX_PUSHES
    if window.local_retries > limits.local_retries:
        return Budget.LOCAL_RETRIES
    return Budget.OSCILLATION if _failure_came_back(window.failures) else None


def _failure_came_back(failures: tuple[frozenset[str], ...]) -> bool:
    """Whether the latest head has a failure that an earlier fix had made go away."""
    if len(failures) < 3:
        return False
    *earlier, previous, latest = failures
    returned = latest - previous
    return any(returned & seen for seen in earlier)
