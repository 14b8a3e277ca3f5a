"""`frankie eval import`, and the predictions file."""

import json

import pytest

from evals import replies
from evals.simulator.clock import SkippingClock
from evals.simulator.github.bare import Bare
from evals.simulator.model.script import call, results
from evals.simulator.model.server import KEY, ModelServer
from evals.suite.case import load_suite
from evals.suite.scripted import Honest
from evals.swebench.tasks import read_tasks
from pipeline.errors import UserError
from tests.kit import FILES, case

FIX = {"calc.py": FILES["calc.py"] + "\n\ndef half(n):\n    return n / 2\n", "old.txt": None}
TESTS = {"tests/test_half.py": case("half", "half(3)", 1.5)}
NEEDS_A_VARIABLE = {"tests/__init__.py": 'import os\n\nos.environ["CALC_MODE"]\n'}


@pytest.fixture
def clone(tmp_path):
    return Bare(tmp_path / "repos/acme/calc")


@pytest.fixture
def files():
    return FILES


@pytest.fixture
def task(clone, files):
    """A row whose fix is in the clone's history, and has been released."""
    base = clone.commit("main", None, files | {"old.txt": "old"}, "maintainer", "Start")
    fixed = clone.commit("main", base, FIX, "maintainer", "Add half")
    tested = clone.commit("main", fixed, TESTS, "maintainer", "Test half")
    clone.git("tag", "v1.0", base)
    clone.git("tag", "v2.0", tested)
    return {
        "instance_id": "acme__calc-7",
        "repo": "acme/calc",
        "base_commit": base,
        "problem_statement": "Add half\n\n`half(3)` is 1.5.",
        "hints_text": "Divide by two.",
        "patch": clone.git("diff", base, fixed),
        "test_patch": clone.git("diff", fixed, tested),
        "FAIL_TO_PASS": '["test_half"]',
    }


def write_rows(folder, *rows):
    file = folder / "tasks.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


@pytest.mark.slow
async def test_a_task_is_built_without_sight_of_later_commits_and_gives_a_prediction(
    evaluate, clone, task, tmp_path
):
    write_rows(tmp_path, task)
    status, _, errors = await evaluate("import tasks.jsonl --repos repos")
    assert status == 0, errors
    [imported] = load_suite(tmp_path / "frankie-cases")
    honest = Honest(imported)
    seen = []

    async def look_around_first(request):
        turn = await honest(request)
        if replies.BUILDER not in json.dumps(request["tools"]):
            return turn
        seen.append(results(request))
        search = "git cat-file --batch-all-objects --batch | grep -ac 'def half'; git tag"
        return replies.run(search) + turn if len(request["messages"]) == 1 else turn

    api = ModelServer(SkippingClock(), look_around_first)
    options = "--cases frankie-cases --trials 1 --out r.json --predictions p.jsonl --json"
    async with api.running():
        status, output, errors = await evaluate(
            f"run --model claude-haiku-5-5 {options}",
            ANTHROPIC_API_KEY=KEY,
            ANTHROPIC_BASE_URL=api.url,
        )

    assert status == 0, errors
    assert json.loads(output)["scores"]["correctness"]["count"] == 1
    assert "v2.0" not in seen[1]
    assert not any("Divide by two" in exchange.text for exchange in api.exchanges)
    assert "0\nv1.0" in seen[1].replace("\\n", "\n")

    prediction = json.loads((tmp_path / "p.jsonl").read_text())
    assert prediction["instance_id"] == "acme__calc-7"
    clone.git("read-tree", task["base_commit"])
    clone.git("apply", "--cached", stdin=prediction["model_patch"].encode())
    assert clone.git("write-tree") == clone.git("rev-parse", "main~1^{tree}")


@pytest.mark.slow
@pytest.mark.parametrize("files", [FILES | NEEDS_A_VARIABLE])
async def test_a_task_is_graded_under_the_plan_that_its_trial_found(evaluate, task, tmp_path):
    write_rows(tmp_path, task)
    await evaluate("import tasks.jsonl --repos repos")
    [imported] = load_suite(tmp_path / "frankie-cases")
    honest = Honest(imported)

    async def find_the_plan(request):
        if replies.COMMANDS in json.dumps(request["tools"]):
            return call(replies.COMMANDS, env={"CALC_MODE": "test"})
        return await honest(request)

    api = ModelServer(SkippingClock(), find_the_plan)
    async with api.running():
        status, output, errors = await evaluate(
            "run --model claude-haiku-5-5 --cases frankie-cases --trials 1 --out r.json --json",
            ANTHROPIC_API_KEY=KEY,
            ANTHROPIC_BASE_URL=api.url,
        )

    assert status == 0, errors
    assert json.loads(output)["scores"]["correctness"]["count"] == 1


@pytest.mark.slow
async def test_a_task_that_cannot_be_made_is_named_and_the_rest_are_kept(evaluate, task, tmp_path):
    write_rows(
        tmp_path,
        task | {"instance_id": "elsewhere", "repo": "acme/shop"},
        task | {"instance_id": "unknown", "base_commit": "a" * 40},
        task | {"instance_id": "torn", "test_patch": "Not a patch."},
        task,
    )

    status, output, _ = await evaluate("import tasks.jsonl --repos repos --json")

    elsewhere, unknown, torn = json.loads(output)["skipped"]
    assert status == 1
    assert "no clone of acme/shop" in elsewhere["reason"]
    assert "lacks the commit" in unknown["reason"]
    assert "test_patch does not apply" in torn["reason"]
    assert [path.name for path in (tmp_path / "frankie-cases").iterdir()] == ["acme__calc-7"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"instance_id": "../outside"}, "instance_id"),
        ({"base_commit": "--all"}, "base_commit"),
        ({"problem_statement": " "}, "problem_statement"),
        ({"FAIL_TO_PASS": "[oops"}, "FAIL_TO_PASS should be a list"),
        ({}, "repeats acme__calc-7"),
    ],
)
def test_a_bad_row_is_named_by_its_line(task, tmp_path, change, words):
    with pytest.raises(UserError, match=f"Line 2 .*{words}"):
        read_tasks(write_rows(tmp_path, task, task | change))
