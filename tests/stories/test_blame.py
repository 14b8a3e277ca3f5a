"""A change is blamed only for what ran, and the checks run no more often than they must."""

from dataclasses import dataclass

import pytest

from evals.replies import BUILDER, FEEDBACK, edit, finish, hand_off, triage, write
from evals.simulator.model.script import opening
from pipeline.facts import CheckStatus
from pipeline.run import TRIGGER
from pipeline.verification import base_run
from tests.kit import ADD_DOUBLE, CALC, FILES, NEEDS_HUMAN, READY, SPEC, asked, build, case, sticky


def with_body(name, body):
    return (
        "import socket, time, unittest\n\nimport calc\n\n\nclass T(unittest.TestCase):\n"
        f"    def test_{name}(self):\n        {body}\n"
    )


CONNECT = "socket.create_connection(('127.0.0.1', 5432)).close()"
WITH_DATABASE = FILES | {"tests/test_db.py": with_body("old", CONNECT)}
ADD_DATABASE_TEST = write("tests/test_db_double.py", with_body("new", CONNECT))


@dataclass(frozen=True)
class Ran:
    tree: str
    is_whole: bool


@pytest.fixture
def runs(world, monkeypatch):
    """Each run of a check in a sandbox."""
    sandboxes = world.server.services.sandboxes
    open_sandbox = sandboxes.open
    seen = []

    def opening(source, *arguments):
        sandbox = open_sandbox(source, *arguments)
        call = sandbox.call

        async def calling(operation, **given):
            if operation == "check":
                selection = given.get("files", {}).get("hooks/selection.json", "")
                seen.append(Ran(source.tree, '"only":[' not in selection))
            return await call(operation, **given)

        sandbox.call = calling
        return sandbox

    monkeypatch.setattr(sandboxes, "open", opening)
    return seen


def open_pr(world, files, job="test"):
    repo = world.github.create_repo("acme/story", files)
    repo.ci.jobs = {job: "true"}
    return repo.open_pr(SPEC)


async def test_a_new_test_that_needs_a_database_is_pushed_and_left_to_ci(world):
    pr = open_pr(world, WITH_DATABASE)
    world.script.will(BUILDER, ADD_DOUBLE + ADD_DATABASE_TEST, finish("Add double"))

    pr.label(TRIGGER)
    await world.settle()

    assert pr.labels == {READY}
    assert "not run, for want of a service" in sticky(pr)


async def test_a_new_test_that_has_run_nowhere_is_never_called_ready(world):
    files = {path: text for path, text in WITH_DATABASE.items() if ".github" not in path}
    pr = open_pr(world, files, job="docs")
    world.script.will(BUILDER, ADD_DOUBLE + ADD_DATABASE_TEST, finish("Add double"))

    pr.label(TRIGGER)
    await world.settle()

    assert pr.labels == {NEEDS_HUMAN}
    assert "have not passed here or in CI" in sticky(pr)


async def test_the_builder_is_told_what_already_fails(world, monkeypatch):
    monkeypatch.setattr(base_run, "WAIT_SECONDS", 200)
    pr = open_pr(world, FILES | {"tests/test_old.py": case("old", "add(1, 1)", 3)})

    await build(world, pr)

    first_turn = opening(asked(world, BUILDER)[0].request)
    assert "already fail" in first_turn and "OldTest::test_old" in first_turn
    assert pr.labels == {READY}


async def test_a_check_that_reads_built_files_is_run_on_the_base_after_its_build(
    world, monkeypatch
):
    monkeypatch.setattr(base_run, "WAIT_SECONDS", 200)
    settings = """
        build: touch built
        lint: ["! ls built", {command: cat built, after_build: true}]
        typecheck: ls built
    """
    pr = open_pr(world, FILES | {".frankie/config.yml": settings, ".gitignore": "built"})

    await build(world, pr)

    assert "already fail" not in opening(asked(world, BUILDER)[0].request)
    assert "`cat built` in the sandbox: passed" in sticky(pr)
    assert pr.labels == {READY}


@pytest.mark.parametrize(("old_code", "label"), [("# TODO\n", READY), ("", NEEDS_HUMAN)])
async def test_a_linter_that_a_change_retires_is_dropped_only_if_it_fails_on_the_base(
    world, old_code, label
):
    files = {
        "package.json": '{"scripts": {"lint": "node lint.js"}}',
        "lint.js": "process.exit(require('fs').readFileSync('old.py').includes('TODO') ? 1 : 0)",
        "old.py": old_code,
    }
    pr = open_pr(world, FILES | files)
    change = ADD_DOUBLE + write("package.json", "{}")
    world.script.will(BUILDER, change, finish("Add double"))
    if label == NEEDS_HUMAN:
        world.script.will(BUILDER, hand_off("Enough."), about="Missing script")

    pr.label(TRIGGER)
    await world.settle()

    assert pr.labels == {label}
    assert ("stops using this linter" in sticky(pr)) is (label == READY)


