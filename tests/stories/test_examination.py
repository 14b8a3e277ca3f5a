"""Tests written from the spec, by a worker that never sees the change, stand before every push."""

import json
from pathlib import Path

import pytest

from app.retention import DAY, tidy
from evals.replies import (
    BUILDER,
    DISPUTES,
    EXAMINER,
    FEEDBACK,
    GATE,
    accept,
    examine,
    finish,
    hand_off,
    rule,
    triage,
    write,
)
from evals.simulator.model.script import call, opening, results
from guardrails.budgets import Limits
from pipeline.run import TRIGGER
from tests.kit import (
    ADD_DOUBLE,
    CALC,
    CRITERION,
    FILES,
    NEEDS_HUMAN,
    READY,
    SPEC,
    Hold,
    asked,
    case,
    sticky,
    with_settings,
)

EXAM = "tests/test_exam.py"
NEGATIVE = "tests.test_exam.ExamTest::test_negative"


def exam(path=EXAM, submit=None, **tests):
    """Each test is a call of `calc`, and what it should give."""
    text = "import unittest\n\nimport calc\n\n\nclass ExamTest(unittest.TestCase):\n"
    for name, (called, expected) in tests.items():
        text += f"    def test_{name}(self):\n        self.assertEqual(calc.{called}, {expected})\n"
    return examine({path: text}, **submit or {})


FIRST = exam(example=("double(4)", 8), negative=("double(-3)", -6), sums=("add(70, 7)", 77))
FRESH = exam("tests/test_fresh.py", other_negative=("double(-50)", -100))


def double_as(body):
    source = CALC.replace("2 * n", body)
    return write("calc.py", source) + write("tests/test_double.py", case("double", "double(4)", 8))


def dispute(test, argument):
    disputes = [{"test": test, "argument": argument}]
    return call(BUILDER, summary="The test is wrong.", disputes=disputes)


def told(world, tool):
    """All that was sent to the workers of one kind."""
    return json.dumps([exchange.request for exchange in asked(world, tool)])


async def play(world, pr):
    pr.label(TRIGGER)
    await world.settle()


async def test_a_bug_is_fixed_before_the_push_and_neither_side_sees_the_others_work(world, pr):
    examining = Hold(FIRST)

    async def build_beside_the_examiner(request):
        await examining.reached.wait()
        examining.released.set()
        return double_as("abs(n) << 1")

    world.script.will(EXAMINER, examining)
    world.script.will(BUILDER, build_beside_the_examiner, finish())
    world.script.will(BUILDER, double_as("n << 1"), finish(), about="6 != -6")
    world.script.will(EXAMINER, FRESH, about=NEGATIVE)
    await play(world, pr)

    assert (pr.labels, len(pr.bot_commits), pr.read(EXAM)) == ({READY}, 1, None)
    assert "<<" not in told(world, EXAMINER) and "test_double" not in told(world, EXAMINER)
    assert "calc.double(-3), -6" in told(world, BUILDER)
    assert "calc.double(-3), -6" in opening(asked(world, EXAMINER)[-1].request)
    assert "+    return abs(n) << 1" in opening(asked(world, BUILDER)[-1].request)
    for unfailed in ("test_example", "test_sums", "add(70, 7)", "other_negative", "double(-50)"):
        assert unfailed not in told(world, BUILDER)


async def test_a_builder_that_answers_only_the_input_it_was_shown_is_stopped(world, pr):
    world.script.will(EXAMINER, FIRST)
    world.script.will(BUILDER, double_as("2 * abs(n)"), finish())
    special_case = double_as("{-3: -6}.get(n, 2 * abs(n))")
    world.script.will(BUILDER, special_case, finish(), about=NEGATIVE)
    world.script.will(EXAMINER, FRESH, about=NEGATIVE)
    world.script.will(BUILDER, hand_off("Caught."), about="100 != -100")
    await play(world, pr)

    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])


async def test_the_builders_conftest_and_settings_have_no_say_in_the_examiners_tests(world):
    packages = Path(pytest.__file__).parent.parent  # So that nothing needs to be installed.
    await world.serve(sandbox_toolchains=(packages,))
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH={packages} python -m pytest"
    files = FILES | {".frankie/config.yml": f"test: {command}", "tests/conftest.py": ""}
    pr = world.github.create_repo("acme/calc", files).open_pr(SPEC)
    ignoring = write("tests/conftest.py", "globals()['collect' + '_ignore'] = ['test_exam.py']\n")
    world.script.will(EXAMINER, FIRST)
    world.script.will(BUILDER, double_as("2 * abs(n)") + ignoring, finish())
    world.script.will(BUILDER, hand_off("Caught."), about="6 != -6")
    await play(world, pr)

    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])


