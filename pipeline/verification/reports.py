"""Ask test runners for their own reports, and read them.

A report comes from the sandbox, so it may hold anything.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import ParseError

import msgspec

from guardrails.secrets import redact
from pipeline.text.characters import without_escapes
from pipeline.verification import tap
from pipeline.verification.failures import FailureKind, kind_of

ReportedOutcome = Literal["passed", "failed", "skipped"]

MESSAGE_LIMIT = 2000

_REPORTERS = Path(__file__).parent.parent / "bundled/reporters"
_JUNIT_FILES = r"(?i)(^|/)(TEST-[^/]*|[^/]*(junit|report|results?|pytest)[^/]*)\.xml$"
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, ParseError)
_SEVERITY = {"skipped": 0, "passed": 1, "failed": 2}
_OUTCOMES: dict[str, ReportedOutcome] = {
    "passed": "passed",
    "pass": "passed",
    "ok": "passed",
    "failed": "failed",
    "fail": "failed",
    "FAILED": "failed",
}
_AVAS_SEPARATOR = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} "  # After the file's name.
_CARGO = re.compile(
    r"(?m)^ +Running (?:unittests )?(?P<file>\S+) \(.*/(?P<target>\w+)-\w+\)$"
    r"|^ +Doc-tests (?P<crate>\S+)$"
    r"|^test (?P<name>.+?)(?: \(line \d+\))?(?: - (?:should panic|compile.*))?"
    r" \.\.\. (?P<outcome>ok|FAILED|ignored)"
)
_CARGO_FAILURE = re.compile(r"(?m)^---- (?P<name>.+) stdout ----\n+(?P<message>(?:.+\n)*)")
_STACK_FRAME = re.compile(r"(?m)^\s+at .*\n?")
_FRAME_FILE = re.compile(r"(?m)^\s+at (?:.*\()?(?:file://)?(/[^:)\n]+)")
_INSTALLED = re.compile(r"/(node_modules|site-packages)/")


@dataclass(frozen=True)
class ReportedTest:
    name: str
    outcome: ReportedOutcome
    file: str = ""  # From the repository's root, if the runner tells.
    whole: bool = False  # No test, but a file, class or package that could not be loaded.
    message: str = ""  # Of a failure, without its stack.
    failure: FailureKind | None = None
    raised_in: str = ""  # The innermost of the repository's files in the failure's stack.

    def holds(self, test: "ReportedTest") -> bool:
        """Whether this is the file, class or package that `test` is in."""
        return self.whole and test.name.startswith((f"{self.name}.", f"{self.name}::"))


@dataclass(frozen=True)
class Selection:
    """The tests to run. A runner that cannot be narrowed runs more, never fewer."""

    only: tuple[str, ...] | None = None  # Test files. None is all.
    skip: tuple[str, ...] = ()  # The names of tests.
    patience: float = 600  # The seconds after which one test counts as hanging.


def request(selection: Selection) -> dict[str, Any]:
    """The arguments of the executor's `check` that make each runner report, whatever wraps it.

    Each runner's hook takes the variables out again before a test can see them.
    """
    env = {
        "NODE_OPTIONS": "--require={reports}/hooks/preload.cjs {NODE_OPTIONS}",
        "RUBYOPT": "-r{reports}/hooks/startup.rb {RUBYOPT}",
        "PYTHONPATH": "{reports}/hooks/python:{PYTHONPATH}",
        "PATH": "{reports}/hooks/bin:{PATH}",
    }
    files = _hooks() | {"hooks/selection.json": msgspec.json.encode(selection).decode()}
    return {"env": env, "files": files, "junit": _JUNIT_FILES, "patience": selection.patience}


@cache
def _hooks() -> dict[str, str]:
    hooks = {}
    for file in _REPORTERS.iterdir():
        if file.name == "shim.py":
            for program in ("node", "bun", "go", "cargo"):
                hooks[f"hooks/bin/{program}"] = file.read_text()
        elif file.name == "sitecustomize.py":  # Alone in a folder, as Python can import from it.
            hooks["hooks/python/sitecustomize.py"] = file.read_text()
        elif file.is_file():
            hooks[f"hooks/{file.name}"] = file.read_text()
    return hooks


def read(
    output: str, files: Mapping[str, str], root: str, cwd: str = "."
) -> dict[str, ReportedTest] | None:
    """The tests by name, or None if no runner reported.

    `root` is the repository's folder in the sandbox. A test that is reported twice keeps its
    worse outcome.
    """
    reports = _reports(output, files)
    if not reports:
        return None
    tests: dict[str, ReportedTest] = {}
    for reader, text in reports:
        with suppress(*_MALFORMED):
            for reported in reader(text):
                test = _relative_to_root(reported, root, cwd)
                known = tests.get(test.name)
                if known is None or _is_worse(test, known):
                    tests[test.name] = test
    return tests


def unfinished(files: Mapping[str, str], root: str, cwd: str = ".") -> list[ReportedTest]:
    """The tests that had started and not ended when the run did."""
    running: dict[str, ReportedTest] = {}
    for name, text in files.items():
        if not name.endswith(".cases"):
            continue
        with suppress(*_MALFORMED):
            for line in _json_lines(text):
                test = _relative_to_root(_case(line), root, cwd)
                if line["outcome"] == "started":
                    running[test.name] = test
                else:
                    running.pop(test.name, None)
    return list(running.values())


def as_hung(test: ReportedTest) -> ReportedTest:
    message = "It hangs, and was stopped."
    return replace(test, outcome="failed", message=message, failure=FailureKind.HANG)


_Reader = Callable[[str], Iterator[ReportedTest]]


def _reports(output: str, files: Mapping[str, str]) -> list[tuple[_Reader, str]]:
    """Each report with its reader. Frankie's own formats come first, as they say the most."""
    readers: dict[str, _Reader] = {
        ".cases": _cases,
        ".jest": _jest,
        ".go": _go,
        ".tap": _node_tap,
        ".xml": _junit,
    }
    reports = []
    for suffix, reader in readers.items():
        reports += [(reader, text) for name, text in files.items() if name.endswith(suffix)]
    if re.search(r"(?m)^test result: ", output):
        reports.append((_cargo, output))
    if not reports and re.search(r"(?m)^TAP version \d+$", output):
        reports.append((_tap, output))
    return reports


