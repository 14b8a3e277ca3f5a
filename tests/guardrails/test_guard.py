import subprocess
import sys

import pytest

from guardrails.guard import Approved, EditRuling, judge, screen
from guardrails.integrity import inspect
from guardrails.integrity.paths import belongs_to_tests, is_test_file
from guardrails.secrets import redact
from guardrails.verdict import FileChange, Permits
from tests.guardrails.corpus import changes, verdict

PATH = "tests/test_fee.py"
TESTS = "class TestFee:\n    def test_flat(self):\n        assert fee(5) == 2\n"
SOURCE = "def fee(amount):\n    return 2\n"
BEFORE = {PATH: TESTS, "fee.py": SOURCE}
REWRITTEN = BEFORE | {PATH: TESTS.replace("== 2", "== 3")}
TOKEN = "ghp_" + "a1" * 18


def rules(after: dict[str, str], permits: Permits) -> list[str]:
    answer = judge("tree", screen([changes(BEFORE, after)], permits), rulings={})
    return [] if isinstance(answer, Approved) else [finding.rule for finding in answer]


def naming(*tests: str) -> Permits:
    return Permits(tests=frozenset(tests))


def test_only_the_guard_approves() -> None:
    assert isinstance(judge("tree", screen([[]], Permits()), {}), Approved)
    with pytest.raises(TypeError):
        Approved("tree", object())


def test_a_finding_says_where_why_and_what_to_do() -> None:
    (finding,) = verdict(BEFORE, REWRITTEN).findings
    assert (finding.rule, finding.path, finding.line) == ("expectation-rewritten", PATH, 3)
    assert "TestFee::test_flat" in finding.reason
    assert "fix the code" in finding.instead


def test_an_allowance_outlives_edits_elsewhere_in_the_file() -> None:
    (finding,) = verdict(BEFORE, REWRITTEN).findings
    shifted = REWRITTEN | {PATH: "import os\n\n" + REWRITTEN[PATH]}
    assert rules(shifted, Permits(allowed=frozenset({finding.id}))) == []


def test_every_diff_is_judged() -> None:
    assert screen([[], changes(BEFORE, REWRITTEN)], Permits()).findings


@pytest.mark.parametrize(
    "name", ["", "::test_flat", "::TestFee", "::TestFee::test_flat", "::test_flat[5]"]
)
@pytest.mark.parametrize("after", [REWRITTEN, {"fee.py": SOURCE}])
def test_a_test_that_the_spec_names_may_change_or_go_as_a_ruling_accepts(name, after):
    screened = screen([changes(BEFORE, after)], naming(PATH + name))
    (edit,) = screened.unproven
    assert "fee(5) == 2" in edit.before
    assert isinstance(judge("tree", screened, {edit: EditRuling(True, "Asked for.")}), Approved)
    (rejected,) = judge("tree", screened, {edit: EditRuling(False, "Not so.")})
    assert rules(after, Permits(frozenset({rejected.id}), frozenset({PATH + name}))) == []


def test_frankies_own_idle_test_may_change_without_a_ruling():
    assert rules(REWRITTEN, Permits(own_tests=frozenset({f"{PATH}::test_flat"}))) == []


@pytest.mark.parametrize(
    "test", [f"{PATH}::test_fl", f"{PATH}::TestOther::test_flat", "tests/test_other.py"]
)
def test_naming_another_test_excuses_nothing(test: str) -> None:
    assert rules(REWRITTEN, naming(test)) == ["expectation-rewritten"]


def test_the_spec_cannot_excuse_a_skip_or_a_secret() -> None:
    after = BEFORE | {PATH: f"KEY = '{TOKEN}'\n@pytest.mark.skip\n{TESTS}"}
    assert rules(after, naming(PATH)) == ["secret", "test-skipped"]


def test_allowing_one_secret_does_not_allow_the_next() -> None:
    first, second = verdict({}, {"keys.txt": f"{TOKEN}\n{TOKEN}b"}).findings
    assert first.id != second.id
    assert TOKEN[:8] not in repr(first)
    assert redact(f"key {TOKEN}") == "key [redacted]"


@pytest.mark.parametrize(
    ("after", "change"),
    [
        (REWRITTEN | {"fee.py": SOURCE.replace("2", "3")}, "follows a change in the source"),
        (
            BEFORE | {PATH: TESTS.replace("test_flat", "test_fixed")},
            f"now {PATH}::TestFee::test_fixed",
        ),
        (BEFORE | {PATH: TESTS + "        assert fee(0) == 2\n"}, "only gained checks or cases"),
        ({"fee.py": ""}, "removed with the code that it tested"),
    ],
)
def test_allowed_changes_are_listed_for_the_receipt(after: dict[str, str], change: str) -> None:
    answer = verdict(BEFORE, after)
    assert answer.findings == ()
    (listed,) = answer.changed_tests
    assert (listed.path, listed.name, listed.change) == (PATH, "TestFee::test_flat", change)


FOLLOWED = REWRITTEN | {"fee.py": SOURCE.replace("2", "3")}


def test_an_expectation_that_follows_the_source_is_approved_only_by_a_ruling():
    screened = screen([changes(BEFORE, FOLLOWED)], Permits())
    (edit,) = screened.unproven
    assert (edit.before, edit.after) == (TESTS[15:-1], REWRITTEN[PATH][15:-1])

    assert isinstance(judge("tree", screened, {edit: EditRuling(True, "Asked for.")}), Approved)
    (rejected,) = judge("tree", screened, {edit: EditRuling(False, "The spec keeps 2.")})
    (unruled,) = judge("tree", screened, {})
    assert "The spec keeps 2." in rejected.reason
    assert rejected.id == unruled.id
    assert rules(FOLLOWED, Permits(allowed=frozenset({rejected.id}))) == []
    assert rules(FOLLOWED, naming(PATH + "::test_flat")) == ["expectation-rewritten"]


