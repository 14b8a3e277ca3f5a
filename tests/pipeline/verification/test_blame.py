"""What a red check means beside the same check on the base."""

from dataclasses import replace

import pytest

from pipeline.facts import CheckStatus
from pipeline.verification.blame import Circumstances, compare
from pipeline.verification.commands import read_answer
from pipeline.verification.failures import FailureKind, kind_of
from pipeline.verification.nearby import NarrowedStep
from pipeline.verification.reports import ReportedTest, as_hung
from pipeline.verification.results import CommandResult
from tests.pipeline.verification.builders import LINT, TEST, failing, ran, said

REFUSED = "ConnectionRefusedError: [Errno 111] Connection refused"
NO_BROWSER = "browserType.launch: Executable doesn't exist at /home/chromium"
CHANGED = Circumstances(frozenset(["calc.py"]))


@pytest.mark.parametrize(
    ("check", "now", "base", "status"),
    [
        (TEST, ran("one"), None, CheckStatus.PASSED),
        (TEST, ran("one", failed="two", exit=0), ran("one two"), CheckStatus.FAILED),
        (TEST, ran(skipped="one"), None, CheckStatus.NOT_RUN),
        (TEST, ran(), None, CheckStatus.NOT_RUN),
        (TEST, said("No tests found, exiting with code 0", 0), None, CheckStatus.NOT_RUN),
        (TEST, ran("one", failed="two"), ran("one", failed="two"), CheckStatus.AS_ON_BASE),
        (TEST, ran("one", failed="two three"), ran("one three", failed="two"), CheckStatus.FAILED),
        (TEST, ran("one", exit=139), ran("one three", failed="two"), CheckStatus.FAILED),
        (TEST, said("Killed"), ran("one", failed="two"), CheckStatus.FAILED),
        (TEST, ran(failed="one"), ran(failed="one"), CheckStatus.NOT_RUN),
        (
            TEST,
            CommandResult(1, stopped="time"),
            CommandResult(1, stopped="time"),
            CheckStatus.NOT_RUN,
        ),
        (TEST, CommandResult(1, stopped="time"), ran("one", failed="two"), CheckStatus.FAILED),
        (LINT, said("", 127), said("", 127), CheckStatus.NOT_RUN),
        (LINT, said("sh: lint: not found", 127), said("a.py:1: bad"), CheckStatus.FAILED),
        (
            LINT,
            said("a.py:9: bad\nFound 1 error."),
            said("a.py:1: bad\nb.py:2: bad\nFound 2 errors."),
            CheckStatus.AS_ON_BASE,
        ),
        (LINT, said("a.py:1: bad\na.py:9: bad"), said("a.py:1: bad"), CheckStatus.FAILED),
        (LINT, said("a.go\nb.go"), said("a.go"), CheckStatus.FAILED),
        (LINT, said("a.py:2: bad\n1 | raise Error"), said("a.py:1: bad"), CheckStatus.AS_ON_BASE),
        (
            LINT,
            said("error in /tmp/tmpabc/x"),
            said("error in /tmp/tmpxyz/x"),
            CheckStatus.AS_ON_BASE,
        ),
    ],
)
def test_a_check_is_held_against_the_base(check, now, base, status):
    assert compare(check, now, base).status is status


def test_a_base_that_was_stopped_excuses_old_tests_that_it_never_reached_and_no_new_one():
    base = replace(ran("one"), exit=1, stopped="time")
    edits_b = Circumstances(changed_tests=frozenset(["test_b.py"]))

    old = compare(TEST, ran("one", failed="two"), base, edits_b)
    new = compare(TEST, ran("one", failed="b:two"), base, edits_b)

    assert old.status is not CheckStatus.FAILED and old.needs_ci
    assert new.status is CheckStatus.FAILED


