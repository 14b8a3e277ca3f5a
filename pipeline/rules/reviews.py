"""What follows from a review, and the receipt's part that only CI can fill in."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline import actions
from pipeline.facts import RED_ON_BASE, Blame, Cause, Evidence, Problem, Proof, Receipt, Task
from pipeline.rules.ci import filtered_out, silent_bots
from pipeline.rules.transitions import send_back
from pipeline.rules.waivers import waived
from pipeline.run import Run
from pipeline.snapshot import CiResult, Snapshot

# A model can always think of one more concern, so only so many rounds are spent on those alone.
CONCERN_ROUNDS = 2


def record_review(outcome: actions.Reviewed, run: Run, now: float) -> Run:
    receipt = outcome.receipt
    run = replace(run, reviews=run.reviews.with_problems(outcome.problems))
    if receipt.commit != run.head.commit:  # The review of the new head is told what it found.
        return run

    unmet = {n: evidence for n, evidence in enumerate(receipt.evidence, 1) if not evidence.met}
    tasks = [_criterion_task(number, evidence) for number, evidence in unmet.items()]
    problems = list(enumerate(outcome.problems, 1))
    tasks += [_problem_task(number, problem) for number, problem in problems if problem.blocks]
    concerns = [_problem_task(n, problem) for n, problem in problems if _is_new_concern(problem)]
    if not tasks:
        if not concerns or not _may_raise_concerns(run):
            return replace(run, head=replace(run.head, receipt=receipt, idle_tests=frozenset()))
        rounds = run.reviews.concern_rounds + 1
        run = replace(run, reviews=replace(run.reviews, concern_rounds=rounds))

    texts = [*run.head.unmet, *(evidence.criterion.text for evidence in unmet.values())]
    head = replace(run.head, unmet=tuple(dict.fromkeys(texts)), idle_tests=outcome.idle_tests)
    run = replace(run, head=head, reviews=run.reviews.with_all_sent())
    return send_back(run, [*tasks, *concerns])


def record_skipped_tests(outcome: actions.NewTestsSkipped, run: Run, now: float) -> Run:
    if outcome.commit != run.head.commit:
        return run
    names = ", ".join(sorted(outcome.names)[:20])
    text = (
        f"These new tests are skipped or expected to fail, so they show nothing: {names}. "
        "Make them run and pass, unless they need a package or service that is missing here."
    )
    run = replace(run, reviews=run.reviews.with_skipped_tests(outcome.names))
    return send_back(run, [Task("skipped-tests", Cause.REVIEW, text)])


def note_ci(run: Run, pr: Snapshot, now: float) -> Run:
    """Keep the receipt's account of CI current until the run ends, as the review does not wait."""
    receipt = run.head.receipt
    if not receipt or not run.working:
        return run
    on_base = {found.check for found in run.head.diagnoses if found.blame is Blame.BASE}
    rows = [
        (check.name, RED_ON_BASE if check.id in on_base else check.result.value)
        for check in pr.checks
    ]
    receipt = replace(receipt, ci=tuple(rows), ci_doubts=tuple(_ci_doubts(run, pr)))
    return replace(run, head=replace(run.head, receipt=receipt))


def with_cited_jobs_checked(run: Run) -> Run:
    """At READY: a job that the reviewer cited ahead of time is evidence only if it has passed."""
    receipt = run.head.receipt
    if not receipt:
        return run
    evidence = tuple(_with_passed_jobs(item, receipt) for item in receipt.evidence)
    return replace(run, head=replace(run.head, receipt=replace(receipt, evidence=evidence)))


def _with_passed_jobs(evidence: Evidence, receipt: Receipt) -> Evidence:
    if evidence.proof is not Proof.CI:
        return evidence
    passed = [name for name, result in receipt.ci if result == CiResult.PASSED]
    # The jobs of a matrix are known by their common name until they start.
    names = [job for job in passed if {job, job.partition(" (")[0]}.intersection(evidence.names)]
    return replace(evidence, proof=Proof.CI if names else Proof.READING, names=tuple(names))


def _ci_doubts(run: Run, pr: Snapshot) -> Iterator[str]:
    if all(check.result is CiResult.SKIPPED for check in pr.checks):
        yield "No CI ran on this commit."
    for name in sorted(run.one_offs.checks - {check.name for check in pr.checks}):
        yield f"`{name}` ran on an earlier commit only, as no push starts its workflow."
    for name in sorted(filtered_out(run) - {check.name for check in pr.checks}):
        yield f"`{name}` passed on an earlier commit, and its path filter leaves out the last push."
    for check in waived(run, pr):
        yield f"`{check.name}` is optional and has given no result. I was told to go on without it."
    for name in sorted(pr.ignored_checks):
        yield f"`{name}` was ignored, as the repository's settings ask."
    for fact in sorted(pr.unread):
        yield f"GitHub would not show {fact}. I was told to go on without that."
    for bot in silent_bots(run, pr):
        yield f"The listed bot {bot} submitted no review of this commit in time."


def _is_new_concern(problem: Problem) -> bool:
    return not (problem.command or problem.criterion or problem.sent or problem.resolution)


def _may_raise_concerns(run: Run) -> bool:
    """A concern is no reason to stop over a commit that Frankie was not asked to change."""
    return not run.head.hands_off and run.reviews.concern_rounds < CONCERN_ROUNDS


def _criterion_task(number: int, evidence: Evidence) -> Task:
    text = f"Criterion {number} is not met: {evidence.note}"
    return Task(f"criterion-{number}", Cause.CRITERION, text)


def _problem_task(number: int, problem: Problem) -> Task:
    text = f"The reviewer found a problem. {problem.text}"
    if problem.command:
        text += f"\nThis fails, and must pass:\n{problem.command}\nIts output:\n{problem.output}"
    return Task(f"problem-{number}", Cause.REVIEW, text)
