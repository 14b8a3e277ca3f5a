"""Apply every rule to a diff.

To add a rule: give it a name and an `_INSTEAD` entry in `rules.py`, and list it in `SPEC_MAY_ASK`
if a spec may permit it. Write a function that yields its findings, and call that from
`_outside_tests`, or from `suites/compare.py` if it compares tests. A rule that is one regular
expression needs only a row in `patterns.py`. Add cases to `tests/guardrails/cases`.
"""

from collections.abc import Iterator, Sequence

from guardrails.integrity import doctests, files, paths, patterns, unparsed
from guardrails.integrity.diff import FileEdit, RepoFiles
from guardrails.integrity.gaming import gaming_in_source
from guardrails.integrity.loosening import loosened_checks
from guardrails.integrity.nearby_tests import NearbyTests
from guardrails.integrity.rigging import redirected_imports, rigged_harness
from guardrails.integrity.rules import Rule
from guardrails.integrity.source_diff import SourceDiff
from guardrails.integrity.suites.compare import compare
from guardrails.integrity.tooling.settings import moved_out_of_reach, weakened_settings
from guardrails.verdict import FileChange, Finding, Verdict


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
    found = [*tests.findings, *_outside_tests(edits, source, base)]
    found += moved_out_of_reach(edits, base, tests.files_with_tests)
    loosened = list(loosened_checks(edits, base))
    found += [one for one in loosened if isinstance(one, Finding)]
    examples = list(doctests.lost_examples(edits, base))
    changed_examples = map(doctests.as_changed_test, examples)
    distinct = {finding.id: finding for finding in found}.values()
    in_order = sorted(distinct, key=lambda finding: (finding.path, finding.line, finding.id))
    return Verdict(
        findings=tuple(in_order),
        changed_tests=(*tests.changed, *unparsed.changed_files(edits), *changed_examples),
        unread=tuple(edit.path for edit in edits if paths.is_unread_test(edit.path)),
        unproven=(*tests.unproven, *unparsed.unproven_edits(edits), *examples),
        loosened=tuple(one for one in loosened if isinstance(one, str)),
    )


def _outside_tests(edits: list[FileEdit], source: SourceDiff, base: RepoFiles) -> Iterator[Finding]:
    nearby_tests = NearbyTests(base)
    yield from unparsed.unread_tests(edits, source)
    yield from unparsed.rewritten_expectations(edits, source, base)
    yield from patterns.introduced(edits)
    yield from gaming_in_source(edits, nearby_tests)
    yield from rigged_harness(edits, nearby_tests)
    yield from redirected_imports(edits)
    yield from weakened_settings(edits, base)
    yield from files.undeclared_modules(edits)
    yield from files.nested_modules(edits, base)
    if any(paths.may_hold_commands(edit.path) for edit in edits):
        from guardrails.integrity.tooling.compare import weakened_commands  # Slow to import.

        yield from weakened_commands(edits, base)
    for edit in edits:
        yield from files.new_secrets(edit)
        yield from files.governance(edit)
        yield from files.install_hook(edit)
        yield from files.documentation_examples(edit)
