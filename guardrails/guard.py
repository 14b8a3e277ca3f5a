"""The one way to an `Approved` value, which a push demands."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from guardrails.integrity import inspect
from guardrails.integrity.rules import SPEC_MAY_ASK
from guardrails.verdict import FileChange, Finding, Permits

_SEAL = object()


@dataclass(frozen=True)
class Approved:
    tree: str
    seal: object

    def __post_init__(self) -> None:
        if self.seal is not _SEAL:
            raise TypeError("Only the guard approves a tree.")


def judge(
    tree: str,
    diffs: Iterable[Sequence[FileChange]],
    permits: Permits,
    base: Mapping[str, bytes] | None = None,
) -> Approved | tuple[Finding, ...]:
    """Judge each of `diffs`, all of which end at `tree`. `base` holds the files from before the first of them."""
    found = (finding for diff in diffs for finding in inspect(diff, base).findings)
    findings = {finding.id: finding for finding in found if not _is_permitted(finding, permits)}
    return tuple(findings.values()) or Approved(tree, _SEAL)


def _is_permitted(finding: Finding, permits: Permits) -> bool:
    asked_for = finding.rule in SPEC_MAY_ASK and any(
        _names(test, finding) for test in permits.tests
    )
    return asked_for or finding.id in permits.allowed


def _names(test: str, finding: Finding) -> bool:
    """`test` is a file, a group or one test. The groups around a test may be left out, or joined to it by spaces."""
    path, _, title = test.partition("::")
    wanted = (
        title if f"::{title}::" in f"::{finding.subject}::" else title.partition("[")[0]
    ).replace(" > ", "::")
    within = (
        not title
        or f"::{wanted}::" in f"::{finding.subject}::"
        or wanted == finding.subject.replace("::", " ")
    )
    return path == finding.path and within
