"""Learn from a test runner which tests passed."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal
from xml.etree import ElementTree

Outcome = Literal["passed", "failed", "skipped"]

# The executor replaces {reports} with a folder, and returns the files that it finds there afterwards.
ENVIRONMENT = {"PYTEST_ADDOPTS": "--junitxml={reports}/pytest.xml --continue-on-collection-errors"}

_UNITTEST_NAME = r"(?P<method>[\w.]+) \((?P<case>[\w.]+)\)"
_UNITTEST_RAN = re.compile(rf"(?m)^{_UNITTEST_NAME}(?:\n.*?)?? \.\.\. (?P<skipped>skipped|expected failure)?")
_UNITTEST_FAILED = re.compile(rf"(?m)^(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_UNITTEST_NAME}")
_TAP = re.compile(r"(?m)^ *(?P<failed>not )?ok \d+ - (?P<name>.*?)(?P<skipped> # (?:SKIP|TODO).*)?$")


def reporting(command: str) -> str:
    """The same command, made to name each test where the environment cannot ask for that."""
    return re.sub(r"(-m unittest(?: discover)?)(?=\s|$)", r"\1 -v", command)


def read_report(output: str, files: Mapping[str, str]) -> dict[str, Outcome]:
    tests: dict[str, Outcome] = {}
    for name, outcome in [pair for text in files.values() for pair in _junit(text)] or _printed(output):
        tests[name] = "failed" if tests.get(name) == "failed" else outcome
    return tests


def _junit(text: str) -> Iterator[tuple[str, Outcome]]:
    try:
        cases = ElementTree.fromstring(text).iter("testcase")
    except ElementTree.ParseError:
        return
    for case in cases:
        name, marks = "::".join(filter(None, [case.get("classname"), case.get("name")])), {child.tag for child in case}
        yield name, "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"


def _printed(output: str) -> Iterator[tuple[str, Outcome]]:
    if re.search(r"(?m)^Ran \d+ tests? in ", output):
        for test in _UNITTEST_RAN.finditer(output):
            yield _unittest_name(test), "skipped" if test["skipped"] else "passed"
        yield from ((_unittest_name(test), "failed") for test in _UNITTEST_FAILED.finditer(output))
    for test in _TAP.finditer(output):
        yield test["name"], "skipped" if test["skipped"] else "failed" if test["failed"] else "passed"


def _unittest_name(test: re.Match[str]) -> str:
    if "_FailedTest" in test["case"]:  # A module that could not be imported.
        return test["method"]
    return f"{test['case'].removesuffix('.' + test['method'])}::{test['method']}"
