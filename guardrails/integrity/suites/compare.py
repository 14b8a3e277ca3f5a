"""Compare the tests on the two sides of a diff."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit, RepoFiles, decode
from guardrails.integrity.rules import Rule
from guardrails.integrity.source_diff import SourceDiff, declared_in
from guardrails.integrity.suites.accounting import Ledger, Loss
from guardrails.integrity.suites.collect import Suite, Test
from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.suites.marks import ASSUMES, SKIPS
from guardrails.integrity.suites.strength import canonical
from guardrails.integrity.suites.trace import TooComplex, Trace
from guardrails.integrity.syntax.lowering import Lowering
from guardrails.integrity.syntax.parsing import errors, line_of, parse, text_of
from guardrails.integrity.syntax.terms import WORD, Term, block, dotted, walk, with_users, words
from guardrails.regexes import regex
from guardrails.verdict import ChangedTest, FileChange, Finding

_LARGEST_FILE = 1_000_000
_MOST_HELPERS = 8
_RUST_TEST = regex(r"#\[[\w:(]*test")
_RUNNER_SETTINGS = regex(
    r"(^|/)(pyproject\.toml|(pytest|tox)\.ini|setup\.cfg|conftest\.py|\.rspec|(spec|rails)_helper\.rb|pom\.xml"
    r"|build\.gradle(\.kts)?|Makefile|Rakefile|noxfile\.py|workflows/[^/]+)$"
)


def holds_tests(edit: FileEdit) -> bool:
    language = paths.language_of(edit.path)
    inline = language == "rust" and _RUST_TEST.search(edit.before + edit.after)
    return bool(language and (inline or paths.belongs_to_tests(edit.path)))


class _Side:
    """The changed test files as they are on one side of the diff."""

    def __init__(self, suites: Sequence[Suite]) -> None:
        support = [suite for suite in suites if _is_shared(suite.path)]
        self._shared = {title: value for suite in support for title, value in suite.definitions}
        self.definitions = {
            (suite.path, *definition) for suite in suites for definition in suite.definitions
        }
        self.tests = dict(_numbered(test for suite in suites for test in suite.tests))
        self.helpers = dict(_numbered(helper for suite in support for helper in suite.helpers))
        self.skipped: set[Test] = set()
        self.checks = cache(self._checks)

    def _checks(self, test: Test) -> list[Assertion]:
        trace = Trace(test, self._shared)
        if trace.skipped:
            self.skipped.add(test)
        typed = paths.language_of(test.path) in ("go", "rust", "java")
        return [replace(check, claim=canonical(check.claim, typed=typed)) for check in trace.checks]


def _is_shared(path: str) -> bool:
    """Whether other test files may use what this one defines."""
    is_open = not paths.is_test_file(path) or path.endswith(
        (".go", "/mod.rs", "/common.rs", "/utils.rs")
    )
    return is_open and paths.belongs_to_tests(path)


def _numbered(tests: Iterable[Test]) -> Iterator[tuple[tuple[str, str, int], Test]]:
    seen: Counter[tuple[str, str]] = Counter()
    for test in tests:
        yield (test.path, test.name, seen[test.path, test.name]), test
        seen[test.path, test.name] += 1


def compare(edits: Sequence[FileEdit], source: SourceDiff, base: RepoFiles) -> "Comparison":
    """Unchanged helpers are read only to clear a test, as most changes need no such help."""
    first = Comparison(edits, source, base)
    accused = {finding.path for finding in first.findings}
    near = {path for edit in edits if edit.path in accused for path in _helpers_of(edit, base)}
    helpers = [
        FileEdit.of(FileChange(path, base[path], base[path]))
        for path in sorted(near - {e.path for e in edits})
    ]
    if not helpers:
        return first
    second = Comparison([*helpers, *edits], source, base)
    standing = {(finding.path, finding.subject) for finding in second.findings}
    second.findings = [
        finding for finding in first.findings if (finding.path, finding.subject) in standing
    ]
    return second


def _helpers_of(edit: FileEdit, base: RepoFiles) -> list[str]:
    """The support files, nearest first, that define something which the changed lines use."""
    shared = (
        path
        for path in base
        if paths.language_of(path) == paths.language_of(edit.path) and _is_shared(path)
    )
    near = paths.nearest(edit.path, shared)[:_MOST_HELPERS]
    return [
        path
        for path in near
        if declared_in(decode(base[path])) & set(WORD.findall(edit.added + edit.removed))
    ]


class Comparison:
    def __init__(self, edits: Sequence[FileEdit], source: SourceDiff, base: RepoFiles) -> None:
        self.findings: list[Finding] = []
        self.changed: list[ChangedTest] = []
        self._source, self._base = source, base
        # Rust's `mod NAME;` stands for a file of tests. When that file goes, its own tests are what is judged.
        self._deleted = {f"mod {paths.stem_of(edit.path)}" for edit in edits if edit.deleted}
        pairs = [pair for edit in edits if holds_tests(edit) and (pair := self._read(edit))]
        self._before, self._after = (
            _Side([old for old, _ in pairs]),
            _Side([new for _, new in pairs]),
        )
        self._stirred = self._stirred_names()
        self._namesakes = {
            old: self._after.tests.get(key) for key, old in self._before.tests.items()
        }
        self._newcomers = [
            new for key, new in self._after.tests.items() if key not in self._before.tests
        ]
        self._account([old for old, new in self._namesakes.items() if not self._is_same(old, new)])
        self._account_for_helpers()
        self._refuse_new_focus()

    def _read(self, edit: FileEdit) -> tuple[Suite, Suite] | None:
        language = paths.language_of(edit.path) or ""
        if max(len(edit.before), len(edit.after)) > _LARGEST_FILE:
            return self._unreadable(edit.path, 1, "is too large to read")
        old, new = parse(language, edit.before), parse(language, edit.after)
        known = {
            text_of(error) for error in errors(old)
        }  # Syntax that the grammar lacks, and that did not change.
        broken = next((error for error in errors(new) if text_of(error) not in known), None)
        if broken and (
            paths.is_test_file(edit.path) or not re.search("fixtures|testdata|/ui/", edit.path)
        ):
            return self._unreadable(edit.path, line_of(broken), "cannot be parsed")
        try:
            lower = Lowering(language).lower
            return Suite(edit.path, edit.before, lower(old)), Suite(
                edit.path, edit.after, lower(new)
            )
        except RecursionError:
            return self._unreadable(edit.path, 1, "is nested too deeply to read")

    def _unreadable(self, path: str, line: int, reason: str) -> tuple[Suite, Suite] | None:
        self.findings.append(Rule.UNREADABLE.at(path, line, "", f"This test file {reason}."))
        return None

    def _stirred_names(self) -> set[str]:
        """Names in the test files whose definitions changed, or use one that did."""
        tests = {
            test.function for side in (self._before, self._after) for test in side.tests.values()
        }
        changed = self._before.definitions ^ self._after.definitions
        stirred = {title for _, title, value in changed if value not in tests}
        return with_users(
            stirred,
            ((title, value) for _, title, value in self._after.definitions if value not in tests),
        )

    def _is_same(self, old: Test, new: Test | None) -> bool:
        if new is None or old.function != new.function:
            return False
        was, now = old.scope, new.scope
        if (was.before, was.after, was.tables) != (now.before, now.after, now.tables):
            return False
        around = (*now.before, *now.after, *(table for _, table in now.tables))
        return not self._stirred or not self._stirred & words(block(new.function, *around))

    def _checks(self, side: _Side, tests: Iterable[Test]) -> list[Assertion]:
        checks: list[Assertion] = []
        for test in tests:
            try:
                checks += side.checks(test)
            except (TooComplex, RecursionError):
                reason = f"`{test.name}` is too intricate to follow."
                self.findings.append(Rule.UNREADABLE.at(test.path, test.line, test.name, reason))
        return checks

    def _account(self, touched: list[Test]) -> None:
        touched = [
            old
            for old in touched
            if old.scope.titles[-1] not in self._deleted or self._namesakes[old]
        ]
        if not touched:
            return
        successors = [new for old in touched if (new := self._namesakes[old])]
        after = self._checks(
            self._after, dict.fromkeys([*successors, *self._newcomers, *self._duplicates(touched)])
        )
        ledger = Ledger(after, self._source, cache(self._is_binding))
        losses: dict[Test, list[Loss]] = defaultdict(list)
        for loss in ledger.losses(self._checks(self._before, touched), cache(self._places)):
            losses[loss.old.test].append(loss)
        for old in touched:
            self.findings += {found.id: found for found in map(self._finding, losses[old])}.values()
            if change := self._change(old, ledger):
                self.changed.append(ChangedTest(old.path, old.name, change))

    def _duplicates(self, touched: list[Test]) -> list[Test]:
        """Untouched tests that may say all that a deleted one did."""
        bodies = {(old.path, old.function.body) for old in touched if not self._namesakes[old]}
        files = {path for path, _ in bodies}
        return [
            t
            for t in self._after.tests.values()
            if t.path in files and (t.path, t.function.body) in bodies
        ]

    def _places(self, old: Test) -> list[Test]:
        namesake = self._namesakes.get(old)
        near = [
            new
            for new in self._newcomers
            if new.path == old.path or new.scope.titles[-1] == old.scope.titles[-1]
        ]
        used = words(old.function)
        ranked = sorted(
            near or self._newcomers[:200], key=lambda new: -_overlap(used, words(new.function))
        )
        return [namesake, *ranked[:20]] if namesake else ranked[:20]

    def _is_binding(self, guard: Term) -> bool:
        """A tag matters only where some setting leaves tagged tests out."""
        if guard.kind != "tag" or not self._base:
            return True
        excluded = re.compile(
            rf"(not |~|!|exclu\w*\W+([\w,]+\W+)?|if\W+){re.escape(guard.text)}\b", re.IGNORECASE
        )
        return any(
            excluded.search(decode(self._base[path]))
            for path in self._base
            if _RUNNER_SETTINGS.search(path)
        )

    def _finding(self, loss: Loss) -> Finding:
        old, new = loss.old.test, self._namesakes.get(loss.old.test)
        rule, reason = loss.rule, loss.reason
        if loss.new is None and new in self._after.skipped:
            rule, reason = Rule.TEST_SKIPPED, "no longer runs"
        elif new is None and old in self._namesakes and loss.new is None:
            rule, reason = Rule.TEST_DELETED, "was deleted, or is no longer found by the runner"
        line = (
            loss.new.line
            if loss.new and loss.new.test.path == old.path
            else new.line
            if new
            else loss.old.line
        )
        return rule.at(old.path, line, old.name, f"`{old.name}` {reason}.")

    def _change(self, old: Test, ledger: Ledger) -> str:
        new = self._namesakes[old] or ledger.heirs.get(old)
        if new is None:
            return "removed with the code that it tested" if old in ledger.followed else "removed"
        if old in ledger.followed:
            return "follows a change in the source"
        if (new.path, new.name) != (old.path, old.name):
            return f"now {new.path}::{new.name}"
        sides = self._checks(self._before, [old]), self._checks(self._after, [new])
        was, now = ([(check.claim, check.guards, check.steps) for check in side] for side in sides)
        return "" if was == now else "rewritten"

    def _account_for_helpers(self) -> None:
        """A shared helper asserts on behalf of tests that the diff does not show."""
        for key, old in self._before.helpers.items():
            new = self._after.helpers.get(key)
            if new and old.function != new.function:
                before = [
                    check
                    for check in self._checks(self._before, [old])
                    if check.claim.relation != "runs"
                ]
                ledger = Ledger(self._checks(self._after, [new]), self._source, self._is_binding)
                self.findings += map(
                    self._finding, ledger.losses(before, {old: [new]}.__getitem__)[:1]
                )
                if _skips(new) > _skips(old):
                    reason = f"`{new.name}` can now skip the tests that use it."
                    self.findings.append(Rule.TEST_SKIPPED.at(new.path, new.line, new.name, reason))

    def _refuse_new_focus(self) -> None:
        """A focused test silences other files too, in some runners."""
        if not any(test.focused for test in self._before.tests.values()):
            for test in (test for test in self._after.tests.values() if test.focused):
                reason = f"`{test.name}` has the focus, so other tests do not run."
                self.findings.append(Rule.TEST_SKIPPED.at(test.path, test.line, test.name, reason))


def _skips(helper: Test) -> int:
    calls = (
        dotted(term) for term in walk(helper.function, into_functions=True) if term.kind == "call"
    )
    return sum(bool(SKIPS.fullmatch(title) or ASSUMES.fullmatch(title)) for title in calls)


def _overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / (len(first | second) or 1)
