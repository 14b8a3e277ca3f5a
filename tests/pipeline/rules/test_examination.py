from dataclasses import replace

import pytest

from guardrails.budgets import Limits
from pipeline import actions as do
from pipeline.examination.facts import Dispute, Exam, ExamResult, FailedTest, Purpose, Ruling
from pipeline.facts import Spec
from pipeline.profile.model import Profile
from pipeline.rules.decide import decide
from pipeline.rules.record import record
from pipeline.run import State
from pipeline.run.examination import Examination
from tests.pipeline.rules.builders import CANDIDATE, NOW, building, snapshot, verified

EXAM = Exam(criteria=("It doubles.",), files="exam/1")
NEGATIVE = FailedTest("test_negative", "6 != -6", "assert double(-3) == -6")
FAILS = do.Examined(ExamResult("new-tree", failed=(NEGATIVE,)))
PASSES = do.Examined(ExamResult("new-tree"))


def about_to_push(exam=EXAM):
    facts = {"candidate": CANDIDATE, "verification": verified("new-tree")}
    return building(examination=Examination(exam), **facts)


def after(run, *outcomes):
    for outcome in outcomes:
        run = record(run, outcome, NOW)
    return run


def builder_done(run, *disputes):
    tasks = frozenset(task.id for task in run.work.tasks)
    return after(run, do.Implemented(CANDIDATE, "Done.", tasks, (), disputes=disputes))


def next_action(run, **facts):
    return decide(run, snapshot(**facts), NOW)


@pytest.mark.parametrize(
    ("exam", "action"),
    [
        (None, do.WriteExam(Purpose.CRITERIA, "new-tree")),
        (replace(EXAM, criteria=("It adds.",)), do.WriteExam(Purpose.CRITERIA, "new-tree")),
        (replace(EXAM, needs_names=True), do.WriteExam(Purpose.NAMES, "new-tree")),
        (EXAM, do.RunExam(EXAM, "new-tree")),
        (replace(EXAM, files="", failure="It gave up."), do.Push(CANDIDATE)),
    ],
)
def test_a_push_waits_for_what_its_examination_lacks(exam, action):
    assert next_action(about_to_push(exam)) == action


@pytest.mark.parametrize("exam", [None, EXAM])
def test_nothing_waits_for_an_examiner_that_is_turned_off(exam):
    assert next_action(about_to_push(exam), limits=Limits(examiner_share=0)) == do.Push(CANDIDATE)


def test_a_head_that_was_not_examined_is_not_ready():
    run = building(examination=Examination(EXAM))
    assert next_action(run) == do.RunExam(EXAM, "tree")
    assert next_action(after(run, do.Examined(ExamResult("tree")))) == do.End(State.READY)


def test_a_result_for_another_tree_is_ignored():
    assert after(building(), FAILS) == building()


def test_a_failed_test_goes_to_the_builder_and_a_fresh_one_must_follow_it():
    run = after(about_to_push(), FAILS)
    [task] = run.work.tasks
    assert NEGATIVE.source in task.text and NEGATIVE.message in task.text
    assert run.budget.local_retries == 1

    run = after(builder_done(run), PASSES)
    assert next_action(run) == do.WriteExam(Purpose.FRESH, "new-tree")

    fresh = replace(EXAM, files="exam/2")
    run = after(run, do.ExamWritten(fresh, Purpose.FRESH, 0.5))
    assert next_action(run) == do.RunExam(fresh, "new-tree")
    assert isinstance(next_action(after(run, PASSES)), do.Push)
    assert (run.examination.not_replaced, run.examination.dollars) == ((), 0.5)


def test_an_examiner_that_gives_no_fresh_test_is_not_asked_again():
    run = after(builder_done(after(about_to_push(), FAILS)), PASSES)
    run = after(run, do.ExamWritten(EXAM, Purpose.FRESH, 0))
    assert isinstance(next_action(run), do.Push)
    assert run.examination.not_replaced == ("test_negative",)


def disputed():
    return builder_done(after(about_to_push(), FAILS), Dispute(NEGATIVE, "It is wrong."))


def test_a_dropped_test_needs_no_fresh_one():
    assert next_action(disputed()) == do.RuleOnDisputes()
    run = after(disputed(), do.Ruled((Ruling("test_negative", True, "Not in the spec."),)))
    assert next_action(run) == do.RunExam(EXAM, "new-tree")
    assert isinstance(next_action(after(run, PASSES)), do.Push)


def test_a_test_that_stands_comes_back_with_its_ruling_and_cannot_be_disputed_again():
    rulings = (Ruling("test_other", True, "Wrong."), Ruling("test_negative", False, "Twice."))
    run = after(disputed(), do.Ruled(rulings), FAILS)
    assert run.work.tasks[0].text.endswith("it stands: Twice.")
    assert run.examination.disputable == {}


def test_the_examiner_is_called_again_when_a_name_that_it_was_given_is_gone():
    run = after(about_to_push(), do.NamesChanged(EXAM))
    assert next_action(run) == do.WriteExam(Purpose.NAMES, "new-tree")


def test_a_new_spec_gets_a_new_examination_but_no_new_dollars():
    run = after(about_to_push(None), do.ExamWritten(EXAM, Purpose.CRITERIA, 2))
    run = after(run, do.Comprehended(Spec("Add triple.", ""), Profile(), frozenset()))
    assert run.examination == Examination(rounds=1, dollars=2)
