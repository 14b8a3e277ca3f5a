"""The rules of `decide` between a push and green CI. Each returns None once it is satisfied."""

import re

from guardrails.trust import bot_name
from pipeline.actions import Action, End, ReadPathFilters, Rerun, Sleep, TriageChecks
from pipeline.facts import Blame, Diagnosis
from pipeline.messages import stops
from pipeline.profile.model import Profile
from pipeline.rules.waivers import counted, waived
from pipeline.run import Run, State
from pipeline.snapshot import CiCheck, CiResult, Snapshot

# A name is only a guess, for when no workflow tells which jobs test: "Deploy to test" does not.
_LIKE_A_TEST_JOB = re.compile(r"(?i)(?!.*(deploy|preview|lint|docs|links)).*\b(py|unit)?tests?\b")
_MATRIX_SUFFIX = re.compile(r" \(.*?\)(?= / |$)")


def new_failures(run: Run, pr: Snapshot, now: float) -> Action | None:
    """Find out why the checks that have turned red did so."""
    diagnosed = run.head.diagnosed
    red = tuple(check for check in counted(run, pr) if check.red and check.id not in diagnosed)
    if not red or run.work.candidate:
        return None
    # Jobs that fail for one cause finish at different times, and should share one round.
    until = run.head.news_at + 3 * pr.limits.ci_quiet_seconds
    if is_pending(run, pr) and now < until and not run.has_work_to_do:
        return Sleep(until, "the other checks, to fix their failures together")
    base_wait = run.head.base_wait
    if base_wait and now < base_wait.until:
        # Other work goes on meanwhile, as its push may make the question needless.
        return None if run.has_work_to_do else Sleep(base_wait.until, "the base branch's own CI")
    return TriageChecks(red)


def known_failures(run: Run, pr: Snapshot, now: float) -> Action | None:
    """Rerun the flaky checks, or stop for those that only a person can turn green."""
    red = {check.id: check for check in counted(run, pr) if check.red}
    stuck = []
    flaky = []
    for diagnosis in run.head.diagnoses:
        check = red.get(diagnosis.check)
        if not check:
            continue
        if _needs_person(check, diagnosis, run, pr):
            stuck.append(diagnosis)
        elif diagnosis.blame is Blame.FLAKY and not diagnosis.rerun:
            flaky.append(check)
    if stuck:
        return End(State.NEEDS_HUMAN, stops.red(stuck))
    if flaky and not is_pending(run, pr):  # GitHub reruns only a finished workflow.
        return Rerun(tuple(flaky))
    return None


def _needs_person(check: CiCheck, diagnosis: Diagnosis, run: Run, pr: Snapshot) -> bool:
    if diagnosis.blame is Blame.BASE:
        return check.name in pr.required
    if diagnosis.blame is Blame.FLAKY and check.workflow_run:
        reruns = sum(other.rerun and other.name == check.name for other in run.head.diagnoses)
        return not diagnosis.rerun and reruns >= pr.limits.reruns
    return True  # One that is ours gets here only after the builder has found nothing to change.


def all_reported(run: Run, pr: Snapshot, now: float) -> Action | None:
    """Wait until each expected check has finished, and no new one has come for a while."""
    if not pr.runs_ci:
        return None
    head = run.head
    checks = counted(run, pr)
    pending = {check.name for check in checks if check.result is CiResult.PENDING}
    unfinished = pending | {check.name for check in checks if check.id in head.rerunning}
    missing = _expected(run, pr) - {check.name for check in pr.checks}
    quiet_at = head.news_at + pr.limits.ci_quiet_seconds

    may_be_filtered = (missing - pr.required) & {name for name, _ in run.one_offs.passed}
    if may_be_filtered and head.filtered_out is None and not unfinished:
        if now >= quiet_at:
            return ReadPathFilters()
        return Sleep(quiet_at, stops.awaited_checks(missing))
    if unfinished or missing or (run.profile.has_ci and not pr.checks and not _is_excused(run, pr)):
        until = head.news_at + pr.limits.ci_silence_hours * 3600
        if now >= until:
            return End(State.NEEDS_HUMAN, stops.silent_ci(unfinished, missing, pr))
        return Sleep(until, stops.awaited_checks(unfinished | missing))
    if not pr.checks:  # No check is known to be owed, but some CI needs no file.
        until = head.since + pr.limits.ci_start_seconds
        return Sleep(until, "any CI to start") if now < until else None
    # On a later commit, a waived check that is merely pending may be at work after all.
    slow = {check.name for check in waived(run, pr) if not check.awaits_approval}
    until = head.news_at + pr.limits.ci_start_seconds
    if slow and run.orders.waived_on != pr.head and now < until:
        return Sleep(until, stops.awaited_checks(slow))
    return Sleep(quiet_at, "CI to stay quiet") if now < quiet_at else None