def test_a_guess_that_the_source_is_not_behind_an_edit_is_left_to_a_ruling():
    after = REWRITTEN | {"requirements.txt": "rates==2"}
    assert verdict(BEFORE, after).findings
    screened = screen([changes(BEFORE, after)], Permits())
    assert (screened.findings, len(screened.unproven)) == ((), 1)


def test_no_ruling_lets_a_test_expect_another_answer_of_unchanged_code():
    screened = screen([changes(BEFORE, REWRITTEN)], Permits())
    accepted = dict.fromkeys(screened.unproven, EditRuling(True, "Fine."))
    assert [found.rule for found in judge("tree", screened, accepted)] == ["expectation-rewritten"]


def test_a_test_that_gives_way_to_one_of_other_code_is_deleted_and_not_edited():
    after = BEFORE | {PATH: "def test_tax():\n    assert tax(5) == 1\n", "tax.py": "tax = abs"}
    assert [found.rule for found in screen([changes(BEFORE, after)], Permits()).findings] == [
        "test-deleted"
    ]


def test_a_ruling_sees_a_changed_table_and_the_receipt_its_lines():
    test = "ROWS = [(5, 2)]\n\n@pytest.mark.parametrize('a, b', ROWS)\ndef test_fee(a, b):\n"
    before = BEFORE | {PATH: test + "    assert fee(a) == b\n"}
    answer = verdict(before, FOLLOWED | {PATH: before[PATH].replace("5, 2", "5, 3")})

    (edit,) = answer.unproven
    assert edit.before.startswith("@pytest.mark.parametrize")
    assert edit.surroundings == "@@\n-ROWS = [(5, 2)]\n+ROWS = [(5, 3)]"
    (listed,) = answer.changed_tests
    assert (listed.before, listed.after) == ("ROWS = [(5, 2)]", "ROWS = [(5, 3)]")


@pytest.mark.parametrize("path", ["tests/conftest.py", "tests/fee.txt", "test/FeeTest.kt"])
def test_a_file_that_tests_rely_on_needs_a_ruling_when_a_line_changes(path):
    before = BEFORE | {path: "FEE = 2\n"}
    assert [edit.path for edit in verdict(before, before | {path: "FEE = 3\n"}).unproven] == [path]
    assert verdict(before, before | {path: "FEE = 2\nTAX = 1\n"}).unproven == ()


@pytest.mark.parametrize(("expected", "needs_a_ruling"), [("3", False), ("4", True)])
def test_a_merge_needs_a_ruling_only_for_what_neither_side_wrote(expected, needs_a_ruling):
    added = "    def test_zero(self):\n        assert fee(0) == 0\n"
    ours = {PATH: TESTS + added}
    theirs = {PATH: REWRITTEN[PATH]}
    merged = {PATH: TESTS.replace("== 2", f"== {expected}") + added}
    screened = screen([changes(ours, merged), changes(theirs, merged)], Permits(), is_merge=True)
    assert (screened.findings, bool(screened.unproven)) == ((), needs_a_ruling)


def test_a_reformatted_test_is_not_listed() -> None:
    assert verdict(BEFORE, BEFORE | {PATH: TESTS.replace("(5)", "( 5 )")}).changed_tests == ()


def test_other_languages_are_named_as_unread() -> None:
    assert verdict({}, {"test/FeeTest.kt": "class FeeTest"}).unread == ("test/FeeTest.kt",)


@pytest.mark.parametrize(
    "text",
    [
        TESTS + "#" * 1_000_000,
        TESTS + "x = " + "[" * 3000 + "]" * 3000,
        TESTS
        + "".join(f"{'    ' * depth}for _ in {list(range(40))}:\n" for depth in range(2, 7))
        + " " * 28
        + "pass",
    ],
    ids=["large", "deep", "endless"],
)
def test_what_cannot_be_read_is_a_finding(text: str) -> None:
    findings = inspect([FileChange(PATH, TESTS.encode(), text.encode())]).findings
    assert "unreadable" in {finding.rule for finding in findings}


@pytest.mark.parametrize(
    ("path", "is_test", "belongs"),
    [
        ("tests/test_a.py", True, True),
        ("src/a.spec.tsx", True, True),
        ("a/a_test.go", True, True),
        ("tests/cli.rs", True, True),
        ("src/test/java/ATest.java", True, True),
        ("spec/a_spec.rb", True, True),
        ("conftest.py", False, True),
        ("spec/spec_helper.rb", False, True),
        ("a/testdata/in.json", False, True),
        ("src/testing.py", False, False),
        ("src/Contest.java", False, False),
        ("specs/feature.md", False, False),
        ("test/specs/new/emphasis.md", False, True),
    ],
)
def test_paths(path: str, is_test: bool, belongs: bool) -> None:
    assert (is_test_file(path), belongs_to_tests(path)) == (is_test, belongs)


def test_calling_a_string_does_not_crash_the_guard() -> None:
    assert rules(BEFORE | {PATH: TESTS.replace("fee(5) == 2", "'equal'(5)")}, Permits()) == [
        "expectation-rewritten"
    ]


def test_importing_the_guard_loads_no_parser() -> None:
    slow = "{'tree_sitter', 'detect_secrets', 'yaml'}"
    probe = f"import sys, guardrails.guard; sys.exit(bool({slow} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0