def _is_worse(test: ReportedTest, known: ReportedTest) -> bool:
    return test.failure is FailureKind.HANG or _SEVERITY[test.outcome] > _SEVERITY[known.outcome]


def _relative_to_root(test: ReportedTest, root: str, cwd: str) -> ReportedTest:
    file = test.file
    if file and cwd != "." and not file.startswith("/"):
        file = f"{cwd}/{file}"
    return replace(
        test,
        name=_storable(test.name.replace(f"{root}/", ""))[:500],
        file=_storable(file.removeprefix(f"{root}/")),
        message=_storable(test.message.replace(f"{root}/", "")),
        raised_in=_storable(test.raised_in.removeprefix(f"{root}/")),
    )


def _storable(text: str) -> str:
    """Tests of text handling have half a surrogate pair in their names, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def _explained(test: ReportedTest, message: str, in_set_up: bool = False) -> ReportedTest:
    """The test with the message and the kind of its failure, if it failed."""
    if test.outcome != "failed":
        return test
    plain = _STACK_FRAME.sub("", without_escapes(message[: 4 * MESSAGE_LIMIT]))
    plain = redact(plain).strip()[:MESSAGE_LIMIT]
    files = [file for file in _FRAME_FILE.findall(message) if not _INSTALLED.search(file)]
    raised_in = next((file for file in files if "/work/" in file), "")
    return replace(test, message=plain, failure=kind_of(plain, in_set_up), raised_in=raised_in)


def _in_file(file: str, title: str, outcome: str, whole: bool = False) -> ReportedTest:
    name = "::".join(filter(None, [file, title]))
    return ReportedTest(name, _OUTCOMES.get(outcome, "skipped"), file, whole)


def _json_lines(text: str) -> Iterator[Any]:
    for line in text.split("\n"):
        if line:
            yield json.loads(line)


def _case(line: Mapping[str, Any]) -> ReportedTest:
    whole = bool(line.get("whole"))
    test = _in_file(line.get("file", ""), line.get("title", ""), line["outcome"], whole)
    return replace(test, name=line.get("name", test.name))


def _cases(text: str) -> Iterator[ReportedTest]:
    """The format of Frankie's own hooks."""
    for line in _json_lines(text):
        if line["outcome"] in ("started", "planned"):
            continue
        test = _case(line)
        if line["outcome"] == "hung":
            yield as_hung(test)
        elif not (test.whole and test.outcome == "passed"):  # node:test passes an empty file.
            yield _explained(test, line.get("message", ""), bool(line.get("in_setup")))


