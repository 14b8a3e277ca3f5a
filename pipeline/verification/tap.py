"""Parse the Test Anything Protocol into a tree of results."""

import re
from dataclasses import dataclass

DETAIL_LIMIT = 2000

_LINE = re.compile(
    r"(?m)^(?P<indent> *)(?:(?P<begins># Subtest: )|(?P<failed>not )?ok \d+ (?:- )?)"
    r"(?P<name>.*?)(?:(?P<skipped> # (?:SKIP|TODO).*)| # time=\S+)?$"
)


@dataclass(frozen=True)
class TapResult:
    """One `ok` or `not ok` line."""

    name: str
    has_failed: bool
    is_skipped: bool
    detail: str  # What follows the line, if it has failed.
    is_subtest: bool  # It sums up `inside`. Any other line may be a single assertion.
    inside: tuple["TapResult", ...]


def parse(text: str) -> list[TapResult]:
    """The outermost results. A subtest's own line comes after the deeper lines that it sums up."""
    pending: list[tuple[int, TapResult]] = []
    begun = set()
    for line in _LINE.finditer(text):
        depth = len(line["indent"])
        if line["begins"]:
            begun.add(depth)
            continue
        inside = []
        while pending and pending[-1][0] > depth:
            inside.append(pending.pop()[1])
        is_skipped = bool(line["skipped"])
        has_failed = bool(line["failed"]) and not is_skipped
        detail = _detail(text, line.end()) if has_failed else ""
        is_subtest = depth in begun or bool(inside)
        begun.discard(depth)
        result = TapResult(
            line["name"], has_failed, is_skipped, detail, is_subtest, tuple(reversed(inside))
        )
        pending.append((depth, result))
    return [result for _, result in pending]


def _detail(text: str, start: int) -> str:
    following = text[start : start + DETAIL_LIMIT]
    return _LINE.split(following, maxsplit=1)[0]
