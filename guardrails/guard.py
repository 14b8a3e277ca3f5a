"""The one way to an `Approved` value, which a push demands."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from guardrails.integrity import inspect
from guardrails.integrity.rules import SPEC_MAY_ASK
from guardrails.test_ids import TestId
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
    if finding.id in permits.allowed:
        return True
    if finding.rule not in SPEC_MAY_ASK:
        return False
    test = TestId.of(finding.path, finding.subject)
    return any(TestId.parse(permit).covers(test) for permit in permits.tests)