async def test_a_linter_whose_output_varies_does_not_send_a_right_change_back(world):
    noise = 'echo "error: no cache in $(mktemp -u XXXXXXXXXXXX)"; echo "old.py:1: bad"; exit 1'
    settings = "lint: sh lint.sh\ntest: python -m unittest\n"
    pr = open_pr(world, FILES | {"lint.sh": noise, ".frankie/config.yml": settings})

    await build(world, pr)

    lint = (await world.run_of(pr)).verification.checks[0]
    assert (lint.status, pr.labels) == (CheckStatus.AS_ON_BASE, {READY})


async def test_a_suite_that_is_too_long_is_left_to_ci_but_for_the_nearby_tests(world, runs):
    slow = {f"tests/test_slow_{n}.py": with_body("slow", "time.sleep(1)") for n in range(200)}
    settings = "test:\n  - command: python -m unittest\n    seconds: 20\n"
    pr = open_pr(world, FILES | slow | {".frankie/config.yml": settings})

    await build(world, pr)

    [check] = (await world.run_of(pr)).verification.checks
    assert (check.status, check.tests_passed) == (CheckStatus.PARTLY_RUN, 1)
    assert pr.labels == {READY}
    assert "does not fit the time limit, and is left to CI" in sticky(pr)

    runs.clear()
    pr.repo.push("main", {"other.py": "VALUE = 1\n"})
    later = pr.repo.open_pr(SPEC)
    await build(world, later)

    assert later.labels == {READY}
    assert "does not fit the time limit, and is left to CI" in sticky(later)
    assert runs and not any(ran.is_whole for ran in runs)


async def test_the_new_and_the_old_tests_run_once_on_a_change_and_the_bases_run_is_shared(
    world, repo, runs
):
    base = repo.bare.tip("main")
    first = repo.open_pr(SPEC)
    await build(world, first)
    assert [ran.tree == base for ran in runs if ran.is_whole].count(False) == 2

    runs.clear()
    second = repo.open_pr(SPEC)
    reword_test = edit("tests/test_add.py", "add(1, 2), 3)", "add(1, 2), 3)  # Small numbers.")
    world.script.will(BUILDER, ADD_DOUBLE + reword_test, finish("Add double"))
    second.label(TRIGGER)
    await world.settle()

    assert first.labels == second.labels == {READY}
    assert [ran.tree == base for ran in runs if ran.is_whole] == [False, False]


async def test_a_round_that_changes_nothing_runs_no_check(world, pr, runs):
    await build(world, pr)
    runs.clear()

    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, finish(outcome="declined"))
    pr.comment("Make sure that double takes floats.")
    await world.settle()

    assert (pr.labels, runs) == ({READY}, [])


async def test_a_failure_that_another_pull_request_saw_on_the_base_is_seen_again_before_it_excuses(
    world, runs
):
    files = FILES | {"tests/test_old.py": case("old", "add(1, 1)", 3)}
    first = open_pr(world, files)
    base = first.repo.bare.tip("main")
    await build(world, first)
    runs.clear()

    second = first.repo.open_pr(SPEC)
    await build(world, second)

    assert second.labels == {READY}
    assert Ran(base, is_whole=False) in runs
    assert Ran(base, is_whole=True) not in runs


RATES = "RATES = {'eu': 2}\n\n\ndef register(name, rate):\n    RATES[name] = rate\n"
OLD_RATE_TEST = with_body("rate", "self.assertEqual(calc.RATES.get('eu'), 2)")
LEAK = "calc.register('eu', 2); self.assertTrue(calc.RATES)"
LEAKS = {
    "another file": write("tests/test_aaa.py", with_body("leak", LEAK)),
    "the same file": write(
        "tests/test_rate.py", f"{OLD_RATE_TEST}\n    def test_leak(self):\n        {LEAK}\n"
    ),
}


@pytest.mark.parametrize("place", LEAKS)
async def test_state_that_a_new_test_leaves_behind_hides_no_regression(world, place):
    pr = open_pr(world, FILES | {"calc.py": CALC + RATES, "tests/test_rate.py": OLD_RATE_TEST})
    world.script.will(BUILDER, edit("calc.py", "{'eu': 2}", "{}") + LEAKS[place], finish())
    world.script.will(BUILDER, finish(), about="test_rate (as it was, does not pass")

    pr.label(TRIGGER)
    await world.settle()

    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])


async def test_an_old_test_may_need_a_line_that_its_set_up_gains(world):
    old_test = OLD_RATE_TEST + "\n    def setUp(self):\n        self.name = 'eu'\n"
    pr = open_pr(world, FILES | {"calc.py": CALC + RATES, "tests/test_rate.py": old_test})
    grown = write("tests/test_rate.py", old_test + "        calc.register('eu', 2)\n")
    world.script.will(BUILDER, edit("calc.py", "{'eu': 2}", "{}") + grown, finish())

    pr.label(TRIGGER)
    await world.settle()

    assert pr.labels == {READY}
    assert "test_rate" in sticky(pr)
