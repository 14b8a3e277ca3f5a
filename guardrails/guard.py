"""The guard as a run uses it, and the one way to the `Approved` value that a push demands.

`screen` applies what structure proves, and leaves the other edits of existing tests open. `judge`
approves a tree only when each of those has a ruling that accepts it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from guardrails.integrity import inspect, paths
from guardrails.integrity.rules import SPEC_MAY_ASK, Rule
from guardrails.test_ids import TestId
from guardrails.verdict import FileChange, Finding, Permits, UnprovenEdit, Verdict

_SEAL = object()


@dataclass(frozen=True)
class Approved:
    tree: str
    seal: object

    def __post_init__(self) -> None:
        if self.seal is not _SEAL:
            raise TypeError("Only the guard approves a tree.")


@dataclass(frozen=True)
class EditRuling:
    accepted: bool
    reason: str


_NO_RULING = EditRuling(accepted=False, reason="Nobody has ruled on it.")


def screen(
    diffs: Sequence[Sequence[FileChange]],
    permits: Permits,
    base: Mapping[str, bytes] | None = None,
    *,
    is_merge: bool = False,
) -> Verdict:
    """The findings that stand, and the edits that need a ruling, in diffs that end at one tree.

    `base` holds the files from before the first diff. For a merge, there is a diff from each side.
    """
    # Then the code gives the answers that it gave, and a test that expects others is being bent.
    only_tests_changed = not is_merge and all(map(_changes_only_tests, diffs))
    findings: dict[str, Finding] = {}
    unproven: dict[UnprovenEdit, None] = {}
    for diff in diffs:
        verdict = inspect(diff, base)
        left_to_a_ruling = {
            finding_for(edit).id
            for edit in verdict.unproven
            if _is_about(finding_for(edit), permits.tests)
            or not (only_tests_changed and edit.expects_otherwise)
        }
        edits = list(verdict.unproven)
        for finding in verdict.findings:
            if finding.id in left_to_a_ruling or _is_permitted(finding, permits):
                continue
            # That the spec names a test does not make every loss from it right.
            if _is_about(finding, permits.tests):
                edits.append(_whole_file(finding.path, diff))
            else:
                findings[finding.id] = finding
        for edit in edits:
            is_inherited = is_merge and _has_only_lines_of_either_side(edit, diffs)
            if not is_inherited and not _is_permitted(finding_for(edit), permits):
                unproven[edit] = None
    return Verdict(findings=tuple(findings.values()), unproven=tuple(unproven))


def judge(
    tree: str, screened: Verdict, rulings: Mapping[UnprovenEdit, EditRuling]
) -> Approved | tuple[Finding, ...]:
    if screened.findings:
        return screened.findings
    findings = {}
    for edit in screened.unproven:
        ruling = rulings.get(edit, _NO_RULING)
        if not ruling.accepted:
            finding = finding_for(edit, ruling.reason)
            findings[finding.id] = finding
    return tuple(findings.values()) or Approved(tree, _SEAL)


def finding_for(edit: UnprovenEdit, objection: str = "") -> Finding:
    """The finding that an edit becomes if it is not accepted. Its id is the same either way."""
    reason = f"The edit of `{edit.name or edit.path}` was not accepted. {objection}"
    return Rule.EXPECTATION_REWRITTEN.at(edit.path, edit.line, edit.name, reason)


def _changes_only_tests(diff: Sequence[FileChange]) -> bool:
    return all(paths.belongs_to_tests(one.path) or paths.is_prose(one.path) for one in diff)


def _has_only_lines_of_either_side(
    edit: UnprovenEdit, diffs: Sequence[Sequence[FileChange]]
) -> bool:
    """Whether a resolved test holds nothing but what the two branches wrote."""
    written: set[str] = set()
    for diff in diffs:
        sides = [change.before or b"" for change in diff if change.path == edit.path]
        if not sides:
            return True  # The file is that side's, untouched.
        written.update(map(str.strip, sides[0].decode(errors="replace").splitlines()))
    return bool(edit.after) and written.issuperset(map(str.strip, edit.after.splitlines()))


def _whole_file(path: str, diff: Sequence[FileChange]) -> UnprovenEdit:
    """A file's change as one edit: whether a check may go depends on what takes its place."""
    changes = {change.path: change for change in diff}
    change = changes.get(path, FileChange(path, None, None))
    before = (change.before or b"").decode(errors="replace")
    after = (change.after or b"").decode(errors="replace")
    return UnprovenEdit(path, 1, "", before, after)


def _is_permitted(finding: Finding, permits: Permits) -> bool:
    return finding.id in permits.allowed or _is_about(finding, permits.own_tests)


def _is_about(finding: Finding, tests: Collection[str]) -> bool:
    """Whether the finding is only that one of these tests has changed or gone."""
    if finding.rule not in SPEC_MAY_ASK:
        return False
    test = TestId.of(finding.path, finding.subject)
    return any(TestId.parse(named).covers(test) for named in tests)