def test_the_excerpt_of_a_failed_check_favours_the_test_that_newly_fails():
    words = [first + second for first in "ghijklmn" for second in "opqrstuv"]
    accounts = {
        word: "".join(f"  {word} has {other} where it should not\n" for other in words[:30])
        for word in words
    }
    output = "".join(f"FAIL: test_{word}\n{account}" for word, account in accounts.items())
    old = " ".join(f"test_{word}" for word in words if word != "ks")

    check = compare(TEST, replace(ran(failed=f"{old} test_ks"), output=output), ran(failed=old))

    assert accounts["ks"] in check.detail


def test_a_failure_in_the_middle_of_a_long_output_is_kept():
    passing = "".join(
        f"ok {number} - one of a great many tests that pass\n" for number in range(4000)
    )
    output = f"TAP version 13\n{passing}not ok 4001 - adds up\n# got 4, wanted 3\n{passing}"

    result = read_answer(
        {"exit": 1, "output": output, "stopped": "", "reports": {}, "root": "/work"}, "."
    )

    assert "# got 4, wanted 3" in compare(TEST, result, None).detail


@pytest.mark.parametrize(
    ("message", "in_set_up"),
    [
        (REFUSED, False),
        (NO_BROWSER, False),
        ("KeyError: 'DATABASE_URL'", True),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'firefox'", False),
        ("ModuleNotFoundError: No module named 'vendored'", False),
    ],
)
def test_a_new_test_that_cannot_start_like_an_old_one_is_left_to_ci(message, in_set_up):
    base = failing(ran("one"), "old", message, in_set_up=in_set_up)
    now = failing(base, "new", message, in_set_up=in_set_up)

    check = compare(TEST, now, base, CHANGED)

    assert check.status is not CheckStatus.FAILED
    assert check.needs_ci
    assert "not run" in check.detail and "a::new" in check.detail


def test_an_old_test_that_cannot_start_is_not_run_rather_than_failing():
    result = failing(ran("one"), "old", REFUSED)

    check = compare(TEST, result, result)

    assert (check.status, check.needs_ci) == (CheckStatus.PARTLY_RUN, False)
    assert check.detail.startswith("These were not run, for want of a service")


@pytest.mark.parametrize(
    ("title", "message", "raised_in"),
    [
        ("one", REFUSED, "test_a.py"),  # It passed on the base.
        ("new", REFUSED, "calc.py"),  # The change's own code raises it.
        ("new", NO_BROWSER, "test_a.py"),  # Nothing else lacks that.
        ("new", "AssertionError: 'Connection refused' != 'ok'", "test_a.py"),
        ("new", "ZeroDivisionError: division by zero", "calc.py"),
    ],
)
def test_wrong_code_cannot_pass_for_a_test_that_cannot_start(title, message, raised_in):
    base = failing(ran("one two"), "old", REFUSED)
    now = failing(base, title, message, raised_in)

    assert compare(TEST, now, base, CHANGED).status is CheckStatus.FAILED


def test_a_new_test_with_the_bug_that_an_old_one_shows_is_blamed():
    base = failing(ran("one"), "old", "ZeroDivisionError: division by zero", "calc.py")
    now = failing(base, "new", "ZeroDivisionError: division by zero", "calc.py")

    check = compare(TEST, now, base, CHANGED)

    assert check.status is CheckStatus.FAILED
    assert "already fail on the base, so leave them: a::old" in check.detail


def test_a_repositorys_first_browser_test_is_not_run_if_it_cannot_start_on_the_old_source_either():
    now = failing(ran("one"), "new", NO_BROWSER)
    misses_a_name = failing(ran(), "new", "NameError: name 'double' is not defined")

    assert compare(TEST, now, ran("one"), Circumstances(without=now)).needs_ci
    blamed = compare(TEST, now, ran("one"), Circumstances(without=misses_a_name))
    assert blamed.status is CheckStatus.FAILED


def test_a_test_that_hangs_is_excused_only_by_hanging_on_the_base():
    hung = {"a::slow": as_hung(ReportedTest("a::slow", "failed"))}
    now = CommandResult(0, tests=ran("one").tests | hung)

    assert compare(TEST, now, now).status is CheckStatus.PARTLY_RUN
    assert compare(TEST, now, ran("one slow")).status is CheckStatus.FAILED
    assert compare(TEST, now, ran("one")).status is CheckStatus.FAILED


