"""A share of trials or runs, with how far to trust it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

Z = 1.96  # For 95% intervals.


@dataclass(frozen=True)
class Rate:
    count: int
    of: int
    rate: float | None  # None, like the bounds, when there was nothing to count.
    low: float | None
    high: float | None

    @property
    def interval(self) -> str:
        return f"{self.low:.0%} to {self.high:.0%}" if self.of else ""

    def __str__(self) -> str:
        return f"{self.rate:.0%} ({self.count}/{self.of})" if self.of else "n/a"


def rate(results: Iterable[bool], independent: float | None = None) -> Rate:
    """The share of true results, with Wilson's interval.

    If the results are related, `independent` says how many unrelated ones they are worth.
    """
    found = list(results)
    if not found:
        return Rate(0, 0, None, None, None)
    share = sum(found) / len(found)
    n = independent or len(found)

    centre = share + Z**2 / (2 * n)
    spread = Z * math.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    low = max(0.0, centre - spread) / scale
    high = (centre + spread) / scale
    return Rate(sum(found), len(found), round(share, 4), round(low, 4), round(high, 4))
