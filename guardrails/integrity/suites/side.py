"""The changed test files, as they are on one side of a diff."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from guardrails.integrity import paths
from guardrails.integrity.suites.collect import Suite, Test
from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.suites.strength import canonical
from guardrails.integrity.suites.trace import Trace
from guardrails.integrity.syntax.terms import Term

TestKey = tuple[str, str, int]  # Its file, its name, and how many before it have both.


class ChangedSuites:
    def __init__(self, suites: Sequence[Suite]) -> None:
        self.definitions: set[tuple[str, str, Term]] = set()  # Each with its file and name.
        self.tests: dict[TestKey, Test] = {}
        self.helpers: dict[TestKey, Test] = {}
        self.skipped: set[Test] = set()  # Of those that were traced.
        self._suites = {suite.path: suite for suite in suites}
        self._lines = {suite.path: suite.source.split("\n") for suite in suites}
        self._shared: dict[str, Term] = {}
        self._traced: dict[Test, list[Assertion]] = {}
        for suite in suites:
            self.definitions.update((suite.path, *named) for named in suite.definitions)
            self.tests |= _by_key(suite.tests)
            if is_shared(suite.path):
                self._shared.update(suite.definitions)
                self.helpers |= _by_key(suite.helpers)

    def assertions(self, test: Test) -> list[Assertion]:
        if test not in self._traced:
            trace = Trace(test, self._shared)
            if trace.skipped:
                self.skipped.add(test)
            typed = paths.language_of(test.path) in ("go", "rust", "java")
            self._traced[test] = [
                replace(one, claim=canonical(one.claim, typed=typed)) for one in trace.assertions
            ]
        return self._traced[test]

    def text_of(self, test: Test) -> str:
        """The test as it is written, with its decorators or its table."""
        lines = self._lines[test.path]
        span = self._span(test)
        return "\n".join(lines[span.start : span.stop]) or test.function.source

    def text_outside_tests(self, path: str) -> str:
        """The rest of the file: its imports, helpers, fixtures and shared tables."""
        inside: set[int] = set()
        for test in self._suites[path].tests:
            inside.update(self._span(test))
        outside = [line for index, line in enumerate(self._lines[path]) if index not in inside]
        return "\n".join(line for line in outside if line.strip())

    def _span(self, test: Test) -> range:
        """The indexes of a test's lines."""
        function = test.function
        lines = self._lines[test.path]
        start = min([test.line, *(mark.line for mark in function.parts if mark.line)]) - 1
        while start > 0 and lines[start - 1].lstrip().startswith("#["):
            start -= 1
        return range(start, function.line + function.source.count("\n"))


def is_shared(path: str) -> bool:
    """Whether other test files may use what this one defines."""
    if not paths.belongs_to_tests(path):
        return False
    is_visible_anyway = path.endswith((".go", "/mod.rs", "/common.rs", "/utils.rs"))
    return is_visible_anyway or not paths.is_test_file(path)


def _by_key(tests: Iterable[Test]) -> dict[TestKey, Test]:
    seen: Counter[str] = Counter()
    found = {}
    for test in tests:
        found[test.path, test.name, seen[test.name]] = test
        seen[test.name] += 1
    return found
