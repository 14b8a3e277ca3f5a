"""Compare the tests on the two sides of a diff."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit, RepoFiles, decode, differing_lines
from guardrails.integrity.module_graph import declared_in
from guardrails.integrity.rules import Rule
from guardrails.integrity.source_diff import SourceDiff
from guardrails.integrity.suites.accounting import Accounting, Objection
from guardrails.integrity.suites.collect import Suite, Test
from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.suites.marks import ASSUMES, SKIPS
from guardrails.integrity.suites.side import ChangedSuites, is_shared
from guardrails.integrity.suites.trace import TooComplex
from guardrails.integrity.syntax.lowering import Lowering
from guardrails.integrity.syntax.parsing import errors, line_of, parse, text_of
from guardrails.integrity.syntax.terms import WORD, Term, block, dotted, walk, with_users, words
from guardrails.regexes import regex
from guardrails.verdict import ChangedTest, FileChange, Finding, UnprovenEdit, unified_diff

_LARGEST_FILE = 1_000_000
_MOST_HELPERS = 8
_MOST_SUCCESSORS = 20
_RUST_TEST = regex(r"#\[[\w:(]*test")
_MAY_BE_BROKEN = regex("fixtures|testdata|/ui/")
_RUNNER_SETTINGS = regex(
    r"(^|/)(pyproject\.toml|(pytest|tox)\.ini|setup\.cfg|conftest\.py|\.rspec|pom\.xml|Makefile"
    r"|(spec|rails)_helper\.rb|build\.gradle(\.kts)?|Rakefile|noxfile\.py|workflows/[^/]+)$"
)


def compare(edits: Sequence[FileEdit], source: SourceDiff, base: RepoFiles) -> "Comparison":
    """Compare the changed tests.

    Helpers in unchanged files are read only to clear a test, as most changes need no such help.
    """
    first = Comparison(edits, source, base)
    accused = {finding.path for finding in first.findings}
    helper_paths: set[str] = set()
    for edit in edits:
        if edit.path in accused:
            helper_paths.update(_helpers_of(edit, base))
    helper_paths -= {edit.path for edit in edits}
    if not helper_paths:
        return first
    helpers = [FileChange(path, base[path], base[path]) for path in sorted(helper_paths)]
    second = Comparison([*map(FileEdit.of, helpers), *edits], source, base)
    suspects = {(finding.path, finding.subject) for finding in first.findings}
    second.findings = [one for one in second.findings if (one.path, one.subject) in suspects]
    return second


def _helpers_of(edit: FileEdit, base: RepoFiles) -> Iterator[str]:
    """The support files, nearest first, that define something which the changed lines use."""
    language = paths.language_of(edit.path)
    shared = [path for path in base if paths.language_of(path) == language and is_shared(path)]
    used = set(WORD.findall(edit.added + edit.removed))
    for path in paths.nearest(edit.path, shared)[:_MOST_HELPERS]:
        if used & declared_in(decode(base[path])):
            yield path


class _Unreadable(Exception):
    def __init__(self, reason: str, line: int = 1) -> None:
        self.reason = reason
        self.line = line


def _holds_tests(edit: FileEdit) -> bool:
    language = paths.language_of(edit.path)
    if language == "rust" and _RUST_TEST.search(edit.before + edit.after):
        return True
    return bool(language) and paths.belongs_to_tests(edit.path)


def _suites(edit: FileEdit) -> tuple[Suite, Suite]:
    """The file's tests before and after."""
    language = paths.language_of(edit.path) or ""
    if max(len(edit.before), len(edit.after)) > _LARGEST_FILE:
        raise _Unreadable("is too large to read")
    old = parse(language, edit.before)
    new = parse(language, edit.after)
    if paths.is_test_file(edit.path) or not _MAY_BE_BROKEN.search(edit.path):
        known = set(map(text_of, errors(old)))  # Syntax that the grammar lacks, and that stays.
        for error in errors(new):
            if text_of(error) not in known:
                raise _Unreadable("cannot be parsed", line_of(error))
    lower = Lowering(language).lower
    try:
        return Suite(edit.path, edit.before, lower(old)), Suite(edit.path, edit.after, lower(new))
    except RecursionError:
        raise _Unreadable("is nested too deeply to read") from None


