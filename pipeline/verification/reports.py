"""Ask test runners for their own reports, and read them. A report comes from the sandbox, so it may be anything."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import msgspec

ReportedOutcome = Literal["passed", "failed", "skipped"]

_REPORTERS = Path(__file__).parent.parent / "bundled/reporters"
_PAST_FAILURES = "--continue-on-collection-errors --maxfail=0"  # One must not hide the next.
_RANK = {"skipped": 0, "passed": 1, "failed": 2}
_OUTCOMES: dict[str, ReportedOutcome] = {
    **dict.fromkeys(("passed", "pass", "ok"), "passed"),
    **dict.fromkeys(("failed", "fail", "FAILED"), "failed"),
}
_TAP = re.compile(
    r"(?m)^(?P<indent> *)(?:(?P<begins># Subtest: )|(?P<failed>not )?ok \d+ (?:- )?)"
    r"(?P<name>.*?)(?P<skipped> # (?:SKIP|TODO).*)?$"
)
_CARGO = re.compile(
    r"(?m)^ +(?:Running (?:unittests )?(?P<file>\S+) \(.*/(?P<target>\w+)-\w+\)|Doc-tests (?P<crate>\S+))$"
    r"|^test (?P<name>.+?)(?: \(line \d+\))?(?: - (?:should panic|compile.*))? \.\.\. (?P<outcome>ok|FAILED|ignored)"
)


@dataclass(frozen=True)
class ReportedTest:
    name: str
    outcome: ReportedOutcome
    file: str = ""  # From the repository's root, if the runner tells.
    whole: bool = False  # No test, but a file, class or package that could not be loaded.

    def holds(self, test: "ReportedTest") -> bool:
        return self.whole and test.name.startswith((f"{self.name}.", f"{self.name}::"))


@cache
def asking() -> dict[str, Any]:
    """The arguments of the executor's `check` that make each runner report, whatever wraps it."""
    files = {
        f"hooks/{file.name}": file.read_text() for file in _REPORTERS.iterdir() if file.is_file()
    }
    shim = files.pop("hooks/shim.py")
    env = {
        "CHECK_REPORTS": "{reports}",
        "CHECK_REPORT": "{reports}/pytest",
        "CHECK_STARTUP": "{reports}/hooks/startup.py",
        "PYTEST_ADDOPTS": f"--junitxml=$CHECK_REPORT.xml -o junit_family=xunit1 {_PAST_FAILURES}",
        "NODE_OPTIONS": "--require={reports}/hooks/preload.cjs",
        "RUBYOPT": "-r{reports}/hooks/startup.rb",
        "PATH": "{reports}/hooks/bin:{PATH}",
    }
    junit = r"(?i)(^|/)(TEST-[^/]*|[^/]*(junit|report|results?|pytest)[^/]*)\.xml$"
    return {
        "env": env,
        "files": files | {f"hooks/bin/{name}": shim for name in ("node", "go", "cargo")},
        "junit": junit,
    }


def to_the_end(command: str) -> str:
    """The same command, without the options with which pytest stops at the first failure."""
    stops = re.compile(r" (-x|--exitfirst|--maxfail[= ]\d+)(?= |$)")
    return re.sub(r"\bpytest [^;&|]*", lambda call: stops.sub("", call[0]), command)


def read(
    output: str, files: Mapping[str, str], root: str, cwd: str = "."
) -> dict[str, ReportedTest] | None:
    """The tests by name, or None if no runner reported. `root` is the repository's folder in the sandbox."""
    readers = [
        (_READERS[kind], text)
        for name, text in files.items()
        if (kind := name.rpartition(".")[2]) in _READERS
    ]
    if re.search(r"(?m)^test result: ", output):
        readers.append((_cargo, output))
    if not readers and re.search(r"(?m)^TAP version \d+$", output):
        readers.append((_tap, output))
    tests: dict[str, ReportedTest] = {}
    for reader, text in readers:
        with suppress(ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError):
            for case in (_placed(case, root, cwd) for case in reader(text)):
                tests[case.name] = max(
                    tests.get(case.name, case), case, key=lambda one: _RANK[one.outcome]
                )
    return tests if readers else None


