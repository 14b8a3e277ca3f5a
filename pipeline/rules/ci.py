"""The rules between a push and green. Each answers None once it is satisfied."""

import re

from guardrails.trust import bot_name
from pipeline.actions import Action, End, Rerun, Sleep, TriageChecks
from pipeline.facts import Blame, Diagnosis, FeedbackStatus
from pipeline.messages import stops
from pipeline.run import Run, State
from pipeline.snapshot import CiCheck, CiResult, Snapshot


def new_failures(run: Run, pr: Snapshot, now: float) -> Action | None:
    known = {diagnosis.check for diagnosis in run.head.diagnoses}
    red = tuple(check for check in pr.checks if check.red and check.id not in known)
    if not red or run.candidate:
        return None
    # Jobs that fail for one cause finish at different times, and should share one round.
    until = run.head.news_at + 3 * pr.limits.ci_quiet_seconds
    if _pending(pr) and now < until and not run.tasks and not run.feedback(FeedbackStatus.TO_FIX):
        return Sleep(until, "the other checks, to fix their failures together")
    return TriageChecks(red)


def known_failures(run: Run, pr: Snapshot, now: float) -> Action | None:
    checks = {check.id: check for check in pr.checks if check.red}
    red = [(checks[found.check], found) for found in run.head.diagnoses if found.check in checks]
    if stuck := [found for check, found in red if _needs_person(check, found, run, pr)]:
        return End(State.NEEDS_HUMAN, stops.red(stuck))
    flaky = tuple(check for check, found in red if found.blame is Blame.FLAKY and not found.rerun)
    return (
        Rerun(flaky) if flaky and not _pending(pr) else None
    )  # GitHub reruns only a finished workflow.


def _needs_person(check: CiCheck, found: Diagnosis, run: Run, pr: Snapshot) -> bool:
    if found.blame is Blame.BASE:
        return check.name in pr.required
    if found.blame is Blame.FLAKY and check.workflow_run:
        reruns = sum(other.rerun and other.name == check.name for other in run.head.diagnoses)
        return not found.rerun and reruns >= pr.limits.reruns
    return True  # One that is ours gets here only after a worker has found nothing to change.


def all_reported(run: Run, pr: Snapshot, now: float) -> Action | None:
    if not pr.runs_ci:
        return None
    head, limits = run.head, pr.limits
    rerunning = {found.check for found in head.diagnoses if found.rerun}
    unfinished = {
        check.name
        for check in pr.checks
        if check.result is CiResult.PENDING or check.id in rerunning
    }
    missing = (pr.required | (head.expected - run.one_off_checks)) - {
        check.name for check in pr.checks
    }
    if unfinished or missing or (run.profile.has_ci and not pr.checks):
        until = head.news_at + limits.ci_silence_hours * 3600
        if now >= until:
            return End(State.NEEDS_HUMAN, stops.silent_ci(unfinished, missing, pr))
        return Sleep(until, stops.awaited_checks(unfinished | missing))
    if (
        not pr.checks
    ):  # Nothing in the repository says that it has CI, but some CI needs no file there.
        until = head.since + limits.ci_start_seconds
        return Sleep(until, "any CI to start") if now < until else None
    until = head.news_at + limits.ci_quiet_seconds
    return Sleep(until, "CI to stay quiet") if now < until else None


def tests_ran(run: Run, pr: Snapshot, now: float) -> Action | None:
    checks = run.verification.checks if run.verification else ()
    has_tests = run.profile.test or any(check.kind == "test" for check in checks)
    here = run.verification is not None and run.verification.tests_passed
    if not has_tests or here or passed_test_jobs(run, pr):
        return None
    return End(State.NEEDS_HUMAN, stops.tests_never_ran(run))


def passed_test_jobs(run: Run, pr: Snapshot) -> list[str]:
    named = [re.escape(job) + r"\b" for job in run.profile.test_jobs if job]
    # A name is only a guess, for when no workflow tells: "Deploy to test" runs none.
    pattern = re.compile(
        "|".join(named or [r"(?!.*(deploy|preview|lint)).*\b(py|unit)?tests?\b"]), re.IGNORECASE
    )
    return [
        check.name
        for check in pr.checks
        if check.result is CiResult.PASSED and pattern.match(check.name)
    ]


def bots_reviewed(run: Run, pr: Snapshot, now: float) -> Action | None:
    until = run.head.since + pr.limits.bot_review_seconds
    return Sleep(until, "the reviewer bots") if silent_bots(run, pr) and now < until else None


def silent_bots(run: Run, pr: Snapshot) -> list[str]:
    """Comments, replies and statuses prove nothing: bots also post those when they begin, skip or are throttled."""
    reviews = [
        *(c for c in pr.comments if c.body or c.approves),
        *(thread.comments[0] for thread in pr.threads),
    ]
    placeholders = {item.id for item in run.ledger if item.placeholder}
    of_head = (
        review.author
        for review in reviews
        if review.commit == pr.head and review.id not in placeholders
    )
    heard = {bot_name(author.login) for author in of_head if author.is_bot}
    return [bot for bot in pr.bots if bot_name(bot) not in heard]


def mergeable(run: Run, pr: Snapshot, now: float) -> Action | None:
    if pr.conflicting is not None:
        return None
    return Sleep(
        now + min(600, 5 + (now - run.head.news_at) / 4),
        "GitHub to tell whether this can be merged",
    )


def _pending(pr: Snapshot) -> bool:
    return any(check.result is CiResult.PENDING for check in pr.checks)
