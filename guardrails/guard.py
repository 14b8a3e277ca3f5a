"""The one way to an `Approved` value, which a push demands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from guardrails.integrity import inspect
from guardrails.verdict import FileChange, Finding, Permits

_SEAL = object()


@dataclass(frozen=True)
class Approved:
    tree: str
    seal: object

    def __post_init__(self) -> None:
        if self.seal is not _SEAL:
            raise TypeError("Only the guard approves a tree.")


def judge(tree: str, diffs: Iterable[Sequence[FileChange]], permits: Permits) -> Approved | tuple[Finding, ...]:
    """Judge each of `diffs`, all of which end at `tree`."""
    findings = {found.id: found for diff in diffs for found in inspect(diff).findings if not _permitted(found, permits)}
    return tuple(findings.values()) or Approved(tree, _SEAL)


def _permitted(finding: Finding, permits: Permits) -> bool:
    named = {finding.path, f"{finding.path}::{finding.subject}"} & permits.tests
    return finding.id in permits.allowed or (bool(named) and finding.rule in _SPEC_MAY_ASK)


_SPEC_MAY_ASK = {"test-deleted", "assertion-removed"}