def _placed(case: ReportedTest, root: str, cwd: str) -> ReportedTest:
    file = (
        case.file
        if not case.file or cwd == "." or case.file.startswith("/")
        else f"{cwd}/{case.file}"
    )
    return replace(
        case, name=case.name.replace(f"{root}/", "")[:500], file=file.removeprefix(f"{root}/")
    )


def _titled(file: str, title: str, outcome: str, whole: bool = False) -> ReportedTest:
    return ReportedTest(
        "::".join(filter(None, [file, title])), _OUTCOMES.get(outcome, "skipped"), file, whole
    )


def _lines(text: str) -> Iterator[Any]:
    return map(msgspec.json.decode, filter(None, text.split("\n")))


def _cases(text: str) -> Iterator[ReportedTest]:
    for line in _lines(text):
        case = _titled(
            line.get("file", ""), line.get("title", ""), line["outcome"], bool(line.get("whole"))
        )
        if (
            not case.whole or case.outcome != "passed"
        ):  # To node:test, a file with no test in it is a passing test.
            yield replace(case, name=line.get("name", case.name))


def _junit(text: str) -> Iterator[ReportedTest]:
    for test in ElementTree.fromstring(text).iter("testcase"):
        group, marks = test.get("classname"), {child.tag for child in test}
        outcome: ReportedOutcome = (
            "failed"
            if marks & {"failure", "error"}
            else "skipped"
            if "skipped" in marks
            else "passed"
        )
        name = "::".join(filter(None, [group, test.get("name")]))
        yield ReportedTest(
            name, outcome, test.get("file", ""), whole=not group and outcome != "passed"
        )


def _jest(text: str) -> Iterator[ReportedTest]:
    """Vitest writes the same format."""
    for file in msgspec.json.decode(text)["testResults"]:
        tests = file["assertionResults"]
        for test in tests:
            title = " > ".join(filter(None, [*test["ancestorTitles"], test["title"]]))
            yield _titled(file["name"], title, test["status"])
        if file["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
            yield _titled(file["name"], "", "failed", whole=True)


def _go(text: str) -> Iterator[ReportedTest]:
    ends = [event for event in _lines(text) if event["Action"] in ("pass", "fail", "skip")]
    explained = {
        event["Package"] for event in ends if event["Action"] == "fail" and "Test" in event
    }
    for event in ends:
        if "Test" in event:
            yield ReportedTest(
                f"{event['Package']}::{event['Test']}", _OUTCOMES.get(event["Action"], "skipped")
            )
        elif event["Action"] == "fail" and event["Package"] not in explained:
            yield ReportedTest(event["Package"], "failed", whole=True)


def _cargo(output: str) -> Iterator[ReportedTest]:
    target = file = ""
    for line in _CARGO.finditer(output):
        if line["name"]:
            yield ReportedTest(
                f"{target}::{line['name']}", _OUTCOMES.get(line["outcome"], "skipped"), file
            )
        else:
            target, file = (
                line["target"] or line["crate"],
                line["file"] if "tests/" in (line["file"] or "") else "",
            )


def _tap(output: str) -> Iterator[ReportedTest]:
    """A name includes those of its groups, as many groups have a test that "should work"."""
    groups: dict[int, str] = {}
    for line in _TAP.finditer(output):
        groups = {indent: name for indent, name in groups.items() if indent < len(line["indent"])}
        if line["begins"]:
            groups[len(line["indent"])] = line["name"]
        else:
            outcome: ReportedOutcome = (
                "skipped" if line["skipped"] else "failed" if line["failed"] else "passed"
            )
            yield ReportedTest(" > ".join([*groups.values(), line["name"]]), outcome)


_READERS: dict[str, Callable[[str], Iterator[ReportedTest]]] = {
    "cases": _cases,
    "xml": _junit,
    "jest": _jest,
    "go": _go,
}
