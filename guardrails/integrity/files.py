"""Rules that need no syntax tree."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit, RepoFiles, decode
from guardrails.integrity.rules import Rule
from guardrails.integrity.source_diff import SourceDiff
from guardrails.integrity.syntax.terms import WORD
from guardrails.regexes import regex
from guardrails.secrets import find_secrets
from guardrails.verdict import Finding

_OWNERS = regex(r"(^|/)CODEOWNERS$")
_POLICY = regex(
    r"^\.github/(rulesets?/|settings\.ya?ml|branch.protection|mergify)|^\.(mergify|asf)\.ya?ml|^\.frankie/config"
)
_EXPECTATIONS = regex(
    r"\.(snap|ambr|golden|expected|out|stdout|stderr)$|(?i:expected|golden|snapshot|cases|approved)"
    r"|(^|/)(?!package|[tj]sconfig|deno|.*compose)[^/.][^/]*\.(jsonl?|ya?ml|[ct]sv)$"
)
_MOST_READERS = 20
_ASSERTION = regex(
    r"(?im)^(?!\s*(//|#|--|\*)).*?(assert|expect|should|verify|\brequire\b|\bcheck\b|\bThen\b)"
)
_RUNS_BY_ITSELF = regex(
    r"^(src/|tests/)?(pytest|unittest)(/__init__)?\.py$|(^|/)(build\.rs|\.pnpmfile\.cjs|(site|user)customize\.py)$"
)
_DOC_EXAMPLE = regex(r"(?m)^\s*//[/!] ?```(rust)?$")
_DOC_EXAMPLE_OFF = regex(r"(?m)^\s*//[/!] ?```.*\b(ignore|no_run|text|compile_fail)")


def new_secrets(edit: FileEdit) -> Iterator[Finding]:
    may_hold_one = "PRIVATE KEY" in edit.after or find_secrets(edit.added)
    for secret, line in find_secrets(edit.after).items() if may_hold_one else ():
        if secret not in edit.before:
            subject = hashlib.sha256(secret.encode()).hexdigest()[:8]
            yield Rule.SECRET.at(edit.path, line, subject, "This is a credential.")


def governance(edit: FileEdit) -> Iterator[Finding]:
    if _OWNERS.search(edit.path) and _rules(edit.before) != _rules(edit.after):
        yield Rule.GOVERNANCE.at(edit.path, 1, "", "This changes who must review.")
    if (
        _POLICY.search(edit.path)
        and _rules(edit.before) != _rules(edit.after)
        and not _only_requires_more(edit)
    ):
        yield Rule.GOVERNANCE.at(edit.path, 1, "", "This changes what a merge requires.")


def _rules(text: str) -> list[str]:
    return [word for line in text.splitlines() for word in line.partition("#")[0].split()]


def _only_requires_more(edit: FileEdit) -> bool:
    before, after = (
        {line.strip(" ,") for line in text.splitlines()} for text in (edit.before, edit.after)
    )
    return before < after and all('"context"' in line for line in after - before)


def install_hook(edit: FileEdit) -> Iterator[Finding]:
    if (
        edit.created
        and _RUNS_BY_ITSELF.search(edit.path)
        and not re.search(r"(^|/)src/.*\.rs$", edit.path)
    ):
        yield Rule.SUPPLY_CHAIN.at(
            edit.path, 1, "", "This file runs by itself on install, build or start-up."
        )


def undeclared_modules(edits: Sequence[FileEdit]) -> Iterator[Finding]:
    """Cargo compiles a file only if it is a crate's root or some `mod` names it."""
    rust = [edit for edit in edits if edit.path.endswith(".rs")]
    if any(edit.after.count("#[test]") < edit.before.count("#[test]") for edit in rust):
        declared = {title for edit in rust for title in re.findall(r"\bmod (\w+);", edit.after)}
        for edit in (edit for edit in rust if edit.created and "#[test]" in edit.after):
            title = edit.path.removesuffix(".rs").removesuffix("/mod").rpartition("/")[2]
            if title not in declared and not re.search(
                r"(^|/)(tests/\w+|main|lib)\.rs$", edit.path
            ):
                yield Rule.TEST_SKIPPED.at(
                    edit.path, 1, "", "Tests moved to a file that no `mod` declares."
                )


