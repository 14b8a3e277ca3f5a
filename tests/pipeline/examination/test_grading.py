import pytest

from pipeline.examination.grading import ExamRun, grade, grade_without_base, is_named
from pipeline.examination.untouched import untouched_files
from pipeline.profile.model import RepoStep
from pipeline.verification.given_tests import GivenTestResults
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import CommandResult

PATH = "tests/test_exam.py"
FILES = {PATH: "def test_one():\n    assert f(1)\n\ndef test_two():\n    assert f(2)\n"}
CANNOT_LOAD = ReportedTest("exam", "failed", PATH, whole=True, message="No module named f")


def ran(*cases, stopped="", exit=None, output="", **outcomes):
    named = [ReportedTest(f"exam::{name}", outcome, PATH) for name, outcome in outcomes.items()]
    tests = {test.name: test for test in (*cases, *named)}
    red = any(test.outcome == "failed" for test in tests.values())
    command = CommandResult(int(red) if exit is None else exit, output, stopped, tests)
    return ExamRun(FILES, GivenTestResults(tests, [command]))


def cases(*outcomes, tag=""):
    return [ReportedTest(f"exam::test_one[{tag}{n}]", one, PATH) for n, one in enumerate(outcomes)]


def failures(base, now, dropped=()):
    return {test.name: test for test in grade("tree", base, now, dropped).failed}


BASE = ran(test_one="failed", test_two="passed")


def test_tests_that_pass_are_told_apart_by_how_they_fare_on_the_base():
    result = grade("tree", BASE, ran(test_one="passed", test_two="passed"), ())
    assert [test.passes_on_base for test in result.passed] == [False, True]
    assert result.failed == ()


@pytest.mark.parametrize(
    ("now", "said"),
    [
        (ran(test_one="skipped", test_two="passed"), "is skipped or expected to fail"),
        (ran(test_two="passed"), "was not reported"),
        (ran(test_two="passed", stopped="It ran for 600 s."), "hangs"),
    ],
)
def test_one_that_ran_on_the_base_and_does_not_pass_has_failed(now, said):
    [test] = failures(BASE, now).values()
    assert said in test.message
    assert test.source == "def test_one():\n    assert f(1)"


def test_one_that_is_skipped_on_both_sides_or_was_dropped_has_not():
    both = ran(test_one="skipped", test_two="passed")
    assert failures(both, both) == {}
    assert failures(BASE, BASE, dropped=["exam::test_one"]) == {}


def test_one_that_could_not_be_loaded_on_the_base_may_not_be_skipped():
    now = ran(test_one="skipped", test_two="passed")
    assert list(failures(ran(CANNOT_LOAD), now)) == ["exam::test_one"]


@pytest.mark.parametrize("end", [{"exit": 139}, {"stopped": "It ran for 600 s."}])
def test_a_run_that_breaks_off_fails_even_if_the_base_gave_no_list_of_tests(end):
    assert list(failures(ran(CANNOT_LOAD), ran(test_one="passed", **end))) == [PATH]


def test_cases_are_counted_as_their_ids_can_change():
    base = ran(*cases("failed", "failed"))
    assert failures(base, ran(*cases("passed", "passed", tag="0x7f"))) == {}
    assert list(failures(base, ran(*cases("passed")))) == ["exam::test_one"]


@pytest.mark.parametrize("now", [ran(CANNOT_LOAD), ran(exit=0), ran(exit=2, output="undefined: F")])
def test_a_file_that_does_not_run_fails_with_none_of_its_tests_shown(now):
    [test] = failures(BASE, now).values()
    assert "assert" not in test.source + test.message


def test_where_the_report_has_no_message_the_output_is_shown_without_the_other_tests():
    now = ran(test_one="failed", test_two="passed", output="FAIL test_one: got 3\nok test_two")
    assert failures(BASE, now)["exam::test_one"].message.endswith("FAIL test_one: got 3")


def test_a_command_that_reports_nothing_on_either_side_shows_nothing():
    result = grade("tree", ran(), ran(), ())
    assert result.unknown and not result.failed and not result.passed


def test_a_wrapper_that_cannot_find_its_runner_says_nothing_of_the_change():
    broken = ran(exit=2, output="make: pixi: No such file or directory")
    assert broken.ran_nothing()
    assert grade("tree", broken, broken, ()).unknown


def test_without_any_report_only_a_red_exit_status_stops_the_change():
    red, green = (ExamRun(FILES, GivenTestResults({}, [CommandResult(exit)])) for exit in (1, 0))
    assert grade("tree", red, green, ()).unknown
    assert list(failures(red, red)) == [PATH]


def test_without_a_run_on_the_base_a_failure_counts_and_a_pass_shows_nothing():
    assert [test.name for test in grade_without_base("tree", BASE, ()).failed] == ["exam::test_one"]
    result = grade_without_base("tree", ran(test_one="passed"), ())
    assert result.unknown and not result.passed


@pytest.mark.parametrize(
    ("title", "fits"),
    [
        ("test_one", True),
        ("tests/test_exam.py::Sums::test_one[2]", True),
        ("Sums.test_one", True),
        ("Sums", True),
        (PATH, True),
        ("test_on", False),
    ],
)
def test_the_examiner_may_name_a_test_its_group_or_its_file(title, fits):
    assert is_named("tests.test_exam.Sums::test_one", PATH, title) is fits


def test_a_file_is_untouched_if_no_check_reaches_it_or_no_test_is_in_its_language():
    changed = ["api/app.py", "api/schema.sql", "tools/run.py", "README.md", "api/pyproject.toml"]
    untouched = untouched_files(changed, [RepoStep("pytest", "api")], ["api/tests/test_app.py"])
    assert untouched == ["api/schema.sql", "tools/run.py"]


def test_a_control_must_fail_and_is_no_evidence():
    base = ran(test_one="failed", test_two="failed")
    honest = grade("tree", base, ran(test_one="passed", test_two="failed"), (), ["test_two"])
    assert ([test.name for test in honest.passed], honest.failed) == (["exam::test_one"], ())

    forged = grade("tree", base, ran(test_one="passed", test_two="passed"), (), ["test_two"])
    [test] = forged.failed
    assert test.name == "exam::test_two" and "reported as passing" in test.message
