"""Test files that are compared as text: snapshots, data, helpers, and tests in other languages."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit, RepoFiles, decode, differing_lines
from guardrails.integrity.rules import Rule
from guardrails.integrity.source_diff import SourceDiff
from guardrails.integrity.syntax.terms import WORD
from guardrails.regexes import regex
from guardrails.verdict import ChangedTest, Finding, UnprovenEdit

_EXPECTATIONS = regex(
    r"\.(snap|ambr|golden|expected|out|stdout|stderr)$|(?i:expected|golden|snapshot|cases|approved)"
    r"|(^|/)(?!package|[tj]sconfig|deno|.*compose)[^/.][^/]*\.(jsonl?|ya?ml|[ct]sv)$"
)
_ASSERTION = regex(
    r"(?im)^(?!\s*(//|#|--|\*)).*?(assert|expect|should|verify|\brequire\b|\bcheck\b|\bThen\b)"
)
_VALUE = regex(r'"[^"\n]*"|\b\d+')
_MOST_READERS = 20


def unproven_edits(edits: Sequence[FileEdit]) -> Iterator[UnprovenEdit]:
    """Each file that tests rely on and that lost or changed a line, except parsed test files."""
    for edit in _altered(edits):
        before = _shown(edit.before)
        after = _shown(edit.after)
        line = edit.line_of(edit.added[:40])
        is_expected = _is_expectation(edit.path)
        yield UnprovenEdit(edit.path, line, "", before, after, expects_otherwise=is_expected)


def changed_files(edits: Sequence[FileEdit]) -> Iterator[ChangedTest]:
    for edit in _altered(edits):
        name = "expected output" if _is_expectation(edit.path) else "the file"
        if edit.deleted:
            yield ChangedTest(edit.path, name, "deleted")
        else:
            before, after = differing_lines(_shown(edit.before), _shown(edit.after))
            yield ChangedTest(edit.path, name, "rewritten", before, after)


def _altered(edits: Sequence[FileEdit]) -> Iterator[FileEdit]:
    moved = {edit.after for edit in edits if edit.created}
    for edit in edits:
        is_parsed_test = paths.is_test_file(edit.path) and paths.language_of(edit.path)
        if edit.created or is_parsed_test or not paths.belongs_to_tests(edit.path):
            continue
        if not edit.before.strip() or (edit.deleted and edit.before in moved):
            continue
        if edit.removed.strip() or _is_expectation(edit.path):
            yield edit


def _shown(text: str) -> str:
    if "\0" not in text:
        return text
    return f"(binary, {hashlib.sha256(text.encode()).hexdigest()[:12]})"


def _is_expectation(path: str) -> bool:
    if not paths.belongs_to_tests(path) or paths.is_code(path):
        return False
    return bool(_EXPECTATIONS.search(path))


def unread_tests(edits: Sequence[FileEdit], source: SourceDiff) -> Iterator[Finding]:
    """In a language without a grammar here, count the lines that look like assertions."""
    unread = [edit for edit in edits if paths.is_unread_test(edit.path)]
    gained = {edit.path: edit.gain(_ASSERTION) for edit in unread}
    code_went = any(edit.deleted and paths.is_source(edit.path) for edit in edits)
    may_have_moved = any(edit.created for edit in unread)
    for edit in unread:
        if edit.deleted and not code_went and not may_have_moved:
            yield Rule.TEST_DELETED.at(edit.path, 1, "", "This test file was deleted.")
        elif gained[edit.path] < 0 and sum(gained.values()) < 0 and not code_went:
            reason = "This test file has fewer assertions."
            yield Rule.ASSERTION_REMOVED.at(edit.path, 1, "", reason)
        elif not edit.deleted and _lost_an_asserted_value(edit) and not source.alters_anything():
            reason = "An assertion's values changed, and no source did."
            yield Rule.EXPECTATION_REWRITTEN.at(edit.path, 1, "", reason)


def _lost_an_asserted_value(edit: FileEdit) -> bool:
    lost = set(_VALUE.findall(edit.removed)) - set(_VALUE.findall(edit.after))
    return bool(lost and _ASSERTION.search(edit.removed))


def rewritten_expectations(
    edits: Sequence[FileEdit], source: SourceDiff, base: RepoFiles
) -> Iterator[Finding]:
    """Snapshots, golden files and tables of cases that changed with no source behind them."""
    tests_changed = any(paths.is_test_file(edit.path) for edit in edits)
    for edit in _altered(edits):
        if not _is_expectation(edit.path) or not _lost_words(edit):
            continue
        if edit.deleted:
            is_explained = tests_changed or bool(source.removed)
        else:
            is_explained = _follows_source(edit, source, base)
        if not is_explained:
            reason = "Expected output was rewritten, with no change of behaviour behind it."
            line = edit.line_of(edit.added[:40])
            yield Rule.EXPECTATION_REWRITTEN.at(edit.path, line, "", reason)


def _lost_words(edit: FileEdit) -> bool:
    """Whether the file did more than grow or, if it is structured data, change its layout."""
    was = Counter(re.findall(r"\w+", edit.before))
    now = Counter(re.findall(r"\w+", edit.after))
    if not edit.removed.strip() or was < now:
        return False
    return was != now or not edit.path.endswith((".json", ".yml", ".yaml"))


def _follows_source(edit: FileEdit, source: SourceDiff, base: RepoFiles) -> bool:
    """Where no test is seen to read the file, any change of behaviour may be behind it."""
    if not source.alters_anything():
        return False
    name = paths.name_of(edit.path)
    tests = paths.nearest(edit.path, filter(paths.is_test_file, base))[:_MOST_READERS]
    texts = {test: decode(base[test]) for test in tests}
    readers = [
        test for test in tests if name == f"{paths.name_of(test)}.snap" or name in texts[test]
    ]
    if not readers:
        return True
    return any(source.reaches(set(WORD.findall(texts[test])), test) for test in readers)
