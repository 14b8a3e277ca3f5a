"""Tell whether two excerpts show the same failure."""

import hashlib
import re
from itertools import pairwise

from pipeline.ci_log.rank import end_of_failure
from pipeline.ci_log.signs import Sign, sign_of

_VOLATILE = re.compile(
    r"""
    \[[\d,]+\ (?:lines?|characters)\ cut\] | \#\#\[\w+\] | ^\W*(?:not\ ok\ \d+|\d+\)) | \[gw\d+\] | \[\s*\d+%\]
    | (?<![\w.~@+-])(?:[A-Z]:)?(?:[/\\][\w.~@+-]+)+[/\\]  # Folders differ between runners.
    | (?<![\w.~@+-])(?:[\w.~@+-]+[/\\])+(?=[\w.-]+\.[a-z])
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} | \b0x[0-9a-fA-F]+ | \b(?=[a-f]*\d)[0-9a-f]{7,}\b | \btmp\w{6,}
    | \b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\ +\d+ | \b[AP]M\b | \b\d+m\d+s
    | \d{4}-\d\d-\d\dT? | \d+(?:[.:,/]\d+)+ | \b\d{4,}\b | (?<=[\w\]]:)\d+ | (?<=[Ll]ine\ )\d+ | (?<=goroutine\ )\d+
    | (?<![A-Za-z_])\d*\ ?(?<=[\d ])(?:[mµn]?s|m|min|secs?|seconds?|[kKMG]i?B)\b | (?<=[a-z]-)\d+\b | \bpy\d+\b
    | [_=-]{3,}
    """,
    re.VERBOSE,
)
_TALLY = re.compile(
    r"(?i)\d+ (?:tests?|passed|failed|failing|examples?)\b|\b(?:tests|tests run|failures)[:=] ?\d"
)
_LAST_WORDS = 3


def fingerprint(excerpt: str) -> str:
    """The same for one failure across runs and matrix jobs, whatever their times, ids, versions and line numbers."""
    stable = sorted(
        {" ".join(_VOLATILE.sub("", line).split()) for line in _telling(excerpt.splitlines())}
    )
    return hashlib.sha256("\n".join(stable).encode(errors="replace")).hexdigest()[:12]


def failed_tests(excerpt: str) -> set[str]:
    """The lines that name a failed test, without what differs between runs."""
    named = (
        line
        for line in excerpt.splitlines()
        if sign_of(line) is Sign.FAILED_TEST and not _TALLY.search(line)
    )
    return {" ".join(_VOLATILE.sub("", line[:300]).split()) for line in named}


def _telling(lines: list[str]) -> list[str]:
    """The failed step's failed tests and errors. Without any, its complaints, or else its last words."""
    step = [line[:300] for line in _failed_step(lines) if line.strip() and not _TALLY.search(line)]
    signed = [
        (_sign_within(line), _completed(line, following))
        for line, following in pairwise([*step, ""])
    ]
    for wanted in ({Sign.FAILED_TEST, Sign.ERROR}, {Sign.TROUBLE}):
        if found := [line for sign, line in signed if sign in wanted]:
            return found
    return [line for sign, line in signed if sign is not Sign.ROUTINE][-_LAST_WORDS:] or lines[
        -_LAST_WORDS:
    ]


def _completed(line: str, following: str) -> str:
    return f"{line} {following}" if line.endswith(":") else line


def _failed_step(lines: list[str]) -> list[str]:
    lines = lines[: end_of_failure(lines) + 1]
    first_error = next(
        (at for at, line in enumerate(lines) if line.startswith("##[error]")), len(lines)
    )
    starts = [at for at, line in enumerate(lines[:first_error]) if line.startswith("##[group]Run ")]
    return lines[max(starts, default=0) :]


def _sign_within(line: str) -> Sign:
    """The runner marks both a step's exit status and a tool's own annotation as errors."""
    if not line.startswith("##[error]"):
        return sign_of(line)
    return Sign.EXIT if sign_of(line.removeprefix("##[error]")) is Sign.EXIT else Sign.ERROR
