"""The Test Anything Protocol ties lines to tests, so a passing test's words need not alarm."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

_POINT = re.compile(r"\s*(?:not )?ok \d+\b")
_FAILED = re.compile(r"\s*not ok \d+\b(?!.*# (?i:todo|skip))")
_BOOKKEEPING = re.compile(
    r"\s*(?:# Subtest: |(?:\.\.\.|1\.\.\d+)$"
    r"|(?:async )?[\w.<> ]+ \((?:node:|index \d|<anonymous>))"
)
_OF_ITS_SUBTESTS = "failureType: 'subtestsFailed'"


def irrelevant_lines(lines: Sequence[str]) -> Iterator[int]:
    """The indexes of the lines that say nothing of a failure's cause."""
    results = [index for index, line in enumerate(lines) if _POINT.match(line)]
    failed = {index for index in results if _FAILED.match(lines[index])}
    if not failed:
        return
    for result, following in pairwise([*results, len(lines)]):
        details = _details(lines, result, following)
        only_sums_up = any(_OF_ITS_SUBTESTS in lines[index] for index in details)
        if result not in failed or only_sums_up:
            yield result
            yield from details
        # Some runners print a test's output before its result, and others after it.
        is_between_passes = following < len(lines) and failed.isdisjoint((result, following))
        for index in range(result, following):
            is_output = lines[index].lstrip().startswith("# ")
            if _BOOKKEEPING.match(lines[index]) or (is_between_passes and is_output):
                yield index


def _details(lines: Sequence[str], result: int, following: int) -> range:
    """The indexes of the YAML block under a result."""
    marks = [line.strip() for line in lines[result + 1 : following]]
    if marks[:1] != ["---"] or "..." not in marks:
        return range(0)
    return range(result + 1, result + 2 + marks.index("..."))
