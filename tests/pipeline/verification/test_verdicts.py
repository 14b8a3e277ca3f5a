"""What runs of the tests mean: beside the start, and without the change."""

from dataclasses import replace

import pytest

from guardrails.test_ids import TestId
from guardrails.verdict import ChangedTest, FileChange, Finding, Permits, Verdict
from pipeline.profile.model import RepoStep
from pipeline.verification import regressions
from pipeline.verification.evidence import EvidenceRuns, bounded
from pipeline.verification.nearby import nearby_tests
from pipeline.verification.regressions import RegressionRuns
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import CommandResult
from tests.pipeline.verification.builders import ran


def account(runs, changes, permits, guard=None):
    return regressions.account(runs, changes, permits, guard or Verdict())


def edited(*paths):
    return [FileChange(path, b"old", b"new") for path in paths]


SOURCE = edited("calc.py")
NEW_CONFTEST = [*SOURCE, FileChange("conftest.py", None, b"new")]


@pytest.mark.parametrize(
    ("held", "now", "changes", "refused", "listed"),
    [
        (ran("one two"), ran("one two three"), SOURCE, False, False),
        (ran("one"), ran("one b:other"), edited("Makefile"), True, False),
        (ran("one two"), ran("one", skipped="two"), edited("pytest.ini"), True, False),
        (ran("one", failed="two"), ran("one two"), NEW_CONFTEST, True, False),
        (ran("one", failed="two"), ran("one two"), edited("calc.py", "test_b.py"), True, False),
        (ran("one two"), CommandResult(0), edited("Makefile"), True, False),
        (ran("one", failed="two"), ran("one two"), edited("calc.py", "test_a.py"), False, True),
        (
            ran("one", failed="two"),
            ran("one two"),
            edited("calc.py", "tests/two.snap"),
            False,
            True,
        ),
        (ran("one two"), ran("one b:two"), edited("test_a.py", "test_b.py"), False, True),
        (ran("one two"), ran("one two[1] two[2]"), edited("test_a.py"), False, True),
        (ran("one second"), ran("one second"), SOURCE, False, False),
    ],
)
def test_each_test_that_passed_at_the_start_is_accounted_for(held, now, changes, refused, listed):
    found = account([RegressionRuns(ran("one two"), held, now)], changes, Permits())

    assert (bool(found.findings), bool(found.listed)) == (refused, listed)


@pytest.mark.parametrize(
    ("name", "left"),
    [("test_a.py", []), ("test_a.py::two", ["two_more"]), ("test_b.py", ["two", "two_more"])],
)
def test_the_spec_excuses_only_the_tests_that_it_names(name, left):
    runs = RegressionRuns(ran("one two two_more"), ran("one"), ran("one"))
    found = account([runs], edited("test_a.py"), Permits(tests=frozenset([name])))

    assert sorted({"two", "two_more"} - {test.name for test in found.listed}) == left
    assert len(found.findings) == bool(left)


def test_an_allowance_covers_the_tests_that_were_shown_and_no_more():
    runs = RegressionRuns(ran("one two three"), ran("one three"), ran("one three"))
    [finding] = account([runs], SOURCE, Permits()).findings
    allowed = Permits(frozenset([finding.id]))

    assert account([runs], SOURCE, allowed).findings == ()
    assert account([RegressionRuns(runs.start, ran("one"), ran("one"))], SOURCE, allowed).findings


def test_what_a_person_has_allowed_the_guard_is_not_asked_again():
    deleted = Finding("test-deleted", "test_a.py", 1, "two", "", "")

    assert (
        account(
            [RegressionRuns(ran("one two"), ran("one"), ran("one"))],
            SOURCE,
            Permits(),
            Verdict((deleted,)),
        ).findings
        == ()
    )


@pytest.mark.parametrize(
    ("change", "refused"), [("removed with the code that it tested", False), ("now b::two", True)]
)
def test_the_guards_word_that_a_test_went_with_its_code_is_taken_but_not_that_it_still_runs(
    change, refused
):
    guard = Verdict(changed_tests=(ChangedTest("test_a.py", "two", change),))

    assert (
        bool(
            account(
                [RegressionRuns(ran("one two"), ran("one"), ran("one"))], SOURCE, Permits(), guard
            ).findings
        )
        is refused
    )


def test_an_old_test_that_no_longer_compiles_does_not_cost_its_neighbours_a_finding():
    runs = RegressionRuns(ran("one b:other"), CommandResult(1), ran("one b:other"))

    assert account([runs], edited("calc.py", "test_a.py"), Permits()).findings == ()
    assert account([runs], NEW_CONFTEST, Permits()).findings


