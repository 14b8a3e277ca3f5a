from pipeline.examination.facts import Exam
from pipeline.facts import Candidate, Cause, Spec, Task
from pipeline.rules.retention import after_retention
from pipeline.run import State
from pipeline.run.examination import Examination
from tests.runs import changed, run_in

CLOSED = run_in(State.READY, closed=True, frozen=Spec("Add double.", ""), handled=frozenset("1"))


def test_a_closed_run_keeps_its_spec_and_the_commands_that_it_has_obeyed():
    assert after_retention(CLOSED) == CLOSED


def test_the_work_of_an_unpushed_change_is_owed_again():
    task = Task("spec", Cause.SPEC, "Build it.")
    candidate = Candidate("parent", "tree", "patch/1", "Add double", 0, tasks=(task,))

    work = after_retention(changed(CLOSED, candidate=candidate)).work

    assert (work.candidate, work.tasks) == (None, (task,))


def test_the_examiners_tests_are_forgotten_but_not_what_they_cost():
    examination = Examination(Exam(files="exam/1"), rounds=2, dollars=1.5)

    run = after_retention(changed(CLOSED, examination=examination))

    assert run.examination == Examination(rounds=2, dollars=1.5)


def test_a_merged_run_keeps_its_state_and_its_commands_but_no_spec():
    run = after_retention(changed(CLOSED, merged=True))

    assert (run.state, run.orders.handled, run.spec.frozen) == (State.READY, {"1"}, None)
