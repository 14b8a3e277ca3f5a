"""Tell from the first part of a suite that the whole cannot fit its time limit."""

from typing import NamedTuple

LEAST_SHARE = 0.1  # Of the limit. A shorter stretch says too little.
LEAST_TESTS = 10  # Until half of the limit has gone.


class _Progress(NamedTuple):
    at: float
    done: int


class Pace:
    """Follows one runner, from when it has said how many tests it will run."""

    def __init__(self, limit: float, began: float) -> None:
        self._limit = limit
        self._start = _Progress(began, 0)  # Quick tests can be over before the first look.
        self._seen: list[_Progress] = []

    def is_too_slow(self, now: float, done: int, planned: int, quiet_seconds: float) -> bool:
        """Tests differ in length, so the earlier the verdict, the wider the margin that it needs.

        The suite must be on course for six times the limit after a tenth of it, and for twice the
        limit after half.
        """
        self._seen.append(_Progress(now, done))
        elapsed = now - self._seen[0].at
        share = elapsed / self._limit
        if share < LEAST_SHARE or (done < LEAST_TESTS and share < 0.5):
            return False
        if quiet_seconds > elapsed / 2:  # One test hangs, which is another fault.
            return False
        # The fastest stretch up to now counts, as a slow start may be one fixture's.
        earlier = [self._start, *self._seen[:-1]]
        per_second = max((done - then.done) / (now - then.at) for then in earlier)
        allowed = self._limit * (1 + 0.5 / share)
        return planned - done > per_second * (allowed - elapsed)
