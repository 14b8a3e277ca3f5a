"""The Test Anything Protocol says which lines belong to which test, so a passing test's words need not alarm."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

_POINT = re.compile(r"\s*(?:not )?ok \d+\b")
_FAILED = re.compile(r"\s*not ok \d+\b(?!.*# (?i:todo|skip))")
_BOOKKEEPING = re.compile(
    r"\s*(?:# Subtest: |(?:\.\.\.|1\.\.\d+)$|(?:async )?[\w.<> ]+ \((?:node:|index \d|<anonymous>))"
)
_OF_ITS_SUBTESTS = "failureType: 'subtestsFailed'"


def asides(lines: Sequence[str]) -> Iterator[int]:
    """Where the lines are that say nothing of a failure's cause."""
    points = [at for at, line in enumerate(lines) if _POINT.match(line)]
    failed = {at for at in points if _FAILED.match(lines[at])}
    for at, following in pairwise([*points, len(lines)] if failed else []):
        details = _details(lines, at, following)
        if at not in failed or any(_OF_ITS_SUBTESTS in lines[n] for n in details):
            yield from (at, *details)
        yield from (n for n in range(at, following) if _BOOKKEEPING.match(lines[n]))
        # Some runners print a test's output before its result, and others after it.
        if following < len(lines) and not {at, following} & failed:
            yield from (n for n in range(at, following) if lines[n].lstrip().startswith("# "))


def _details(lines: Sequence[str], point: int, following: int) -> range:
    """The YAML block under a result."""
    marks = [line.strip() for line in lines[point + 1 : following]]
    return (
        range(point + 1, point + 2 + marks.index("..."))
        if marks[:1] == ["---"] and "..." in marks
        else range(0)
    )