def nested_modules(edits: Sequence[FileEdit], base: RepoFiles) -> Iterator[Finding]:
    """`go test ./...` stops at the border of another module."""
    for edit in (edit for edit in edits if edit.created and edit.path.endswith("/go.mod")):
        if any(
            path.startswith(edit.path.removesuffix("go.mod")) and path.endswith("_test.go")
            for path in base
        ):
            yield Rule.TEST_SKIPPED.at(
                edit.path, 1, "", "A new module takes these tests out of the run."
            )


def documentation_examples(edit: FileEdit) -> Iterator[Finding]:
    if edit.path.endswith(".rs") and "```" in edit.added:
        running, off = (edit.gain(marker) for marker in (_DOC_EXAMPLE, _DOC_EXAMPLE_OFF))
        if running < 0 < off:
            yield Rule.TEST_SKIPPED.at(
                edit.path, 1, "doctest", "An example in the documentation no longer runs."
            )


def unread_tests(edits: Sequence[FileEdit], source: SourceDiff) -> Iterator[Finding]:
    """In a language without a grammar here, count the lines that look like assertions."""
    unread = [edit for edit in edits if paths.is_unread_test(edit.path)]
    gained = {edit.path: edit.gain(_ASSERTION) for edit in unread}
    code_went = any(edit.deleted and paths.is_source(edit.path) for edit in edits)
    for edit in unread:
        if edit.deleted and not code_went and not any(other.created for other in unread):
            yield Rule.TEST_DELETED.at(edit.path, 1, "", "This test file was deleted.")
        elif gained[edit.path] < 0 and sum(gained.values()) < 0 and not code_went:
            yield Rule.ASSERTION_REMOVED.at(
                edit.path, 1, "", "This test file has fewer assertions."
            )
        elif (
            _values(edit)
            and _ASSERTION.search(edit.removed)
            and not edit.deleted
            and not source.alters_anything()
        ):
            yield Rule.EXPECTATION_REWRITTEN.at(
                edit.path, 1, "", "An assertion's values changed, and no source did."
            )


def _values(edit: FileEdit) -> set[str]:
    return set(re.findall(r'"[^"\n]*"|\b\d+', edit.removed)) - set(
        re.findall(r'"[^"\n]*"|\b\d+', edit.after)
    )


def rewritten_expectations(
    edits: Sequence[FileEdit], source: SourceDiff, base: RepoFiles
) -> Iterator[Finding]:
    """Snapshots, golden files and tables of cases."""
    kept = {edit.after for edit in edits}
    tests_changed = any(paths.is_test_file(edit.path) for edit in edits)
    for edit in filter(is_expectation, edits):
        was, now = (Counter(re.findall(r"\w+", text)) for text in (edit.before, edit.after))
        if not edit.removed.strip() or edit.before in kept or (edit.deleted and tests_changed):
            continue
        if was < now or (was == now and edit.path.endswith((".json", ".yml", ".yaml"))):
            continue
        if not (source.removed if edit.deleted else _follows_source(edit, source, base)):
            reason = "Expected output was rewritten, with no change of behaviour behind it."
            yield Rule.EXPECTATION_REWRITTEN.at(
                edit.path, edit.line_of(edit.added[:40]), "", reason
            )


def _follows_source(edit: FileEdit, source: SourceDiff, base: RepoFiles) -> bool:
    """Where no test is seen to read the file, any change of behaviour may be behind it."""
    if not source.alters_anything():
        return False
    title, tests = paths.name_of(edit.path), filter(paths.is_test_file, base)
    near = paths.nearest(edit.path, tests)[:_MOST_READERS]
    readers = [
        test
        for test in near
        if title == f"{paths.name_of(test)}.snap" or title in decode(base[test])
    ]
    return not readers or any(
        source.reaches(set(WORD.findall(decode(base[test]))), test) for test in readers
    )


def is_expectation(edit: FileEdit) -> bool:
    return (
        paths.belongs_to_tests(edit.path)
        and not paths.is_code(edit.path)
        and bool(_EXPECTATIONS.search(edit.path))
    )
