"""The steps of `absorb` for news from CI."""

import hashlib
import math
from dataclasses import replace

from pipeline.actions import End
from pipeline.facts import Blame, Cause, Diagnosis
from pipeline.rules import ci
from pipeline.rules.transitions import drop_candidate, wake
from pipeline.run import HandoffReason, Run, State
from pipeline.snapshot import CiResult, Snapshot


def follow_checks(run: Run, pr: Snapshot, now: float) -> Run:
    """Note any change in the head's checks, and wake a run that was waiting for them to pass."""
    states = sorted((check.id, check.result, check.phase) for check in pr.checks)
    news = hashlib.sha256(repr(states).encode()).hexdigest()[:16]
    if news == run.head.news:
        return run

    # A skipped matrix or called workflow goes by a name which it does not have when it runs.
    skipped = {check.name for check in pr.checks if check.result is CiResult.SKIPPED}
    seen = (run.head.seen - skipped) | _started(pr)
    head = run.head.with_diagnoses(_still_red_on_base(run, pr))
    run = replace(run, head=replace(head, news=news, news_at=now, seen=seen))
    if _ci_has_recovered(run, pr):
        return wake(drop_candidate(run), now)
    return run


def note_one_offs(run: Run, pr: Snapshot, now: float) -> Run:
    """Remember the checks that no push can start, so that later commits do not wait for them."""
    one_offs = run.one_offs
    owed = {
        check.name for check in pr.checks if check.red or check.workflow not in one_offs.workflows
    }
    checks = (one_offs.checks | _started(pr)) - owed
    shown = {(check.name, check.workflow): check.result for check in pr.checks if check.workflow}
    passed = one_offs.passed - shown.keys()
    passed |= {job for job, result in shown.items() if result is CiResult.PASSED}
    return replace(run, one_offs=replace(one_offs, checks=checks, passed=passed))


def _started(pr: Snapshot) -> set[str]:
    jobs = [check for check in pr.checks if check.follows_pushes and not check.stands_in]
    return {check.name for check in jobs if check.result is not CiResult.SKIPPED}


def _still_red_on_base(run: Run, pr: Snapshot) -> list[Diagnosis]:
    """Diagnoses for new attempts of the jobs that are known to be red on the base too.

    Frankie's own labels can start such a job again, and to judge each attempt would never end.
    """
    shown = {check.id for check in pr.checks}
    earlier_attempts = {
        diagnosis.job: diagnosis
        for diagnosis in run.head.diagnoses
        if diagnosis.blame is Blame.BASE and diagnosis.check not in shown
    }
    carried = []
    for check in pr.checks:
        earlier = earlier_attempts.get(pr.job(check))
        if earlier and check.result is CiResult.FAILED and check.id not in run.head.diagnosed:
            carried.append(replace(earlier, check=check.id, excerpt=""))
    return carried


def _ci_has_recovered(run: Run, pr: Snapshot) -> bool:
    """Whether the run stopped for a person because of CI alone, and CI is now green."""
    if run.lifecycle.closed or run.state is not State.NEEDS_HUMAN:
        return False
    causes = {task.cause for task in run.work.tasks}
    only_ci_tasks = causes == {Cause.CI} and not run.work.candidate
    if not only_ci_tasks and not run.lifecycle.stopped_for(HandoffReason.CI):
        return False
    if not pr.checks or ci.is_pending(run, pr) or ci.is_red(run, pr):
        return False
    # The hand-off's own label can start a check, which is news but fixes nothing.
    same_handoff = End(run.state, run.lifecycle.handoff)
    return all(rule(run, pr, math.inf) != same_handoff for rule in (ci.all_reported, ci.tests_ran))