def _expected(run: Run, pr: Snapshot) -> frozenset[str]:
    """The checks that must report: the required ones, and those that the commit before had."""
    optional = run.head.expected - run.one_offs.checks - filtered_out(run)
    return pr.required | (optional - pr.ignored_checks - run.orders.waived_checks)


def _is_excused(run: Run, pr: Snapshot) -> bool:
    """Whether there is a known reason why the commit may have no check at all."""
    return bool(pr.ignored_checks or filtered_out(run))


def filtered_out(run: Run) -> set[str]:
    """The jobs that passed on an earlier commit, and that the last push did not start."""
    workflows = run.head.filtered_out or ()
    skipped = {name for name, workflow in run.one_offs.passed if workflow in workflows}
    return skipped - {name for name, workflow in run.one_offs.passed if workflow not in workflows}


def tests_ran(run: Run, pr: Snapshot, now: float) -> Action | None:
    """Stop if the repository has tests, and they have passed neither here nor in CI."""
    if run.verification and run.verification.tests_passed:
        return None
    checks = run.verification.checks if run.verification else ()
    has_tests = run.profile.test or any(check.kind == "test" for check in checks)
    if not has_tests or passed_test_jobs(run, pr):
        return None
    return End(State.NEEDS_HUMAN, stops.tests_never_ran(run))


def passed_test_jobs(run: Run, pr: Snapshot) -> list[str]:
    """The names of the CI jobs that run tests, and have passed."""
    passed = [check.name for check in pr.checks if check.result is CiResult.PASSED]
    if not run.profile.test_jobs:
        return [name for name in passed if _LIKE_A_TEST_JOB.match(name)]
    return [name for name in passed if _job_of(name, run.profile) in run.profile.test_jobs]


def _job_of(check: str, profile: Profile) -> str:
    """The name that the profile has for a check's job, or "" if it has none."""
    for name in (check, _MATRIX_SUFFIX.sub("", check)):
        if name in profile.test_jobs or name in profile.other_jobs:
            return name
    # Only a job whose name goes on with an expression is known by its beginning.
    fitting = [job for job in profile.templated_jobs if re.match(re.escape(job) + r"\b", name)]
    return max(fitting, key=len, default="")


def bots_reviewed(run: Run, pr: Snapshot, now: float) -> Action | None:
    until = run.head.since + pr.limits.bot_review_seconds
    if silent_bots(run, pr) and now < until:
        return Sleep(until, "the reviewer bots")
    return None


def silent_bots(run: Run, pr: Snapshot) -> list[str]:
    """The listed bots that have submitted no review of the head commit.

    Comments, replies and statuses prove nothing: bots also post those as they begin or skip.
    """
    reviews = [comment for comment in pr.comments if comment.body or comment.approves]
    reviews += [thread.comments[0] for thread in pr.threads]
    placeholders = {item.id for item in run.feedback.items if item.placeholder}
    heard = {
        bot_name(review.author.login)
        for review in reviews
        if review.author.is_bot and review.commit == pr.head and review.id not in placeholders
    }
    return [bot for bot in pr.bots if bot_name(bot) not in heard]


def mergeable(run: Run, pr: Snapshot, now: float) -> Action | None:
    """Wait for GitHub to work out whether there is a conflict, asking less often as time goes."""
    if pr.conflicting is not None:
        return None
    seconds = min(600, 5 + (now - run.head.news_at) / 4)
    return Sleep(now + seconds, "GitHub to tell whether this can be merged")


def is_pending(run: Run, pr: Snapshot) -> bool:
    return any(check.result is CiResult.PENDING for check in counted(run, pr))


def is_red(run: Run, pr: Snapshot) -> bool:
    """Whether a red check stands against READY. An optional one that the base shares does not."""
    on_base = {found.check for found in run.head.diagnoses if found.blame is Blame.BASE}
    red = [check for check in counted(run, pr) if check.red]
    return any(check.id not in on_base or check.name in pr.required for check in red)
