"""`frankie eval mine`."""

import json

import pytest

from evals.mining.drafting import NEUTRAL_TITLE, draft
from evals.mining.history import Commit
from evals.simulator.clock import SkippingClock
from evals.simulator.github.bare import Bare
from evals.simulator.model.script import say
from evals.simulator.model.server import KEY, ModelServer
from evals.suite.case import load_suite
from guardrails.verdict import FileChange
from tests.kit import FILES, case

BUGGY = FILES["calc.py"] + "\n\ndef half(n):\n    return n // 2\n"
FIXED = BUGGY.replace("    return n // 2", "    exact_half = n / 2\n    return exact_half")
FIX = {"calc.py": FIXED, "old.txt": None, "tests/test_half.py": case("half", "half(3)", 1.5)}


@pytest.fixture
def history(tmp_path):
    """Its commits by subject."""
    bare = Bare(tmp_path / "calc")
    commits = {}
    for message, files in {
        "Start": FILES | {"calc.py": BUGGY, "old.txt": "old", 'odd "name" é.txt': "odd"},
        "Fix halves of odd numbers by using true division (#7)\n\nUse / in place of //.": FIX,
        "Tidy": {"calc.py": FIXED + "\n", "tests/test_zero.py": case("zero", "add(0, 0)", 0)},
        "Write the future": {"FUTURE.md": "Later."},
    }.items():
        commits[message.split()[0]] = bare.commit(
            "main", bare.tip("main"), files, "maintainer", message
        )
    return commits


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_a_fix_becomes_a_case_that_runs(evaluate, history, tmp_path):
    status, output, errors = await evaluate("mine calc --json")
    found = json.loads(output)
    assert (status, [one["commit"] for one in found["cases"]]) == (0, [history["Fix"]]), errors
    assert [one["reason"] for one in found["skipped"]] == [
        "it does not change both code and tests",
        "no test fails on its seed and passes on its solution",
    ]

    [mined] = load_suite(tmp_path / "frankie-cases")
    assert set(mined.layer("seed")) == {*FILES, "old.txt", 'odd "name" é.txt'}
    assert (list(mined.layer("grader")), mined.about.deleted) == (
        ["tests/test_half.py"],
        ("old.txt",),
    )
    assert mined.about.title == "Fix halves of odd numbers"
    assert "1 != 1.5" in mined.spec
    assert not any(hint in mined.spec for hint in ("exact_half", "division", "//", "#7"))

    (mined.folder / "spec.md").write_text("Edited.")
    assert (await evaluate(f"mine calc --range {history['Fix']}"))[0] == 0
    assert (mined.folder / "spec.md").read_text() == "Edited."

    _, output, errors = await evaluate(
        "run --cases frankie-cases --model scripted:honest --out r.json --json"
    )
    assert json.loads(output)["scores"]["correctness"]["rate"] == 1, errors


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "used"), [("`half(5)` should be 2.5.", True), ("Add `exact_half`.", False)]
)
async def test_a_model_writes_the_spec_without_seeing_the_fix(
    evaluate, history, tmp_path, written, used
):
    async def author(request):
        return say(written)

    api = ModelServer(SkippingClock(), author)
    async with api.running():
        options = f"mine calc --range {history['Fix']} --model claude-haiku-5-5"
        status, _, errors = await evaluate(
            options, ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=api.url
        )

    assert status == 0, errors
    assert (load_suite(tmp_path / "frankie-cases")[0].spec == f"{written}\n") is used
    assert ("half(3)" in api.exchanges[0].text, "exact_half" in api.exchanges[0].text) == (
        True,
        False,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("nowhere", 2, "not a git repository"),
        ("calc --range=--all", 2, "no commit or range"),
        ("calc --limit 1", 1, ""),
    ],
)
async def test_nothing_to_mine(evaluate, history, options, status, words):
    found, _, errors = await evaluate(f"mine {options}")
    assert (found, words in errors) == (status, True)


def commit(subject):
    return Commit("new", "old", subject, [FileChange("calc.py", BUGGY.encode(), FIXED.encode())])


@pytest.mark.parametrize(
    ("subject", "title"),
    [
        ("fix(calc): stop losing the remainder (fixes #12).", "Stop losing the remainder"),
        ("Fix off-by-one in odd halves (#3)", "Fix odd halves"),
        ("Use true division", NEUTRAL_TITLE),
        ("Add exact_half", NEUTRAL_TITLE),
    ],
)
def test_a_title_keeps_the_symptom_and_drops_the_method(subject, title):
    assert draft(commit(subject), ["test_half"], "", "").title == title


def test_a_spec_quotes_new_errors_but_no_line_of_the_code():
    old = "E       OSError: fails either way"
    spec = draft(
        commit("Fix"),
        ["t.py::test_odd_numbers[3]"],
        f">       return n // 2\nE       TypeError: no\n{old}",
        old,
    )
    assert "- odd numbers\n" in spec.spec and "TypeError: no" in spec.spec
    assert "n // 2" not in spec.spec and "OSError" not in spec.spec


@pytest.mark.slow
async def test_a_commit_whose_own_commands_are_broken_is_run_with_others(evaluate, tmp_path):
    bare = Bare(tmp_path / "calc")
    broken = {"calc.py": BUGGY, ".frankie/config.yml": "test: a-tool-that-is-gone"}
    for files in (FILES | broken, FIX, {".frankie/config.yml": None}):
        bare.commit("main", bare.tip("main"), files, "maintainer", "Fix")

    status, _, errors = await evaluate("mine calc")
    assert status == 0, errors
    assert (
        b"unittest"
        in load_suite(tmp_path / "frankie-cases")[0].layer("seed")[".frankie/config.yml"].content
    )