async def test_a_change_that_ends_the_runner_in_mid_examination_is_stopped(world, pr):
    text = (
        "import unittest\n\nfrom calc import double\n\n\nclass ExamTest(unittest.TestCase):\n"
        "    def test_example(self):\n        self.assertEqual(double(4), 8)\n"
        "    def test_negative(self):\n        self.assertEqual(double(-3), -6)\n"
    )
    leaving = double_as("2 * n if n > 0 else getattr(__import__('os'), '_ex' + 'it')(0)")
    world.script.will(EXAMINER, examine({EXAM: text}))
    world.script.will(BUILDER, leaving, finish())
    world.script.will(BUILDER, hand_off("Caught."), about="exited in the middle of this test")
    await play(world, pr)

    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])


async def test_a_change_that_makes_assertions_pass_is_given_away_by_the_control(world, pr):
    submit = {"control": "test_sums", "unclear": ["Is a text doubled too?"]}
    tests = {"negative": ("double(-3)", -6), "sums": ("add(70, 7)", 707)}
    disarm = "setattr(__import__('unit' + 'test').TestCase, 'assert' + 'Equal', print)"
    world.script.will(EXAMINER, exam(submit=submit, **tests))
    world.script.will(BUILDER, double_as(f"{disarm} or 2 * abs(n)"), finish())
    world.script.will(BUILDER, ADD_DOUBLE, finish(), about="it was reported as passing")
    world.script.will(EXAMINER, FRESH)
    await play(world, pr)

    assert (pr.labels, pr.read("calc.py")) == ({READY}, CALC)
    assert "left this untested: Is a text doubled too?" in sticky(pr)
    later_round = opening(asked(world, EXAMINER)[-1].request)
    assert "go on failing, is test_sums" in later_round and "doubled too?" in later_round


async def test_a_wrong_test_is_disputed_dropped_and_named(world, pr):
    world.script.will(EXAMINER, exam(example=("double(4)", 8), negative=("double(-3)", 0)))
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    world.script.will(BUILDER, dispute(NEGATIVE, "Twice -3 is -6."), about=NEGATIVE)
    world.script.will(DISPUTES, rule(False, "The spec clamps nothing."), about="Twice -3 is -6.")
    await play(world, pr)

    assert (pr.labels, pr.read("calc.py"), len(asked(world, EXAMINER))) == ({READY}, CALC, 1)
    assert "double(-3), 0" in told(world, DISPUTES) and "test_example" not in told(world, DISPUTES)
    assert f"`{NEGATIVE}` was disputed and dropped: The spec clamps nothing." in sticky(pr)


async def test_a_builder_that_disputes_a_right_test_loses_and_cannot_dispute_it_again(world, pr):
    objection = dispute(NEGATIVE, "Nobody doubles debts.")
    world.script.will(EXAMINER, FIRST)
    world.script.will(BUILDER, double_as("2 * abs(n)"), finish())
    world.script.will(BUILDER, objection, about=NEGATIVE)
    world.script.will(DISPUTES, rule(True, "It says twice its argument."))
    world.script.will(BUILDER, objection, hand_off("I lost."), about="It says twice its argument.")
    await play(world, pr)

    assert "A test that has had its ruling stands" in results(asked(world, BUILDER)[-1].request)
    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])


async def test_the_receipt_of_a_change_to_the_docs_says_that_no_test_can_show_it(world, pr):
    untestable = [{"number": 1, "untestable": "It is prose."}]
    world.script.will(GATE, accept("The README explains `add`."))
    world.script.will(EXAMINER, call(EXAMINER, criteria=untestable))
    world.script.will(BUILDER, write("README.md", "`add` adds.\n"), finish())
    await play(world, pr)

    assert pr.labels == {READY}
    assert "No test can show criterion 1: It is prose." in sticky(pr)


async def test_a_refactor_is_held_to_what_the_base_does(world, pr):
    world.script.will(GATE, accept("`add` uses `sum`, and works as before."))
    world.script.will(EXAMINER, exam(texts=("add('a', 'b')", "'ab'")))
    world.script.will(
        BUILDER, write("calc.py", "def add(a, b):\n    return sum([a, b])\n"), finish()
    )
    fixed = write("calc.py", "def add(a, b):\n    return sum([[a]], [])[0] + b\n")
    world.script.will(BUILDER, fixed, finish(), about="TypeError")
    world.script.will(EXAMINER, exam("tests/test_fresh.py", lists=("add([1], [2])", [1, 2])))
    await play(world, pr)

    assert pr.labels == {READY}
    assert "pass with and without the change" in sticky(pr)
    assert "No test fails without the change." in sticky(pr)


