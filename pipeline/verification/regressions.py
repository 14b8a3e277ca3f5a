"""Account for each test that passed before Frankie's change: it still passes, or there is a reason on the record."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from guardrails.integrity.paths import belongs_to_tests, is_test_file
from guardrails.verdict import ChangedTest, FileChange, Finding, Permits, Verdict
from pipeline.hashing import digest
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import CommandResult, some

RULE = "test-lost"
FILES_APART = (
    10  # Past this many files, one finding covers them all, so that a person can allow it.
)

_CONFIGURATION = re.compile(
    r"""(^|/)( \.?pytest\.(ini|toml) | tox\.ini | setup\.cfg | pyproject\.toml | sitecustomize\.py | \.rspec
    | (jest|vitest|ava)\.(config|workspace)\.\w+ | \.mocharc\.\w+ | junit-platform\.properties | testng\.xml )$""",
    re.VERBOSE,
)
_INSTEAD = "Make the test run and pass as it was, or hand off and say why it should not."


@dataclass(frozen=True)
class Runs:
    """Three runs of one test command."""

    start: CommandResult
    held: CommandResult  # The start's tests and test configuration, on the new source.
    now: CommandResult


@dataclass(frozen=True)
class Account:
    findings: tuple[Finding, ...] = ()
    lost: tuple[ChangedTest, ...] = ()  # The tests that the findings are about.
    listed: tuple[ChangedTest, ...] = ()
    allowed: tuple[Finding, ...] = ()


def shapes_tests(path: str) -> bool:
    return belongs_to_tests(path) or bool(_CONFIGURATION.search(path))


def account(
    runs: Sequence[Runs], changes: Sequence[FileChange], permits: Permits, guard: Verdict
) -> Account:
    """`guard` is its verdict on the same change, whose findings the spec or a person has let through."""
    named = {*permits.tests, *(f"{found.path}::{found.subject}" for found in guard.findings)}
    named |= {
        f"{test.path}::{test.name}"
        for test in guard.changed_tests
        if test.change.startswith("removed")
    }
    finished = [
        one for one in runs if not one.start.stopped
    ]  # How far a stopped run gets is chance.
    listed, lost = [], defaultdict(list)
    for test, what, is_excused in (entry for one in finished for entry in _entries(one, changes)):
        if is_excused or any(_names(name, test) for name in named):
            listed.append(ChangedTest(test.file, title(test), what))
        else:
            lost[test.file].append(ChangedTest(test.file, title(test), what))
    groups = (
        list(lost.values())
        if len(lost) <= FILES_APART
        else [[test for tests in lost.values() for test in tests]]
    )
    findings = {_finding(tests): tests for tests in groups}
    allowed = tuple(found for found in findings if found.id in permits.allowed)
    listed += [test for found in allowed for test in findings.pop(found)]
    return Account(
        tuple(findings),
        tuple(test for tests in findings.values() for test in tests),
        tuple(listed),
        allowed,
    )


def title(test: ReportedTest) -> str:
    return test.name.partition("::")[2] or test.name


def _entries(runs: Runs, changes: Sequence[FileChange]) -> Iterator[tuple[ReportedTest, str, bool]]:
    """Each test that fares worse than it did, what became of it, and whether the change itself explains that."""
    before = [
        _located(test, changes, lambda change: change.before) for test in runs.start.cases("passed")
    ]
    held = _fates(before, runs.start, runs.held, changes)
    now = _fates(before, runs.start, runs.now, changes)
    edited = {
        change.path
        for change in changes
        if change.before is not None and belongs_to_tests(change.path)
    }
    fixtures_edited = any(not is_test_file(path) for path in edited)
    for test in before:
        if now[test.name] not in ("passed", "renamed"):
            yield (
                test,
                {"gone": "no longer runs", "skipped": "is now skipped"}.get(
                    now[test.name], "now fails"
                ),
                False,
            )
        elif (
            edited and test.file not in edited and runs.held.cannot_load(test)
        ):  # One old file can break a package.
            yield (
                test,
                "passes, but could not be loaded beside the earlier version of a changed test",
                True,
            )
        elif held[test.name] not in ("passed", "renamed"):
            # It passes only thanks to a change on the tests' side, which is honest if the test itself follows the code.
            yield (
                test,
                "as it was, does not pass on the new code",
                test.file in edited or fixtures_edited,
            )
        elif now[test.name] == "renamed" and test.file in edited:
            yield test, "runs under another name, or in another file", True


def _fates(
    before: list[ReportedTest],
    start: CommandResult,
    later: CommandResult,
    changes: Sequence[FileChange],
) -> dict[str, str]:
    """A test that is gone is `renamed` if a new one can stand for it. Each new test stands for one."""
    tests, old = later.tests or {}, start.tests or {}
    fates: dict[str, str] = {
        test.name: tests[test.name].outcome if test.name in tests else "gone" for test in before
    }
    passing = later.cases("passed")
    new = [
        _located(test, changes, lambda change: change.after)
        for test in passing
        if test.name not in old
    ]
    gone = [test for test in before if fates[test.name] == "gone"]
    renamed = _paired(gone, new, lambda test: stem(test.name))
    renamed += _paired(gone, new, lambda test: test.file)
    with_cases = {
        test.name.partition("[")[0] for test in passing
    }  # Cases can come from a list in the source.
    renamed += [test for test in gone if test.name.partition("[")[0] in with_cases]
    return fates | {test.name: "renamed" for test in renamed}


def _paired(
    gone: list[ReportedTest], new: list[ReportedTest], key: Callable[[ReportedTest], str]
) -> list[ReportedTest]:
    """The tests of `gone` that have a like one in `new`. Both of each pair are taken out."""
    heirs = defaultdict(list)
    for test in new:
        heirs[key(test)].append(test)
    paired = {test: heirs[key(test)].pop() for test in gone if heirs[key(test)]}
    taken = set(paired.values())
    gone[:], new[:] = (
        [test for test in gone if test not in paired],
        [test for test in new if test not in taken],
    )
    return list(paired)


def stem(name: str) -> str:
    """A test's own name, without its groups or its case."""
    return re.split(r"::| > ", re.sub(r"[\[(].*", "", name))[-1]


def _located(
    test: ReportedTest, changes: Sequence[FileChange], side: Callable[[FileChange], bytes | None]
) -> ReportedTest:
    """Go, Rust and Java's reports name no file, but only a changed file is of interest, and those can be searched."""
    if test.file:
        return test
    word = re.compile(rb"\b%s\b" % re.escape(stem(test.name).partition("/")[0].encode()))
    files = [change.path for change in changes if word.search(side(change) or b"")]
    return replace(test, file=max(files, key=belongs_to_tests, default=""))


def _names(name: str, test: ReportedTest) -> bool:
    """`name` is a file, or `file::title` for a group or a test. Runners differ in how they join titles."""
    path, _, wanted = name.partition("::")
    return path == test.file and f" {_words(wanted)} ".replace("  ", "") in f" {_words(test.name)} "


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))


def _finding(tests: list[ChangedTest]) -> Finding:
    subject = "\n".join(sorted(f"{test.path}::{test.name} {test.change}" for test in tests))
    reason = "These tests passed before the change: " + some(
        [f"{test.name} ({test.change})" for test in tests], 10
    )
    return Finding(RULE, tests[0].path or "the tests", 1, digest(subject), reason + ".", _INSTEAD)
