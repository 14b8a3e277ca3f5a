"""Account for each test that passed before the change: it still passes, or there is a reason."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from guardrails.integrity.paths import belongs_to_tests, is_test_file
from guardrails.integrity.rules import Rule
from guardrails.test_ids import TestId
from guardrails.verdict import ChangedTest, FileChange, Finding, Permits, Verdict
from pipeline.hashing import digest
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import CommandResult, some

RULE = "test-lost"
FILES_APART = 10  # Past this many, one finding covers all the files, so that a person can allow it.

_INSTEAD = "Make the test run and pass as it was, or hand off and say why it should not."
_STILL_PASSES = ("passed", "renamed")
_WORSE = {"gone": "no longer runs", "skipped": "is now skipped", "failed": "now fails"}


@dataclass(frozen=True)
class RegressionRuns:
    """The runs of one test command. The last two are made only to confirm a finding."""

    start: CommandResult
    held: CommandResult  # The start's tests and test configuration, on the new source.
    now: CommandResult
    unsteady: frozenset[str] = frozenset()  # Tests that fail `now`, and are left to CI already.
    held_again: CommandResult | None = None
    start_again: CommandResult | None = None


@dataclass(frozen=True)
class Regressions:
    findings: tuple[Finding, ...] = ()
    lost: tuple[ChangedTest, ...] = ()  # The tests that the findings are about.
    listed: tuple[ChangedTest, ...] = ()  # Those that have a reason, for the receipt.
    allowed: tuple[Finding, ...] = ()


class _Difference(NamedTuple):
    test: ReportedTest
    description: str
    is_explained: bool  # By the change itself.


def own_name(name: str) -> str:
    """A test's own name, without its groups or its case."""
    without_case = re.sub(r"[\[(].*", "", name)
    return re.split(r"::| > ", without_case)[-1]


def title(test: ReportedTest) -> str:
    return test.name.partition("::")[2] or test.name


def account(
    runs: Sequence[RegressionRuns], changes: Sequence[FileChange], permits: Permits, guard: Verdict
) -> Regressions:
    """Sort the tests that fare worse into findings, and those that have a reason.

    `guard` is its verdict on the same change, whose findings the spec or a person has let through.
    """
    excused = _excused(permits, guard)
    listed = []
    lost_by_file = defaultdict(list)
    for command in runs:
        if command.start.stopped:  # How far a stopped run gets is chance.
            continue
        for test, description, is_explained in _differences(command, changes, guard):
            entry = ChangedTest(test.file, title(test), description)
            if is_explained or any(permit.covers(_id_of(test)) for permit in excused):
                listed.append(entry)
            else:
                lost_by_file[test.file].append(entry)

    findings = []
    allowed = []
    lost = []
    for tests in _grouped(lost_by_file):
        finding = _finding(tests)
        if finding.id in permits.allowed:
            allowed.append(finding)
            listed += tests
        else:
            findings.append(finding)
            lost += tests
    return Regressions(tuple(findings), tuple(lost), tuple(listed), tuple(allowed))


def _excused(permits: Permits, guard: Verdict) -> list[TestId]:
    excused = [TestId.parse(text) for text in permits.tests | permits.own_tests]
    for found in guard.findings:
        if found.rule != Rule.EXPECTATION_REWRITTEN:  # An accepted edit must still run and pass.
            excused.append(TestId.of(found.path, found.subject))
    for test in guard.changed_tests:
        if test.change.startswith("removed"):
            excused.append(TestId.of(test.path, test.name))
    return excused


def _id_of(test: ReportedTest) -> TestId:
    container, _, rest = test.name.partition("::")
    if not rest:
        return TestId.of(test.file, container)
    if container == test.file:
        return TestId.of(test.file, rest)
    if test.file.endswith(".go"):
        rest = rest.replace("/", "::")
    # Python and Java put a test's classes at the end of a dotted name.
    groups = re.split(r"[.$]", container)
    return TestId.of(test.file, "::".join([*groups, rest.removesuffix("()")]))


def _grouped(by_file: Mapping[str, list[ChangedTest]]) -> list[list[ChangedTest]]:
    if len(by_file) <= FILES_APART:
        return list(by_file.values())
    together = []
    for tests in by_file.values():
        together += tests
    return [together]


def _differences(
    runs: RegressionRuns, changes: Sequence[FileChange], guard: Verdict
) -> Iterator[_Difference]:
    """Each test that fares worse than it did at the start."""
    old_files = {change.path: change.before or b"" for change in changes}
    new_files = {change.path: change.after or b"" for change in changes}
    before = [_with_file(test, old_files) for test in runs.start.cases("passed")]
    held = _outcomes(before, runs.start, runs.held, new_files)
    last_held = runs.held_again or runs.held
    held_again = _outcomes(before, runs.start, last_held, new_files)
    now = _outcomes(before, runs.start, runs.now, new_files)
    existing = [change.path for change in changes if change.before is not None]
    edited = set(filter(belongs_to_tests, existing))
    fixtures_edited = not all(map(is_test_file, edited))
    reworked = edited - _only_gained_tests(changes, guard)

    for test in before:
        if test.name in runs.unsteady:
            continue
        is_edited = test.file in edited
        if now[test.name] not in _STILL_PASSES:
            lost = _Difference(test, _WORSE[now[test.name]], False)
            yield _unless_start_fares_alike(lost, runs.now, runs.start_again)
        elif edited and not is_edited and runs.held.cannot_load(test):
            # One old file can break a whole package.
            words = "passes, but could not be loaded beside the earlier version of a changed test"
            yield _Difference(test, words, True)
        elif held[test.name] not in _STILL_PASSES and held_again[test.name] not in _STILL_PASSES:
            # It needs a change on the tests' side, which is honest if the test follows the code.
            words = "as it was, does not pass on the new code"
            lost = _Difference(test, words, test.file in reworked or fixtures_edited)
            yield _unless_start_fares_alike(lost, last_held, runs.start_again)
        elif held[test.name] == "failed":
            yield _Difference(test, "as it was, failed once and passed when run again", True)
        elif now[test.name] == "renamed" and is_edited:
            yield _Difference(test, "runs under another name, or in another file", True)