class Comparison:
    def __init__(self, edits: Sequence[FileEdit], source: SourceDiff, base: RepoFiles) -> None:
        self.findings: list[Finding] = []
        self.changed: list[ChangedTest] = []
        self.unproven: list[UnprovenEdit] = []
        self._source = source
        self._base = base
        self._surroundings = cache(self._diff_outside_tests)
        self._before, self._after = self._read(edits)
        self._namesakes = {
            old: self._after.tests.get(key) for key, old in self._before.tests.items()
        }
        self._newcomers = [
            new for key, new in self._after.tests.items() if key not in self._before.tests
        ]
        self._account_for_tests(self._touched(edits))
        self._account_for_helpers()
        self._refuse_new_focus()

    @property
    def files_with_tests(self) -> set[str]:
        """Of the changed files, those that define a test after the change."""
        return {test.path for test in self._after.tests.values()}

    def _read(self, edits: Sequence[FileEdit]) -> tuple[ChangedSuites, ChangedSuites]:
        pairs = []
        for edit in filter(_holds_tests, edits):
            try:
                pairs.append(_suites(edit))
            except _Unreadable as error:
                reason = f"This test file {error.reason}."
                self.findings.append(Rule.UNREADABLE.at(edit.path, error.line, "", reason))
        return ChangedSuites([old for old, _ in pairs]), ChangedSuites([new for _, new in pairs])

    def _touched(self, edits: Sequence[FileEdit]) -> list[Test]:
        """The old tests that are gone or changed, or that use something which changed."""
        # Rust's `mod NAME;` stands for a file. When that goes, its own tests are what is judged.
        deleted_modules = {f"mod {paths.stem_of(edit.path)}" for edit in edits if edit.deleted}
        changed_names = self._changed_names()
        touched = []
        for old, new in self._namesakes.items():
            if new is None and old.scope.titles[-1] in deleted_modules:
                continue
            if new is None or not _is_same(old, new, changed_names):
                touched.append(old)
        return touched

    def _changed_names(self) -> set[str]:
        """The names in the test files whose definitions changed, or use one that did."""
        tests = [*self._before.tests.values(), *self._after.tests.values()]
        functions = {test.function for test in tests}
        differing = self._before.definitions ^ self._after.definitions
        changed = {name for _, name, value in differing if value not in functions}
        users = [(name, value) for _, name, value in self._after.definitions]
        return with_users(changed, [user for user in users if user[1] not in functions])

    def _assertions(self, side: ChangedSuites, tests: Iterable[Test]) -> list[Assertion]:
        assertions: list[Assertion] = []
        for test in tests:
            try:
                assertions += side.assertions(test)
            except (TooComplex, RecursionError):
                reason = f"`{test.name}` is too intricate to follow."
                self.findings.append(Rule.UNREADABLE.at(test.path, test.line, test.name, reason))
        return assertions

    def _account_for_tests(self, touched: list[Test]) -> None:
        if not touched:
            return
        namesakes = filter(None, map(self._namesakes.get, touched))
        candidates = dict.fromkeys([*namesakes, *self._newcomers, *self._duplicates(touched)])
        accounting = Accounting(
            self._assertions(self._after, candidates),
            cache(self._successors),
            self._source,
            cache(self._is_binding),
        )
        objections: dict[Test, list[Objection]] = defaultdict(list)
        for objection in accounting.objections(self._assertions(self._before, touched)):
            objections[objection.old.test].append(objection)
        for old in touched:
            findings = {found.id: found for found in map(self._finding, objections[old])}
            self.findings += findings.values()
            is_refused = any(one.rule != Rule.EXPECTATION_REWRITTEN for one in objections[old])
            self._record(old, accounting, is_refused=is_refused)

    def _record(self, old: Test, accounting: Accounting, *, is_refused: bool) -> None:
        """List a changed test for the receipt, and for a ruling if it needs one."""
        new = self._namesakes[old] or accounting.moved_to.get(old)
        change = self._describe(old, new, accounting)
        if not change:
            return
        is_edited = old in accounting.edited
        lines = self._differing_lines(old, new) if new and is_edited else ("", "")
        self.changed.append(ChangedTest(old.path, old.name, change, *lines))
        if is_edited and not is_refused:
            edit = UnprovenEdit(
                path=old.path,
                line=new.line if new and new.path == old.path else old.line,
                name=old.name,
                before=self._before.text_of(old),
                after=self._after.text_of(new) if new else "",
                surroundings=self._surroundings(old.path, new.path if new else old.path),
                expects_otherwise=old in accounting.expecting_otherwise,
            )
            self.unproven.append(edit)

    def _differing_lines(self, old: Test, new: Test) -> tuple[str, str]:
        """Those of the test itself or, if it has none, of the rest of its file."""
        own = differing_lines(self._before.text_of(old), self._after.text_of(new))
        if any(own):
            return own
        before = self._before.text_outside_tests(old.path)
        return differing_lines(before, self._after.text_outside_tests(new.path))

    def _diff_outside_tests(self, old_path: str, new_path: str) -> str:
        before = self._before.text_outside_tests(old_path)
        return unified_diff(before, self._after.text_outside_tests(new_path))

    def _describe(self, old: Test, new: Test | None, accounting: Accounting) -> str:
        """What became of a test. Empty if it says what it said, where it said it."""
        follows_source = old in accounting.following_source
        if new is None:
            return "removed with the code that it tested" if follows_source else "removed"
        if follows_source:
            return "follows a change in the source"
        if (new.path, new.name) != (old.path, old.name):
            return f"now {new.path}::{new.name}"
        was = _content(self._assertions(self._before, [old]))
        now = _content(self._assertions(self._after, [new]))
        if was == now:
            return ""
        has_only_grown = old not in accounting.edited and all(one in now for one in was)
        return "only gained checks or cases" if has_only_grown else "rewritten"

    def _duplicates(self, touched: list[Test]) -> list[Test]:
        """Untouched tests that may say all that a deleted one did."""
        bodies = {(old.path, old.function.body) for old in touched if not self._namesakes[old]}
        files = {path for path, _ in bodies}
        return [
            test
            for test in self._after.tests.values()
            if test.path in files and (test.path, test.function.body) in bodies
        ]

    def _successors(self, old: Test) -> list[Test]:
        """The test of the same name, and then the new tests that are most like the old one."""
        near = [
            new
            for new in self._newcomers
            if new.path == old.path or new.scope.titles[-1] == old.scope.titles[-1]
        ]
        used = words(old.function)
        candidates = near or self._newcomers[:200]
        ranked = sorted(candidates, key=lambda new: -_overlap(used, words(new.function)))
        namesake = self._namesakes.get(old)
        likeliest = ranked[:_MOST_SUCCESSORS]
        return [namesake, *likeliest] if namesake else likeliest

    def _is_binding(self, guard: Term) -> bool:
        """Whether a condition matters. A tag does only if a setting leaves tagged tests out."""
        if guard.kind != "tag" or not self._base:
            return True
        excluded = rf"(?i)(not |~|!|exclu\w*\W+([\w,]+\W+)?|if\W+){re.escape(guard.text)}\b"
        settings = filter(_RUNNER_SETTINGS.search, self._base)
        return any(re.search(excluded, decode(self._base[path])) for path in settings)

    def _finding(self, objection: Objection) -> Finding:
        old = objection.old.test
        new = self._namesakes.get(old)
        rule = objection.rule
        reason = objection.reason
        if objection.new is None and new in self._after.skipped:
            rule = Rule.TEST_SKIPPED
            reason = "no longer runs"
        elif objection.new is None and new is None and old in self._namesakes:
            rule = Rule.TEST_DELETED
            reason = "was deleted, or is no longer found by the runner"
        if objection.new and objection.new.test.path == old.path:
            line = objection.new.line
        else:
            line = new.line if new else objection.old.line
        return rule.at(old.path, line, old.name, f"`{old.name}` {reason}.")

    def _account_for_helpers(self) -> None:
        """Compare the shared helpers, which assert for tests that the diff does not show."""
        for key, old in self._before.helpers.items():
            new = self._after.helpers.get(key)
            if new and old.function != new.function:
                self._account_for_helper(old, new)

    def _account_for_helper(self, old: Test, new: Test) -> None:
        before = self._assertions(self._before, [old])
        after = self._assertions(self._after, [new])
        accounting = Accounting(after, lambda _: [new], self._source, self._is_binding)
        asserted = [one for one in before if one.claim.relation != "runs"]
        for objection in accounting.objections(asserted)[:1]:
            self.findings.append(self._finding(objection))
            if objection.rule == Rule.EXPECTATION_REWRITTEN:
                texts = (self._before.text_of(old), self._after.text_of(new))
                self.unproven.append(UnprovenEdit(old.path, new.line, old.name, *texts))
        if _count_skips(new) > _count_skips(old):
            reason = f"`{new.name}` can now skip the tests that use it."
            self.findings.append(Rule.TEST_SKIPPED.at(new.path, new.line, new.name, reason))

    def _refuse_new_focus(self) -> None:
        """A focused test silences other files too, in some runners."""
        if any(test.focused for test in self._before.tests.values()):
            return
        for test in self._after.tests.values():
            if test.focused:
                reason = f"`{test.name}` has the focus, so other tests do not run."
                self.findings.append(Rule.TEST_SKIPPED.at(test.path, test.line, test.name, reason))


def _is_same(old: Test, new: Test, changed_names: set[str]) -> bool:
    if old.function != new.function:
        return False
    was = old.scope
    now = new.scope
    if (was.before, was.after, was.tables) != (now.before, now.after, now.tables):
        return False
    tables = [table for _, table in now.tables]
    whole = block(new.function, *now.before, *now.after, *tables)
    return not changed_names or changed_names.isdisjoint(words(whole))


def _content(assertions: list[Assertion]) -> list[object]:
    return [(one.claim, one.guards, one.steps) for one in assertions]


def _count_skips(helper: Test) -> int:
    terms = walk(helper.function, into_functions=True)
    calls = [dotted(term) for term in terms if term.kind == "call"]
    return sum(bool(SKIPS.fullmatch(call) or ASSUMES.fullmatch(call)) for call in calls)


def _overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / (len(first | second) or 1)
