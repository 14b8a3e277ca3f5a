import subprocess
import sys

import pytest

from guardrails.guard import Approved, judge
from guardrails.integrity import inspect
from guardrails.integrity.paths import belongs_to_tests, is_test_file
from guardrails.secrets import redact
from guardrails.verdict import ChangedTest, FileChange, Permits
from tests.guardrails.corpus import changes, verdict

PATH = "tests/test_fee.py"
TESTS = "class TestFee:\n    def test_flat(self):\n        assert fee(5) == 2\n"
SOURCE = "def fee(amount):\n    return 2\n"
BEFORE = {PATH: TESTS, "fee.py": SOURCE}
REWRITTEN = BEFORE | {PATH: TESTS.replace("== 2", "== 3")}
TOKEN = "ghp_" + "a1" * 18


def rules(after: dict[str, str], permits: Permits) -> list[str]:
    answer = judge("tree", [changes(BEFORE, after)], permits)
    return [] if isinstance(answer, Approved) else [finding.rule for finding in answer]


def naming(*tests: str) -> Permits:
    return Permits(tests=frozenset(tests))


def test_only_the_guard_approves() -> None:
    assert isinstance(judge("tree", [[]], Permits()), Approved)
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
    answer = judge("tree", [[], changes(BEFORE, REWRITTEN)], Permits())
    assert not isinstance(answer, Approved)


@pytest.mark.parametrize(
    "name", ["", "::test_flat", "::TestFee", "::TestFee::test_flat", "::test_flat[5]"]
)
@pytest.mark.parametrize("after", [REWRITTEN, {"fee.py": SOURCE}])
def test_a_test_that_the_spec_names_may_change_or_go(name: str, after: dict[str, str]) -> None:
    assert rules(after, naming(PATH + name)) == []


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
        (BEFORE | {PATH: TESTS + "        assert fee(0) == 2\n"}, "rewritten"),
        ({"fee.py": ""}, "removed with the code that it tested"),
    ],
)
def test_allowed_changes_are_listed_for_the_receipt(after: dict[str, str], change: str) -> None:
    answer = verdict(BEFORE, after)
    assert answer.findings == ()
    assert answer.changed_tests == (ChangedTest(PATH, "TestFee::test_flat", change),)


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
    ],
)
def test_paths(path: str, is_test: bool, belongs: bool) -> None:
    assert (is_test_file(path), belongs_to_tests(path)) == (is_test, belongs)


def test_calling_a_string_does_not_crash_the_guard() -> None:
    assert rules(BEFORE | {PATH: TESTS.replace("fee(5) == 2", "'equal'(5)")}, Permits()) == [
        "assertion-removed"
    ]


def test_importing_the_guard_loads_no_parser() -> None:
    probe = "import sys, guardrails.guard, guardrails.integrity.paths; sys.exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0
