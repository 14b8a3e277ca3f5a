"""Run at the start of each Python in a check: gives pytest's report a name, and has unittest write one."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing typing would slow down every start.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

IN_TEST = (
    "PYTEST_CURRENT_TEST",
    "CHECK_IN_TEST",
)  # A runner that a test starts is none of the repository's tests.


def describe(test: Any) -> dict[str, Any]:
    test = getattr(test, "test_case", test)  # A subtest counts for its test.
    kind, (group, _, method) = type(test).__name__, test.id().rpartition(".")
    if kind == "_FailedTest":
        return {"name": test._testMethodName, "whole": True}
    if kind == "_ErrorHolder":  # Such as "setUpClass (module.Class)".
        return {"name": test.id().partition("(")[2].rstrip(")"), "whole": True}
    module = sys.modules.get(type(test).__module__)
    return {"name": f"{group}::{method}", "file": getattr(module, "__file__", None) or ""}


def cases(result: Any) -> Iterator[dict[str, Any]]:
    failed = [test for test, _ in (*result.errors, *result.failures)] + result.unexpectedSuccesses
    skipped = [
        test
        for test, _ in (*result.skipped, *result.expectedFailures)
        if not hasattr(test, "test_case")
    ]
    left_out = {describe(test)["name"] for test in (*failed, *skipped)}
    yield from (
        {**case, "outcome": "passed"} for case in result.started if case["name"] not in left_out
    )
    yield from ({**describe(test), "outcome": "skipped"} for test in skipped)
    yield from ({**describe(test), "outcome": "failed"} for test in failed)


def instrument(results: Any) -> None:
    import json

    start_test = results.startTest

    def begin(self: Any) -> None:
        if hasattr(self, "stream") and not any(name in os.environ for name in IN_TEST):
            os.environ[IN_TEST[1]] = "1"
            # Made now, so that a run which is cut short has an empty report.
            self.started, self.report = [], open(f"{os.environ['CHECK_REPORT']}.cases", "a")  # noqa: PTH123, SIM115

    def note(self: Any, test: Any) -> None:
        if hasattr(self, "started"):
            self.started.append(describe(test))
        start_test(self, test)

    def end(self: Any) -> None:
        if hasattr(self, "started"):
            os.environ.pop(IN_TEST[1], None)
            with self.report:
                self.report.writelines(json.dumps(case) + "\n" for case in cases(self))

    results.startTestRun, results.startTest, results.stopTestRun = begin, note, end


class Watcher:
    """Finds nothing. It only learns when unittest has defined its results."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "unittest.case":
            instrument(sys.modules["unittest.result"].TestResult)


if __name__ == "startup":
    nested = any(name in os.environ for name in IN_TEST)
    os.environ["CHECK_REPORT"] = f"{os.environ['CHECK_REPORTS']}/{'nested/' * nested}{os.getpid()}"
    sys.meta_path.insert(0, Watcher())
