"""Tell whether two excerpts show the same failure."""

import hashlib
import re
from itertools import pairwise

from pipeline.ci_log.rank import end_of_failure
from pipeline.ci_log.signs import Sign, sign_of

_VOLATILE = re.compile(
    r"""
    \[[\d,]+\ (?:lines?|characters)\ cut\] | \#\#\[\w+\]  # Our notes, and the runner's marks.
    | ^\W*(?:not\ ok\ \d+|\d+\)) | \[gw\d+\] | \[\s*\d+%\]  # A test's place in the run.
    | (?<![\w.~@+-])(?:[A-Z]:)?(?:[/\\][\w.~@+-]+)+[/\\]  # Folders differ between runners.
    | (?<![\w.~@+-])(?:[\w.~@+-]+[/\\])+(?=[\w.-]+\.[a-z])
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} | \b0x[0-9a-fA-F]+  # Ids and addresses.
    | \b(?=[a-f]*\d)[0-9a-f]{7,}\b | \btmp\w{6,}
    | \b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\ +\d+ | \b[AP]M\b  # Dates and times.
    | \b\d+m\d+s | \d{4}-\d\d-\d\dT?
    | \d+(?:[.:,/]\d+)+ | \b\d{4,}\b  # Versions, and large numbers.
    | (?<=[\w\]]:)\d+ | (?<=[Ll]ine\ )\d+ | (?<=goroutine\ )\d+
    | (?<![A-Za-z_])\d*\ ?(?<=[\d ])(?:[mµn]?s|m|min|secs?|seconds?|[kKMG]i?B)\b  # Amounts.
    | (?<=[a-z]-)\d+\b | \bpy\d+\b  # A job of a matrix.
    | [_=-]{3,}
    """,
    re.VERBOSE,
)
_TALLY = re.compile(
    r"(?i)\d+ (?:tests?|passed|failed|failing|examples?)\b|\b(?:tests|tests run|failures)[:=] ?\d"
)
_LAST_WORDS = 3
_LINE_LIMIT = 300


def fingerprint(excerpt: str) -> str:
    """A digest that is the same for one failure across runs and matrix jobs.

    Times, ids, versions and line numbers make no difference to it.
    """
    stable = sorted(set(map(_stable, _failure_lines(excerpt.splitlines()))))
    return hashlib.sha256("\n".join(stable).encode(errors="replace")).hexdigest()[:12]


def failed_tests(excerpt: str) -> set[str]:
    """The lines that name a failed test, without what differs between runs."""
    names = set()
    for line in excerpt.splitlines():
        if sign_of(line) is Sign.FAILED_TEST and not _TALLY.search(line):
            names.add(_stable(line[:_LINE_LIMIT]))
    return names


def _stable(line: str) -> str:
    return " ".join(_VOLATILE.sub("", line).split())


def _failure_lines(lines: list[str]) -> list[str]:
    """The failed step's failed tests and errors, or else its complaints, or else its last words."""
    step = []
    for line in _failed_step(lines):
        if line.strip() and not _TALLY.search(line):
            step.append(line[:_LINE_LIMIT])
    signed = []
    for line, following in pairwise([*step, ""]):
        whole = f"{line} {following}" if line.endswith(":") else line
        signed.append((_sign_within(line), whole))

    for wanted in ({Sign.FAILED_TEST, Sign.ERROR}, {Sign.TROUBLE}):
        found = [line for sign, line in signed if sign in wanted]
        if found:
            return found
    notable = [line for sign, line in signed if sign is not Sign.ROUTINE]
    return (notable or lines)[-_LAST_WORDS:]


def _failed_step(lines: list[str]) -> list[str]:
    """From the start of the step in which the first error is, to the last error."""
    lines = lines[: end_of_failure(lines) + 1]
    start = 0
    for index, line in enumerate(lines):
        if line.startswith("##[error]"):
            break
        if line.startswith("##[group]Run "):
            start = index
    return lines[start:]


def _sign_within(line: str) -> Sign:
    """The line's sign. The runner marks both an exit status and a tool's annotation as errors."""
    if not line.startswith("##[error]"):
        return sign_of(line)
    return Sign.EXIT if sign_of(line.removeprefix("##[error]")) is Sign.EXIT else Sign.ERROR
