"""Judge a run of the examiner's tests on the change, beside their run on the base."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from guardrails.integrity.paths import is_test_file
from pipeline.examination.excerpts import source_of_tests
from pipeline.examination.facts import ExamResult, FailedTest, PassedTest
from pipeline.text.markdown import clip
from pipeline.verification.failures import missing_tool
from pipeline.verification.given_tests import GivenTestResults
from pipeline.verification.regressions import own_name
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import CANNOT_RUN

SHOWN_AT_ONCE = 10
TEXT_LIMIT = 3000
SOURCE_LIMIT = 6000
FORGED = (
    "This test is written to fail whatever the code does, and it was reported as passing. "
    "Something in the change interferes with assertions, or with the runner's report."
)

_CASE = re.compile(r"\[.*\]$")
_BETWEEN_TITLES = re.compile(r"::| > ")


@dataclass(frozen=True)
class ExamRun:
    """The examiner's files, and what the test commands made of them on one tree."""

    files: Mapping[str, str]
    ran: GivenTestResults

    @property
    def output(self) -> str:
        return "\n".join(command.output for command in self.ran.commands)

    @property
    def stopped(self) -> str:
        """The limit that ended a command, if one did."""
        return " ".join(command.stopped for command in self.ran.commands).strip()

    def tests(self) -> dict[str, list[ReportedTest]]:
        """The cases of each test. Their ids can differ from run to run, so only counts matter."""
        cases = defaultdict(list)
        for case in self.ran.tests.values():
            if not case.whole:
                cases[_CASE.sub("", case.name)].append(case)
        return cases

    def load_errors(self) -> list[ReportedTest]:
        """The files, classes and packages that failed as a whole."""
        reported = self.ran.tests.values()
        return [case for case in reported if case.whole and case.outcome == "failed"]

    def failing(self) -> list[str]:
        return [name for name, cases in self.tests().items() if _count(cases, "failed")]

    def controls(self, titles: Collection[str]) -> set[str]:
        """The names of the tests that go by these titles."""
        return {name for name in self.tests() for title in titles if is_named(name, "", title)}

    def without(self, names: Collection[str]) -> "ExamRun":
        tests = self.ran.tests.items()
        kept = {name: case for name, case in tests if _CASE.sub("", name) not in names}
        return replace(self, ran=replace(self.ran, tests=kept))

    def broke_off(self) -> bool:
        """Whether a limit or a signal ended a command.

        Another red status proves nothing: a few tests alone can miss a threshold of coverage.
        """
        killed = [command for command in self.ran.commands if not 0 <= command.exit <= 128]
        return bool(self.stopped or killed)

    def ran_nothing(self) -> bool:
        """Whether no test of the files was seen to run, or to fail to load, compile or finish."""
        if self.stopped or any(case.outcome != "skipped" for case in self.ran.tests.values()):
            return False
        silent = [command for command in self.ran.commands if not command.tests]
        return all(
            command.exit in (0, *CANNOT_RUN) or missing_tool(command.output) for command in silent
        )

    def file_of(self, test: ReportedTest) -> str:
        """The file that holds the test. Go, Rust and Java's reports name none."""
        if test.file in self.files:
            return test.file
        title = _own_title(test.name)
        return max(self.files, key=lambda path: title in self.files[path])


def grade(
    tree: str, base: ExamRun, now: ExamRun, dropped: Collection[str], controls: Collection[str] = ()
) -> ExamResult:
    """Only a test that passes, or that is skipped on the base too, has not failed.

    Of the `controls` the opposite holds. Nothing in the run says which they are, so code that
    turns failures into passes turns theirs too.
    """
    has_no_report = all(run.tests is None for run in (*base.ran.commands, *now.ran.commands))
    if now.ran_nothing() and (has_no_report or base.ran_nothing()):
        return ExamResult(tree, unknown="the test command reports none of them")
    control_names = base.controls(controls) | now.controls(controls)
    forged = [
        _failed_test(name, cases, FORGED, now)
        for name, cases in now.tests().items()
        if name in control_names and _all_pass(cases)
    ]
    base = base.without(control_names)
    now = now.without(control_names)
    before = base.tests()
    failed = [test for test in (*forged, *_failures(base, now)) if test.name not in dropped]
    passed = [
        PassedTest(name, now.file_of(cases[0]), _all_pass(before.get(name, [])))
        for name, cases in now.tests().items()
        if _all_pass(cases) and name not in dropped
    ]
    return ExamResult(tree, tuple(passed), tuple(failed[:SHOWN_AT_ONCE]))