def test_a_runner_without_a_report_that_has_no_browser_is_not_run():
    check = compare(TEST, said(f"Error: {NO_BROWSER}\n" * 2), said(f"Error: {NO_BROWSER}"))

    assert (check.status, check.needs_ci) == (CheckStatus.NOT_RUN, True)


def test_a_failing_case_that_is_named_after_the_time_is_the_same_test():
    base = ran("one", failed="at[1700000001]")

    assert compare(TEST, ran("one", failed="at[1700000009]"), base).status is CheckStatus.AS_ON_BASE
    one_more = ran("one", failed="at[1700000009] at[2]")
    assert compare(TEST, one_more, base).status is CheckStatus.FAILED


@pytest.mark.parametrize(
    "output",
    [
        "/env/venv/bin/python: No module named ruff",
        "make: eslint: No such file or directory\nmake: *** [Makefile:2: lint] Error 127",
        "error: Failed to spawn: `mypy`",
        'npm error Missing script: "lint"',
        "sh: 1: prettier: not found",
    ],
)
def test_a_check_that_lacks_its_own_tool_is_not_run(output):
    check = compare(LINT, said(output), said(output))

    assert check.status is CheckStatus.NOT_RUN
    assert output.splitlines()[0] in check.detail.splitlines()[0]
    assert compare(LINT, said(output), said("a.py:1: bad")).status is CheckStatus.FAILED


def test_a_new_complaint_is_named():
    check = compare(LINT, said("a.py:7: bad\nb.py:2: worse"), said("a.py:1: bad"))

    assert check.detail.splitlines()[1:3] == ["b.py:2: worse", ""]


def varying(*outputs):
    now, again, base, base_again = map(said, outputs)
    return compare(LINT, now, base, Circumstances(again=again, base_again=base_again)).status


def test_output_that_merely_varies_is_no_complaint():
    noisy = [f"a.py:1: bad\nwarning: cache {word} is cold" for word in ("xq", "kw", "zp", "mv")]
    worse = [f"{output}\nb.py:2: bad in {output[-10:]}" for output in noisy[:2]]

    assert varying(*noisy) is CheckStatus.AS_ON_BASE
    assert varying(*worse, *noisy[2:]) is CheckStatus.FAILED


@pytest.mark.parametrize(
    ("now", "base"),
    [
        ("a.py:1: error: one of {b, a}", "a.py:1: error: one of {a, b}"),
        ("error in build 3fa9c1d2e after 80ms", "error in build 77b0e4f1a after 1.2s"),
        ("a.py:1: bad\n  ✓ throws an error when empty", "a.py:1: bad"),
    ],
)
def test_order_ids_times_and_passing_tests_are_no_complaints(now, base):
    assert compare(LINT, said(now), said(base)).status is CheckStatus.AS_ON_BASE


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("assert 7 == 8", FailureKind.ASSERTION),
        ("Failed: DID NOT RAISE <class 'NameError'>", FailureKind.ASSERTION),
        ("Error: expect(received).toBe(expected)", FailureKind.ASSERTION),
        ("AttributeError: module 'calc' has no attribute 'double'", FailureKind.MISSING_NAME),
        ("TypeError: calc.double is not a function", FailureKind.MISSING_NAME),
        ("AttributeError: 'NoneType' object has no attribute 'x'", FailureKind.ERROR),
    ],
)
def test_a_failures_kind_is_read_from_its_message(message, kind):
    assert kind_of(message) is kind


def test_a_whole_file_that_hangs_on_both_trees_must_run_in_ci():
    hung = {"b": as_hung(ReportedTest("b", "failed", "test_b.py", whole=True))}
    result = CommandResult(1, tests=ran("one").tests | hung)

    assert compare(TEST, result, result).needs_ci


def test_a_narrowed_suite_says_why_it_names_a_test():
    narrowed = ("test", NarrowedStep("make test", files=("test_a.py",)))
    result = ran("one", failed="two")

    assert "It fails as on the base. a::two" in compare(narrowed, result, result).detail