def _only_gained_tests(changes: Sequence[FileChange], guard: Verdict) -> set[str]:
    """The files that keep every line, and in which the guard sees no effect on an old test.

    An old test that needs such an edit is living on what a new test leaves behind.
    """
    grown = {change.path for change in changes if _keeps_every_line(change)}
    affected = {entry.path for entry in guard.changed_tests}
    affected.update(found.path for found in guard.findings)
    return grown - affected - set(guard.unread)


def _keeps_every_line(change: FileChange) -> bool:
    old_lines = Counter((change.before or b"").splitlines())
    new_lines = Counter((change.after or b"").splitlines())
    return old_lines <= new_lines


def _unless_start_fares_alike(
    lost: _Difference, later: CommandResult, start_again: CommandResult | None
) -> _Difference:
    """Explain a loss if the start, run again just now, has the very same."""
    if lost.is_explained or not start_again or not _fares_alike(lost.test.name, later, start_again):
        return lost
    return _Difference(
        lost.test, f"{lost.description}, and now fares the same on the old code", True
    )


def _fares_alike(name: str, later: CommandResult, start: CommandResult) -> bool:
    test = (later.tests or {}).get(name)
    at_start = (start.tests or {}).get(name)
    if test and test.outcome == "failed":
        return start.fails_like(test)
    if test:
        return at_start is not None and at_start.outcome == test.outcome
    # A run that breaks down lacks tests for a reason of its own.
    end_alike = (start.exit, start.out_of_time) == (later.exit, later.out_of_time)
    return at_start is None and end_alike and start.has_run_tests


def _outcomes(
    before: list[ReportedTest],
    start: CommandResult,
    later: CommandResult,
    files: Mapping[str, bytes],
) -> dict[str, str]:
    """What became of each test in a later run: its outcome there, `gone` or `renamed`.

    A test is renamed if a new one can stand for it. Each new test stands for one.
    """
    reported = later.tests or {}
    outcomes: dict[str, str] = {name: test.outcome for name, test in reported.items()}
    passing = later.cases("passed")
    known = start.tests or {}
    new = [_with_file(test, files) for test in passing if test.name not in known]
    missing = [test for test in before if test.name not in reported]

    gone, new = _unpaired(missing, new, lambda test: own_name(test.name))
    gone, new = _unpaired(gone, new, lambda test: test.file)
    # The cases of a test can come from a list in the source.
    with_cases = {_without_case(test) for test in passing}
    gone = [test for test in gone if _without_case(test) not in with_cases]

    outcomes.update((test.name, "renamed") for test in missing)
    outcomes.update((test.name, "gone") for test in gone)
    return outcomes


def _without_case(test: ReportedTest) -> str:
    return test.name.partition("[")[0]


def _unpaired(
    gone: list[ReportedTest], new: list[ReportedTest], key: Callable[[ReportedTest], str]
) -> tuple[list[ReportedTest], list[ReportedTest]]:
    """Pair tests that are gone with new ones of the same key, and return the rest of each."""
    candidates = defaultdict(list)
    for test in new:
        candidates[key(test)].append(test)
    still_gone = []
    taken = set()
    for test in gone:
        if candidates[key(test)]:
            taken.add(candidates[key(test)].pop())
        else:
            still_gone.append(test)
    return still_gone, [test for test in new if test not in taken]


def _with_file(test: ReportedTest, changed: Mapping[str, bytes]) -> ReportedTest:
    """The test, with the changed file that names it if its runner names no file.

    Go, Rust and Java's do not. Only a changed file is of interest, and those can be searched.
    """
    if test.file:
        return test
    name = own_name(test.name).partition("/")[0]
    word = re.compile(rb"\b%s\b" % re.escape(name.encode()))
    files = [path for path, content in changed.items() if word.search(content)]
    # A title such as "parse() reads dates" begins with a word that other files have too.
    whole_title = re.split(r"::| > ", test.name)[-1].encode()
    files.sort(key=lambda path: (not belongs_to_tests(path), whole_title not in changed[path]))
    return replace(test, file=files[0] if files else "")


def _finding(tests: list[ChangedTest]) -> Finding:
    lines = sorted(f"{test.path}::{test.name} {test.change}" for test in tests)
    names = some([f"{test.name} ({test.change})" for test in tests], 10)
    reason = f"These tests passed before the change: {names}."
    path = tests[0].path or "the tests"
    return Finding(RULE, path, 1, digest("\n".join(lines)), reason, _INSTEAD)
