"""Exact chances for comparing two models that made trials of the same cases.

If the models are equal, which of a case's trials came from which model is pure chance. So the
chance of a result is the share of all ways to deal those trials out that look at least as bad.
Trials are never dealt between cases, so hard and easy cases do not blur the comparison.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from math import comb

# The chance of each total that the candidate could have been dealt.
Distribution = dict[int, float]


@dataclass(frozen=True)
class Faults:
    """How many faults of one kind each trial of one case had."""

    baseline: tuple[int, ...]
    candidate: tuple[int, ...]

    @property
    def rise(self) -> float:
        """In faults a trial."""
        return sum(self.candidate) / len(self.candidate) - sum(self.baseline) / len(self.baseline)

    @property
    def is_outright_loss(self) -> bool:
        """Whether every trial of the candidate is worse than every trial of the baseline."""
        return min(self.candidate) > max(self.baseline)

    @property
    def varies(self) -> bool:
        return len({*self.baseline, *self.candidate}) > 1

    def distribution(self) -> Distribution:
        pooled = tuple(sorted(self.baseline + self.candidate))
        return _deal(pooled, len(self.candidate))

    def chance(self) -> float:
        """The chance that an equal candidate has at least this many faults in this case."""
        return tail(self.distribution(), sum(self.candidate))


def tail(distribution: Distribution, least: int) -> float:
    """The chance of `least` or more, rounded so that equal chances compare as equal."""
    return round(sum(chance for total, chance in distribution.items() if total >= least), 12)


def chance_over_suite(cases: Iterable[Faults]) -> float:
    """The chance that an equal candidate has at least this many faults in all cases together."""
    totals: Distribution = {0: 1.0}
    seen = 0
    for faults in cases:
        totals = _add(totals, faults.distribution())
        seen += sum(faults.candidate)
    return tail(totals, seen)


def chances_anywhere(comparisons: Iterable[Faults]) -> dict[float, float]:
    """For each chance that a comparison can show, at most how often any shows one so small.

    A comparison whose trials all agree can show nothing, and so costs the others nothing.
    """
    added: dict[float, float] = defaultdict(float)
    for faults in comparisons:
        distribution = faults.distribution()
        for total, chance in distribution.items():
            added[tail(distribution, total)] += chance

    anywhere = {}
    so_far = 0.0
    for level in sorted(added):
        so_far += added[level]
        anywhere[level] = min(1.0, round(so_far, 12))
    return anywhere


@cache
def _deal(pooled: tuple[int, ...], size: int) -> Distribution:
    """The distribution of the sum of `size` values, drawn from `pooled` without replacement."""
    ways = Counter({(0, 0): 1})  # By how many are drawn, and their sum.
    for value, count in Counter(pooled).items():
        extended: Counter[tuple[int, int]] = Counter()
        for (drawn, total), so_far in ways.items():
            for more in range(min(count, size - drawn) + 1):
                extended[drawn + more, total + more * value] += so_far * comb(count, more)
        ways = extended

    deals = comb(len(pooled), size)
    return {total: count / deals for (drawn, total), count in ways.items() if drawn == size}


def _add(first: Distribution, second: Distribution) -> Distribution:
    sums: Distribution = defaultdict(float)
    for total, chance in first.items():
        for other, other_chance in second.items():
            sums[total + other] += chance * other_chance
    return sums
