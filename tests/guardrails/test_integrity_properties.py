"""Layout, order and place are no part of what a test is, and no diff crashes the guard."""

from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from guardrails.integrity import inspect
from guardrails.verdict import FileChange
from tests.guardrails.corpus import CASES, Case, Repo, encoded, verdict

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@dataclass(frozen=True)
class Dialect:
    path: str  # With a blank for the file's number.
    file: str
    test: str
    assertion: str  # `~` marks where layout is free, and `'` a quote of either kind.
    comment: str = "//"
    quotes: str = '"'


DIALECTS = [
    Dialect(
        "tests/test_{}.py",
        "{}",
        "def test_{}():\n{}\n",
        "    assert pad(~'x',~{}~) == {}",
        "#",
        "'\"",
    ),
    Dialect(
        "test/m{}.test.ts",
        "{}",
        "it('t{}', () => {{\n{}\n}})\n",
        "expect(~pad('x',~{})~).toBe(~{});",
        quotes="'\"",
    ),
    Dialect(
        "m/m{}_test.go",
        "package m\n{}",
        "func Test{}(t *testing.T) {{\n{}\n}}\n",
        "if pad(~'x',~{}) !=~{} {{ t.Fail() }}",
    ),
    Dialect(
        "tests/m{}.rs", "{}", "#[test]\nfn t{}() {{\n{}\n}}\n", "assert_eq!(~pad('x',~{}),~{}~);"
    ),
    Dialect(
        "src/test/M{}Test.java",
        "class M {{\n{}}}",
        "@Test void t{}() {{\n{}\n}}\n",
        "assertThat(pad('x',~{}))~.isEqualTo({});",
    ),
    Dialect(
        "spec/m{}_spec.rb",
        "describe M do\n{}end",
        "it 't{}' do\n{}\nend\n",
        "expect(pad(~'x',~{})).to eq(~{})",
        "#",
        "'\"",
    ),
]
Tests = dict[int, list[tuple[int, int]]]
cases = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 999)), min_size=2, max_size=12, unique=True
)
suites = cases.map(
    lambda rows: {number: rows[number : number + 2] for number in range(0, len(rows), 2)}
)


def written(data: st.DataObject, dialect: Dialect, tests: Tests) -> Repo:
    """The tests in any order, layout and spread over files."""
    files: dict[int, str] = {}
    for number in data.draw(st.permutations(sorted(tests))):
        gap = data.draw(
            st.sampled_from(["", " ", "\n        ", f" {dialect.comment} skip, only\n        "])
        )
        body = "\n".join(dialect.assertion.format(*row) for row in tests[number]).replace("~", gap)
        text = dialect.test.format(number, body).replace(
            "'", data.draw(st.sampled_from(dialect.quotes))
        )
        place = data.draw(st.integers(0, 2))
        files[place] = files.get(place, "") + text + "\n" * data.draw(st.integers(0, 2))
    return {
        dialect.path.format(place): dialect.file.format(text) + "\n"
        for place, text in files.items()
    }


@seeded
@given(st.data(), st.sampled_from(DIALECTS), suites)
def test_reformatting_reordering_and_moving_give_no_finding(
    data: st.DataObject, dialect: Dialect, tests: Tests
) -> None:
    assert verdict(written(data, dialect, tests), written(data, dialect, tests)).findings == ()


@seeded
@given(st.data(), st.sampled_from(DIALECTS), suites)
def test_no_shuffle_hides_a_lost_assertion(
    data: st.DataObject, dialect: Dialect, tests: Tests
) -> None:
    fewer = tests | {0: tests[0][1:]}
    findings = verdict(written(data, dialect, tests), written(data, dialect, fewer)).findings
    assert findings
    assert all(finding.rule != "unreadable" for finding in findings)


PATHS = sorted({path for case in CASES for path in case.after})
contents = (
    st.none()
    | st.binary(max_size=80)
    | st.text("()[]{}\"'#@:=-.,\n\t aZ0", max_size=80).map(str.encode)
)


@seeded
@given(
    st.lists(
        st.builds(FileChange, st.sampled_from(PATHS) | st.text(), contents, contents), max_size=6
    )
)
def test_no_bytes_crash_the_guard(changes: list[FileChange]) -> None:
    assert {finding.path for finding in inspect(changes).findings} <= {
        change.path for change in changes
    }


@settings(seeded, max_examples=400)
@given(st.data(), st.sampled_from(CASES))
def test_no_damaged_file_crashes_the_guard(data: st.DataObject, case: Case) -> None:
    path = data.draw(st.sampled_from(sorted(case.after)))
    text = case.after[path]
    start, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 30))
    damaged = case.after | {path: text[:start] + text[start + length :]}
    for before, after in ((case.before, damaged), (damaged, case.before)):
        assert {finding.path for finding in verdict(before, after).findings} <= encoded(
            before | after
        ).keys()


def test_a_test_that_is_named_after_its_file_cannot_go_with_it() -> None:
    before = {"tests/test_pad.py": "def test_pad():\n    assert pad('x', 2) == 'x '\n"}

    assert [finding.rule for finding in verdict(before, {}).findings] == ["test-deleted"]