def _junit(text: str) -> Iterator[ReportedTest]:
    for element in ElementTree.fromstring(text).iter("testcase"):
        problems = [child for child in element if child.tag in ("failure", "error")]
        outcome: ReportedOutcome = "passed"
        message = ""
        if problems:
            outcome = "failed"
            said = problems[0].get("message") or problems[0].text
            message = ": ".join(filter(None, [problems[0].get("type"), said]))
        elif element.find("skipped") is not None:
            outcome = "skipped"
        group = element.get("classname")
        name = "::".join(filter(None, [group, element.get("name")]))
        whole = not group and outcome != "passed"
        yield _explained(ReportedTest(name, outcome, element.get("file", ""), whole), message)


def _jest(text: str) -> Iterator[ReportedTest]:
    """Vitest writes the same format."""
    for file in json.loads(text)["testResults"]:
        results = file["assertionResults"]
        for result in results:
            title = " > ".join(filter(None, [*result["ancestorTitles"], result["title"]]))
            test = _in_file(file["name"], title, result["status"])
            yield _explained(test, "\n".join(result.get("failureMessages") or ()))
        has_failed_test = any(result["status"] == "failed" for result in results)
        if file["status"] == "failed" and not has_failed_test:
            whole = _in_file(file["name"], "", "failed", whole=True)
            yield _explained(whole, file.get("message", ""))


def _go(text: str) -> Iterator[ReportedTest]:
    with_failed_test = set()
    for event in _json_lines(text):  # A package's own event follows those of its tests.
        outcome = _OUTCOMES.get(event["Action"], "skipped")
        package = event["Package"]
        message = event.get("Message", "")
        if "Test" in event:
            yield _explained(ReportedTest(f"{package}::{event['Test']}", outcome), message)
            if outcome == "failed":
                with_failed_test.add(package)
        elif outcome == "failed" and package not in with_failed_test:
            yield _explained(ReportedTest(package, outcome, whole=True), message)


def _cargo(output: str) -> Iterator[ReportedTest]:
    messages = {found["name"]: found["message"] for found in _CARGO_FAILURE.finditer(output)}
    target = ""
    file = ""
    for line in _CARGO.finditer(output):
        if line["name"]:
            outcome = _OUTCOMES.get(line["outcome"], "skipped")
            test = ReportedTest(f"{target}::{line['name']}", outcome, file)
            yield _explained(test, messages.get(line["name"], ""))
        else:
            target = line["target"] or line["crate"]
            # A unit test may be in any file of its crate.
            file = line["file"] if "tests/" in (line["file"] or "") else ""


def _tap(output: str) -> Iterator[ReportedTest]:
    return _tap_results(tap.parse(output), [])


def _tap_results(results: Sequence[tap.TapResult], groups: list[str]) -> Iterator[ReportedTest]:
    """A name includes those of its groups, as many groups have a test that "should work"."""
    for result in results:
        titles = [*groups, *result.name.split(_AVAS_SEPARATOR)]
        yield from _tap_results(result.inside, titles)
        yield _explained(ReportedTest(" > ".join(titles), _tap_outcome(result)), result.detail)


def _node_tap(text: str) -> Iterator[ReportedTest]:
    for file in tap.parse(text):
        yield from _node_tap_tests(file, file.name, [])


def _node_tap_tests(result: tap.TapResult, file: str, titles: list[str]) -> Iterator[ReportedTest]:
    """The innermost subtests. The lines in them are assertions, whose names often hold values."""
    subtests = [one for one in result.inside if one.is_subtest or one.is_skipped]
    for subtest in subtests:
        yield from _node_tap_tests(subtest, file, [*titles, subtest.name])
    own_failures = [one for one in result.inside if one.has_failed and not one.is_subtest]
    is_explained = not result.has_failed or any(one.has_failed for one in subtests)
    if any(one.is_subtest for one in subtests) and is_explained and not own_failures:
        return
    cause = next(iter(own_failures), result)
    is_assertion = cause is not result and "tapCaught" not in cause.detail
    message = f"{'AssertionError: ' if is_assertion else ''}{cause.name}{cause.detail}"
    whole = not titles and not result.inside
    yield _explained(_in_file(file, " > ".join(titles), _tap_outcome(result), whole), message)


def _tap_outcome(result: tap.TapResult) -> ReportedOutcome:
    if result.is_skipped:
        return "skipped"
    return "failed" if result.has_failed else "passed"
