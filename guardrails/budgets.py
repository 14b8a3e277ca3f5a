"""How much a run may spend before it must hand over to a person."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class Limits:
    fix_pushes: int = 5
    local_retries: int = 3
    bot_rounds: int = 5
    reruns: int = 2
    hours: float = 12
    ci_silence_hours: float = 2
    steps: int = 500
    repo_megabytes: int = 5000
    dollars: float = 25
    dollars_ceiling: float = 100
    daily_dollars: float = 200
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
    began: float = (
        0  # Moved forward over dormant spells, so that only working and waiting for CI count.
    )
    pushes: int = 0
    local_retries: int = 0
    bot_rounds: int = 0
    trees: tuple[str, ...] = ()
    failures: tuple[
        frozenset[str], ...
    ] = ()  # The fingerprints of each red head's failures, oldest first.

    def deadline(self, limits: Limits) -> float:
        return self.began + limits.hours * 3600


def spent_overall(arming: BudgetWindow, steps: int, limits: Limits, now: float) -> Budget | None:
    if steps >= limits.steps:
        return Budget.STEPS
    return Budget.HOURS if now >= arming.deadline(limits) else None


def spent_on_fixing(arming: BudgetWindow, limits: Limits) -> Budget | None:
    if (
        arming.pushes > limits.fix_pushes
    ):  # An arming's first push delivers the request; the later ones are fixes.
        return Budget.FIX_PUSHES
    if arming.local_retries > limits.local_retries:
        return Budget.LOCAL_RETRIES
    return Budget.OSCILLATION if _failure_came_back(arming.failures) else None


def _failure_came_back(failures: tuple[frozenset[str], ...]) -> bool:
    if len(failures) < 3:
        return False
    *earlier, previous, latest = failures
    return any((latest - previous) & seen for seen in earlier)
