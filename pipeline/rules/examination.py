"""When the examiner writes tests, when they run, and what follows from their results."""

from dataclasses import replace

from pipeline import actions
from pipeline.examination.facts import FailedTest, Purpose
from pipeline.facts import Cause, Task
from pipeline.rules.transitions import send_back
from pipeline.run import Run
from pipeline.snapshot import Snapshot


def exam_to_write(run: Run, pr: Snapshot, tree: str) -> actions.WriteExam | None:
    """The examiner's work that needs nothing from the builder, and so can go on beside it."""
    if not pr.limits.examiner_share:
        return None
    exam = run.examination.exam
    criteria = tuple(criterion.text for criterion in run.spec.criteria)
    if exam and exam.criteria == criteria:
        return None
    return actions.WriteExam(Purpose.CRITERIA, tree)


def examine(run: Run, pr: Snapshot, tree: str) -> actions.Action | None:
    """What is left to do before `tree` has passed its examination."""
    examination = run.examination
    exam = examination.exam
    unwritten = exam_to_write(run, pr, tree)
    if unwritten or not exam or not pr.limits.examiner_share:
        return unwritten
    if exam.needs_names:
        return actions.WriteExam(Purpose.NAMES, tree)
    if not exam.files:
        return None
    if not examination.has_passed(tree):
        return actions.RunExam(exam, tree)
    # Only now, as a fresh test of a kind that is later disputed and dropped would be wrong too.
    return actions.WriteExam(Purpose.FRESH, tree) if examination.to_replace else None


def disputes(run: Run, pr: Snapshot, now: float) -> actions.Action | None:
    return actions.RuleOnDisputes() if run.examination.disputes else None


def head_examined(run: Run, pr: Snapshot, now: float) -> actions.Action | None:
    return examine(run, pr, pr.head_tree)


def record_exam(outcome: actions.ExamWritten, run: Run, now: float) -> Run:
    examination = run.examination.with_exam(outcome.exam, outcome.purpose, outcome.dollars)
    return replace(run, examination=examination, head=run.head.without_receipt())


def record_renaming(outcome: actions.NamesChanged, run: Run, now: float) -> Run:
    exam = replace(outcome.exam, needs_names=True)
    return replace(run, examination=replace(run.examination, exam=exam))


def record_result(outcome: actions.Examined, run: Run, now: float) -> Run:
    result = outcome.result
    newest = run.work.candidate or run.head
    if result.tree != newest.tree:
        return run
    run = replace(run, examination=run.examination.with_result(result))
    tasks = [_task(test, run) for test in result.failed]
    return send_back(run, tasks) if tasks else run


def record_rulings(outcome: actions.Ruled, run: Run, now: float) -> Run:
    return replace(run, examination=run.examination.with_rulings(outcome.rulings))


def _task(test: FailedTest, run: Run) -> Task:
    parts = [f"The examiner's test `{test.name}` fails.", test.source, test.message]
    for ruling in run.examination.rulings:
        if ruling.test == test.name:
            parts.append(f"It was disputed, and the reviewer ruled that it stands: {ruling.reason}")
    return Task(f"exam-{test.name}", Cause.EXAMINATION, "\n\n".join(filter(None, parts)))