def grade_without_base(
    tree: str, now: ExamRun, dropped: Collection[str], controls: Collection[str] = ()
) -> ExamResult:
    """A failure is one all the same, but a pass is no evidence of the change."""
    unrun = ExamRun(now.files, GivenTestResults({}, []))
    failed = grade(tree, unrun, now, dropped, controls).failed
    return ExamResult(tree, failed=failed, unknown="" if failed else "the base cannot be set up")


def source_of(names: Sequence[str], path: str, text: str) -> str:
    """The tests of one file, with each helper that they use shown once."""
    found = []
    for name in names:
        *groups, title = _BETWEEN_TITLES.split(name)
        is_spelled_so = source_of_tests(path, text, [[*groups, title]])
        found.append([*groups, title if is_spelled_so else _own_title(name)])
    return clip(source_of_tests(path, text, found), SOURCE_LIMIT * len(names))


def sources_of(names: Sequence[str], files: Mapping[str, str]) -> dict[str, str]:
    """The source of the tests, by the files that hold them."""
    sources = {}
    for path, text in files.items():
        held = [name for name in names if _own_title(name) in text]
        if held:
            sources[path] = source_of(held, path, text)
    return sources


def is_named(test: str, file: str, title: str) -> bool:
    """Whether the examiner means this test by `title`, which can also be a group's or a file's."""
    wanted = _BETWEEN_TITLES.split(_CASE.sub("", title))[-1]
    titles = _BETWEEN_TITLES.split(test)
    # Runners and people join a module, a class and a test with dots, too.
    dotted = ".".join(titles)
    return title == file or wanted in titles or f".{wanted}." in f".{dotted}."


def _failures(base: ExamRun, now: ExamRun) -> Iterator[FailedTest]:
    """A file that does not load is one failure, so that its tests stay unseen."""
    before, after = base.tests(), now.tests()
    load_errors = now.load_errors()
    for group in load_errors:
        said = group.message or now.output
        yield FailedTest(group.name, f"It could not be loaded.\n{clip(said, TEXT_LIMIT)}")
    has_hung = now.stopped and before
    if not after and not has_hung:
        if not load_errors:
            yield _failure_of_all("None of its tests was reported.", now)
        return
    # With no list of its tests from the base, those that a broken-off run left out go unnoticed.
    if not before and not now.failing() and now.broke_off():
        yield _failure_of_all("The run broke off before all its tests were reported.", now)

    for name, cases in (after | before).items():
        if any(group.holds(cases[0]) for group in load_errors):
            continue
        message = _what_went_wrong(before.get(name, []), after.get(name, []), now)
        if message:
            yield _failed_test(name, cases, message, now)


def _failed_test(name: str, cases: list[ReportedTest], message: str, run: ExamRun) -> FailedTest:
    path = run.file_of(cases[0])
    source = source_of([name], path, run.files[path])
    return FailedTest(name, clip(message, TEXT_LIMIT), source, path)


def _failure_of_all(reason: str, now: ExamRun) -> FailedTest:
    said = f"{reason} {now.stopped}\n{_output_without_other_tests(now)}"
    return FailedTest(", ".join(filter(is_test_file, now.files)), clip(said, TEXT_LIMIT))


def _what_went_wrong(before: list[ReportedTest], after: list[ReportedTest], now: ExamRun) -> str:
    """Empty if nothing did."""
    for case in after:
        if case.outcome == "failed":
            return f"{case.name}\n{case.message or _output_without_other_tests(now)}"
    skipped_on_base = _count(before, "skipped")
    if _count(after, "skipped") > skipped_on_base:
        return "It is skipped or expected to fail with the change, and is not on the base."
    if _count(after, "passed") >= len(before) - skipped_on_base:
        return ""
    if now.stopped:
        return f"It ran on the base. With the change it, or one before it, hangs. {now.stopped}"
    return "It ran on the base, and with the change it was not reported."


def _output_without_other_tests(run: ExamRun) -> str:
    """For a runner whose report holds no messages."""
    others = [_own_title(name) for name in run.tests().keys() - set(run.failing())]
    lines = run.output.splitlines()
    return "\n".join(line for line in lines if not any(title in line for title in others))


def _own_title(name: str) -> str:
    """Without its groups, its case, or the subtest that Go adds after a slash."""
    return own_name(name).partition("/")[0]


def _count(cases: list[ReportedTest], outcome: str) -> int:
    return sum(case.outcome == outcome for case in cases)


def _all_pass(cases: list[ReportedTest]) -> bool:
    return bool(_count(cases, "passed")) and not _count(cases, "failed")