def test_a_test_whose_runner_names_no_file_is_found_in_the_changed_files():
    start = CommandResult(
        0, tests={"calc::TestOld/case": ReportedTest("calc::TestOld/case", "passed")}
    )
    changes = [FileChange("old_test.go", b"func TestOld(", None)]

    assert (
        account(
            [RegressionRuns(start, ran(), ran())],
            changes,
            Permits(tests=frozenset(["old_test.go"])),
        ).findings
        == ()
    )


def test_evidence_fails_without_the_change_and_an_old_test_beside_a_new_import_is_none():
    unloaded = ran("idle", failed="real").tests | {"b": ReportedTest("b", "failed", whole=True)}
    trial = EvidenceRuns(
        ran("b:old c:moved"), CommandResult(1, tests=unloaded), ran("real idle b:old b:new b:moved")
    )

    assert (trial.failing(), trial.unloadable(), trial.passing_anyway()) == (
        {"a::real"},
        {"b::new"},
        {"a::idle"},
    )


@pytest.mark.parametrize(
    "without", [CommandResult(1, stopped="time"), CommandResult(127), CommandResult(0)]
)
def test_a_run_that_was_stopped_or_never_began_proves_nothing(without):
    assert EvidenceRuns(ran(), without, ran("new")).unloadable() == set()


def test_new_tests_whose_run_hangs_without_the_change_are_evidence_unless_the_old_ones_hang_too():
    hung = replace(ran("quick"), exit=1, stopped="time")

    assert EvidenceRuns(ran("old"), hung, ran("old quick new")).unfinished() == {"a::new"}
    assert EvidenceRuns(hung, hung, ran("old quick new")).unfinished() == set()
    assert EvidenceRuns(ran("old"), CommandResult(127), ran("old new")).unfinished() == set()


@pytest.mark.parametrize(
    ("kind", "own_limit", "took", "limit"),
    [
        ("test", None, 2, 60),
        ("test", None, 20, 200),
        ("test", 30, 20, 30),
        ("build", None, 2, None),
    ],
)
def test_the_run_without_the_change_gets_ten_times_as_long_as_the_run_with_it(
    kind, own_limit, took, limit
):
    assert (
        bounded((kind, RepoStep("make", seconds=own_limit)), CommandResult(0, seconds=took))[
            1
        ].seconds
        == limit
    )


@pytest.mark.parametrize(
    ("pattern", "concerned"),
    [
        ("api/*", True),
        ("api", True),
        ("./api/", True),
        ("api/**/*.py", True),
        ("ap", False),
        ("web/**", False),
    ],
)
def test_a_path_scope_is_a_glob_or_a_folder(pattern, concerned):
    assert RepoStep("pytest", paths=(pattern,)).concerns(["api/main.py"]) is concerned


@pytest.mark.parametrize(
    ("permit", "title", "is_covered"),
    [
        ("a.py", "Sums::adds", True),
        ("a.py::Sums", "Sums::adds", True),
        ("a.py::adds", "Sums > adds", True),
        ("a.py::Sums adds", "Sums > adds", True),
        ("a.py::adds", "adds[1-2]", True),
        ("a.py::adds[1-2]", "adds", True),
        ("a.py::adds[1-2]", "adds[3-4]", False),
        ("a.py::adds", "adds negative numbers", False),
        ("b.py::adds", "adds", False),
    ],
)
def test_a_permit_covers_a_file_a_group_or_one_test(permit, title, is_covered):
    assert TestId.parse(permit).covers(TestId.of("a.py", title)) is is_covered


def test_the_nearby_tests_are_the_changed_the_namesakes_and_the_few_that_import_the_module():
    files = {f"tests/test_{number}.py": b"import common" for number in range(9)}
    files["tests/test_calc.py"] = b""
    files["tests/test_totals.py"] = b"from shop.calc import add"

    assert nearby_tests(["shop/calc.py", "shop/common.py", "tests/test_3.py"], files) == [
        "tests/test_3.py",
        "tests/test_calc.py",
        "tests/test_totals.py",
    ]


def test_an_old_test_that_a_stopped_base_never_reached_is_not_taken_for_new():
    base = replace(ran("one"), stopped="time")
    now = ran("one unreached b:added")

    runs = EvidenceRuns(base, now, now, changed_files=["test_b.py"])

    assert runs.passing_anyway() == {"b::added"}


def test_a_renamed_test_is_found_in_the_file_that_has_its_whole_title():
    def only(title):
        return CommandResult(0, tests={title: ReportedTest(title, "passed")})

    old, new = "parses() reads dates", "parse() reads dates"
    changes = [
        FileChange("test/types.js", b"parse(1)", b"parse(2)"),
        FileChange("test/index.js", old.encode(), new.encode()),
    ]

    found = account([RegressionRuns(only(old), only(old), only(new))], changes, Permits())

    assert found.findings == ()
    assert [test.path for test in found.listed] == ["test/index.js"]
