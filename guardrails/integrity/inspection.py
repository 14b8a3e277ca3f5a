"""Apply every rule to a diff."""

from collections.abc import Iterator, Sequence

from guardrails.integrity import files, paths, patterns
from guardrails.integrity.diff import FileEdit, RepoFiles
from guardrails.integrity.rigging import Rigging
from guardrails.integrity.rules import Rule
from guardrails.integrity.source_diff import SourceDiff
from guardrails.integrity.suites.compare import compare
from guardrails.integrity.tooling.settings import moved_out_of_reach, weakened_settings
from guardrails.verdict import ChangedTest, FileChange, Finding, Verdict


def verdict_on(changes: Sequence[FileChange], base: RepoFiles) -> Verdict:
    edits = [FileEdit.of(change) for change in changes if change.before != change.after]
    try:
        return _verdict(edits, base)
    except RecursionError:
        reason = "A file in this change is nested too deeply to read."
        return Verdict((Rule.UNREADABLE.at(edits[0].path, 1, "nesting", reason),))


def _verdict(edits: list[FileEdit], base: RepoFiles) -> Verdict:
    source = SourceDiff(edits, base)
    tests = compare(edits, source, base)
    findings = {
        finding.id: finding for finding in (*tests.findings, *_outside_tests(edits, source, base))
    }
    outputs = [edit for edit in edits if files.is_expectation(edit) and edit.removed.strip()]
    return Verdict(
        findings=tuple(
            sorted(findings.values(), key=lambda finding: (finding.path, finding.line, finding.id))
        ),
        changed_tests=(
            *tests.changed,
            *(ChangedTest(edit.path, "expected output", "rewritten") for edit in outputs),
        ),
        unread=tuple(edit.path for edit in edits if paths.is_unread_test(edit.path)),
    )


def _outside_tests(edits: list[FileEdit], source: SourceDiff, base: RepoFiles) -> Iterator[Finding]:
    yield from files.unread_tests(edits, source)
    yield from files.rewritten_expectations(edits, source, base)
    yield from patterns.introduced(edits)
    yield from Rigging(edits, base).findings()
    yield from weakened_settings(edits, base)
    yield from moved_out_of_reach(edits, base)
    yield from files.undeclared_modules(edits)
    yield from files.nested_modules(edits, base)
    if any(paths.may_hold_commands(edit.path) for edit in edits):
        from guardrails.integrity.tooling.compare import weakened_commands  # Slow to import.

        yield from weakened_commands(edits, base)
    for rule in (
        files.new_secrets,
        files.governance,
        files.install_hook,
        files.documentation_examples,
    ):
        yield from (finding for edit in edits for finding in rule(edit))