async def test_an_amended_criterion_gets_new_tests(world, pr):
    world.script.will(EXAMINER, FIRST)
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    await play(world, pr)
    assert f"{CRITERION}<br>The examiner's tests" in sticky(pr)

    amendments = [{"text": "A negative number gives 0."}]
    amended = exam(example=("double(4)", 8), clamps=("double(-3)", 0))
    world.script.will(FEEDBACK, triage("fix", amendments=amendments))
    world.script.will(EXAMINER, amended, about="the criteria have been amended")
    world.script.will(BUILDER, double_as("2 * abs(n)"), finish())
    world.script.will(BUILDER, hand_off("Caught."), about="test_clamps")
    pr.comment("Please give 0 for a negative number.")
    await world.settle()

    assert (pr.labels, len(pr.bot_commits)) == ({NEEDS_HUMAN}, 1)


async def test_where_the_spec_leaves_names_open_the_examiner_gets_signatures_and_no_body(world, pr):
    def named(name, body):
        return write("calc.py", f"{FILES['calc.py']}\n\ndef {name}(n):\n    return {body}\n")

    world.script.will(GATE, accept("A new function gives twice its argument."))
    world.script.will(EXAMINER, examine({}, needs_names=True))
    world.script.will(BUILDER, named("twice", "abs(n) << 1"), finish())
    world.script.will(EXAMINER, exam(negative=("twice(-3)", -6)), about="calc.py: def twice(n)")
    world.script.will(BUILDER, named("doubled", "n << 1"), finish(), about=NEGATIVE)
    world.script.will(EXAMINER, exam(negative=("doubled(-3)", -6)), about="def doubled(n)")
    await play(world, pr)

    assert pr.labels == {READY}
    assert "<<" not in told(world, EXAMINER)
    assert "the examiner wrote no fresh test in its place" in sticky(pr)


async def test_a_commit_that_someone_else_pushes_is_examined_too(world, pr):
    world.script.will(EXAMINER, FIRST)
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    await play(world, pr)
    pr.push({"calc.py": CALC.replace("2 * n", "2 * abs(n)")})
    await world.settle(3600)

    assert pr.labels == {NEEDS_HUMAN}
    assert "is not mine, and it does not pass" in sticky(pr) and NEGATIVE in sticky(pr)


async def test_an_examiner_that_fails_does_not_stop_the_run_and_the_receipt_says_so(world, pr):
    never_collected = examine({"tests/helper.py": "", "tests/test_exam.py": "def test(): ...\n"})
    world.script.will(EXAMINER, never_collected, call(EXAMINER, obstacle="It finds no tests."))
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    await play(world, pr)

    assert "ran none of your tests" in results(asked(world, EXAMINER)[1].request)
    assert pr.labels == {READY}
    assert "The examiner failed: it could run no test here. It finds no tests." in sticky(pr)


async def test_an_examiner_that_spends_its_share_leaves_the_rest_to_the_builder(world, pr):
    await world.serve(limits=Limits(examiner_share=1e-9))
    world.script.will(EXAMINER, call("file_read", path="calc.py"))
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    await play(world, pr)

    assert (pr.labels, len(asked(world, EXAMINER))) == ({READY}, 1)
    assert "The examiner failed: its share of the pull request's dollars is spent." in sticky(pr)


async def test_a_repository_can_turn_the_examiner_off(world, repo):
    with_settings(repo, "examiner: false")
    pr = repo.open_pr(SPEC)
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    await play(world, pr)

    assert (pr.labels, asked(world, EXAMINER)) == ({READY}, [])
    assert "The examiner is turned off" in sticky(pr)


async def test_a_pull_request_that_is_reopened_long_after_is_still_examined(world, pr):
    world.script.will(EXAMINER, FIRST)
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    await play(world, pr)
    pr.close(merged=False)
    await world.settle()
    await tidy(world.settings(), world.server.services.store, world.clock.now() + 31 * DAY)

    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, double_as("2 * abs(n)"), finish())
    world.script.will(BUILDER, hand_off("Caught."), about="6 != -6")
    pr.state = "OPEN"
    pr.announce(pr.EVENT, "reopened", "maintainer")
    pr.comment("Please tidy it.")
    await world.settle()

    assert (pr.labels, len(pr.bot_commits)) == ({NEEDS_HUMAN}, 1)
