"""Write an action's outcome into the run, with one function for each type of outcome."""

from collections import defaultdict
from dataclasses import replace
from functools import singledispatch

from pipeline import actions
from pipeline.facts import Blame, Cause, Diagnosis, FeedbackStatus, Task
from pipeline.messages import notices, stops
from pipeline.rules import examination, issues, reviews
from pipeline.rules.side_requests import record_serve_failed, record_served
from pipeline.rules.transitions import (
    close_feedback,
    drop_candidate,
    end,
    land,
    send_back,
    skip_time,
    update_feedback,
)
from pipeline.rules.triage import record_triage
from pipeline.run import Run, Stage, State
from pipeline.run.backoff import CRASHES_ALLOWED, wait_after
from pipeline.run.reviews import ReviewLog
from pipeline.run.spec import SpecState

EXCERPT_KEPT = 1500


def record(run: Run, outcome: actions.Outcome, now: float) -> Run:
    if not isinstance(outcome, actions.Bookkeeping):
        run = replace(run, backoff=run.backoff.after_success())
        if not isinstance(outcome, actions.Triaged):
            run = replace(run, feedback=run.feedback.after_other_work())
    return _record(outcome, run, now)


@singledispatch
def _record(outcome: object, run: Run, now: float) -> Run:
    raise TypeError(f"No rule records {outcome!r}.")


_record.register(record_triage)
_record.register(record_served)
_record.register(record_serve_failed)
_record.register(issues.record_opened)
_record.register(issues.record_forwarded)
_record.register(reviews.record_review)
_record.register(reviews.record_skipped_tests)
_record.register(examination.record_exam)
_record.register(examination.record_renaming)
_record.register(examination.record_result)
_record.register(examination.record_rulings)


@_record.register
def _sleep(outcome: actions.Sleep, run: Run, now: float) -> Run:
    all_pushed = run.spec.review and not run.work.candidate and not run.has_work_to_do
    if run.working and all_pushed and now >= run.backoff.not_before:
        run = replace(run, lifecycle=replace(run.lifecycle, stage=Stage.WATCH))
    return replace(run, backoff=run.backoff.waiting_for(outcome.awaiting))


@_record.register
def _end(outcome: actions.End, run: Run, now: float) -> Run:
    if outcome.state is State.READY:
        run = reviews.with_cited_jobs_checked(run)
    return end(run, outcome.state, outcome.handoff, now)


@_record.register
def _began(outcome: actions.Began, run: Run, now: float) -> Run:
    lifecycle = run.lifecycle.began(outcome.stage)
    return replace(run, lifecycle=lifecycle, backoff=run.backoff.waiting_for(""))


@_record.register
def _fetching(outcome: actions.Fetching, run: Run, now: float) -> Run:
    awaiting = (
        "" if outcome.is_done else "git to fetch this repository, which is slow the first time"
    )
    return replace(run, backoff=run.backoff.waiting_for(awaiting))


@_record.register
def _planned(outcome: actions.Planned, run: Run, now: float) -> Run:
    return replace(run, work=replace(run.work, plan=outcome.plan))


@_record.register
def _comprehended(outcome: actions.Comprehended, run: Run, now: float) -> Run:
    one_offs = replace(run.one_offs, workflows=outcome.one_off_workflows)
    run = replace(run, profile=outcome.profile, one_offs=one_offs, verification=None)
    if run.spec.has_passed_as(outcome.spec):
        return replace(run, spec=replace(run.spec, comprehended=True))

    run = drop_candidate(run)
    return replace(
        run,
        spec=SpecState(comprehended=True, frozen=outcome.spec),
        work=replace(run.work, tasks=()),
        head=run.head.without_receipt(),
        examination=run.examination.for_new_spec(),
        reviews=ReviewLog(),
        # These comments are now part of the spec, and no longer feedback.
        feedback=run.feedback.without(outcome.answers),
        orders=run.orders.with_handled(outcome.answers),
    )


@_record.register
def _spec_reviewed(outcome: actions.SpecReviewed, run: Run, now: float) -> Run:
    review = outcome.review
    run = replace(run, lessons=outcome.lessons)
    tasks = () if review.gaps else (Task("spec", Cause.SPEC, review.placement),)
    return replace(run, spec=replace(run.spec, review=review), work=replace(run.work, tasks=tasks))


@_record.register
def _implemented(outcome: actions.Implemented, run: Run, now: float) -> Run:
    if any(task.cause is Cause.SPEC and task.id in outcome.tasks for task in run.work.tasks):
        run = replace(run, reviews=replace(run.reviews, overview=outcome.summary))
    work = run.work.after_round(outcome.candidate, outcome.tasks, outcome.summary)
    run = replace(run, work=work, orders=run.orders.after_round())
    run = replace(run, examination=run.examination.with_disputes(outcome.disputes))

    still_open = {item.id for item in run.feedback.to_fix}
    for item in outcome.feedback:
        if item.id not in still_open:
            continue
        if item.status is FeedbackStatus.FIXING:  # Its reply waits for the push.
            run = update_feedback(run, item)
        else:
            run = close_feedback(run, item)
    if not run.work.candidate and run.feedback.fixing:  # A later round has undone the fix.
        run = send_back(drop_candidate(run), [])

    if outcome.hand_off:
        return end(run, State.NEEDS_HUMAN, stops.handed_off(outcome.hand_off), now)
    return run


@_record.register
def _guard_refused(outcome: actions.GuardRefused, run: Run, now: float) -> Run:
    earlier = {finding.id for finding in run.work.findings}
    run = replace(run, work=run.work.with_findings(outcome.findings))
    if any(finding.id in earlier for finding in outcome.findings):
        return end(run, State.NEEDS_HUMAN, stops.guard(outcome.findings), now)
    tasks = [Task(finding.id, Cause.GUARD, str(finding)) for finding in outcome.findings]
    return send_back(run, tasks)


@_record.register
def _verified(outcome: actions.Verified, run: Run, now: float) -> Run:
    verification = outcome.verification
    newest = run.work.candidate or run.head
    if verification.tree != newest.tree:
        return run
    run = replace(run, verification=verification)
    tasks = [
        Task(f"local-{index}", Cause.LOCAL_CHECK, f"`{check.command}` fails.\n{check.detail}")
        for index, check in enumerate(verification.failures)
    ]
    return send_back(run, tasks) if tasks else run


@_record.register
def _pushed(outcome: actions.Pushed, run: Run, now: float) -> Run:
    return land(run, outcome.commit, now)


@_record.register
def _candidate_updated(outcome: actions.CandidateUpdated, run: Run, now: float) -> Run:
    if not outcome.candidate:
        return drop_candidate(run)
    return replace(run, work=run.work.with_candidate(outcome.candidate).with_tasks(outcome.tasks))


@_record.register
def _diagnosed(outcome: actions.Diagnosed, run: Run, now: float) -> Run:
    if outcome.commit != run.head.commit:
        return run
    # Jobs that fail in one way are one task.
    ours: dict[str, list[Diagnosis]] = defaultdict(list)
    for diagnosis in outcome.diagnoses:
        if diagnosis.blame is Blame.OURS:
            ours[diagnosis.fingerprint].append(diagnosis)
    if ours:
        work = run.work.with_tasks(_ci_task(alike) for alike in ours.values())
        run = replace(run, work=work, budget=run.budget.after_failures(frozenset(ours)))

    shortened = [
        replace(diagnosis, excerpt=diagnosis.excerpt[-EXCERPT_KEPT:])
        for diagnosis in outcome.diagnoses
    ]
    return replace(run, head=run.head.with_diagnoses(shortened))


@_record.register
def _base_still_running(outcome: actions.BaseStillRunning, run: Run, now: float) -> Run:
    if outcome.commit != run.head.commit:
        return run
    return replace(run, head=run.head.waiting_for_base(outcome.base, now))


@_record.register
def _path_filters_read(outcome: actions.PathFiltersRead, run: Run, now: float) -> Run:
    if outcome.commit != run.head.commit:
        return run
    return replace(run, head=replace(run.head, filtered_out=outcome.workflows))


@_record.register
def _described(outcome: actions.Described, run: Run, now: float) -> Run:
    described = outcome.commit == run.head.commit
    return replace(run, head=replace(run.head, described=described))


def _ci_task(alike: list[Diagnosis]) -> Task:
    first = alike[0]
    names = ", ".join(f"`{diagnosis.name}`" for diagnosis in alike[:20])
    return Task(first.check, Cause.CI, f"Red in CI: {names}. {first.reason}\n{first.excerpt}")


@_record.register
def _suggested(outcome: actions.Suggested, run: Run, now: float) -> Run:
    for item in run.feedback.to_fix:
        if item.id in outcome.applied:
            item = replace(item, status=FeedbackStatus.FIXING, reply=notices.APPLIED)
        else:
            item = replace(item, exact=False)
        run = update_feedback(run, item)
    if outcome.applied:
        return replace(run, work=run.work.with_candidate(outcome.candidate))
    return run


@_record.register
def _restarted(outcome: actions.Restarted, run: Run, now: float) -> Run:
    return replace(run, head=run.head.with_reruns(outcome.checks, now))


@_record.register
def _posted(outcome: actions.Posted, run: Run, now: float) -> Run:
    return replace(run, outbox=run.outbox.without_posts(outcome.ids))


@_record.register
def _queued(outcome: actions.Queued, run: Run, now: float) -> Run:
    return replace(
        run, backoff=run.backoff.waiting_for("its turn: other runs are ahead in the queue")
    )


@_record.register
def _dequeued(outcome: actions.Dequeued, run: Run, now: float) -> Run:
    return skip_time(run, outcome.seconds) if run.working else run


@_record.register
def _shown(outcome: actions.Shown, run: Run, now: float) -> Run:
    outbox = run.outbox.without_followers(outcome.told)
    return replace(run, outbox=outbox, backoff=replace(run.backoff, refused_at=0))


@_record.register
def _delayed(outcome: actions.Delayed, run: Run, now: float) -> Run:
    seconds = max(outcome.seconds, wait_after(run.backoff.outages))
    if outcome.stops_clock and run.working:
        run = skip_time(run, seconds)
    awaiting = stops.awaited_end_of(outcome.reason)
    return replace(run, backoff=run.backoff.after_outage(awaiting, now + seconds))


@_record.register
def _github_unavailable(outcome: actions.GitHubUnavailable, run: Run, now: float) -> Run:
    awaiting = stops.awaited_end_of(outcome.reason)
    backoff = run.backoff.after_github_outage(awaiting, now + outcome.retry_after)
    return replace(run, backoff=backoff)


@_record.register
def _github_refused(outcome: actions.GitHubRefused, run: Run, now: float) -> Run:
    """The run keeps its state, so it goes on by itself once GitHub lets it."""
    backoff = run.backoff.after_refusal(stops.awaited_end_of(outcome.reason), now)
    if run.working:
        run = skip_time(run, backoff.limited_until - now)
    return replace(run, backoff=backoff)


@_record.register
def _vanished(outcome: actions.Vanished, run: Run, now: float) -> Run:
    return replace(run, lifecycle=replace(run.lifecycle, closed=True), fingerprint="")


@_record.register
def _crashed(outcome: actions.Crashed, run: Run, now: float) -> Run:
    if run.backoff.crashes < CRASHES_ALLOWED:
        return replace(run, backoff=run.backoff.after_crash(now))
    run = replace(run, backoff=replace(run.backoff, crashes=0))
    return end(run, State.NEEDS_HUMAN, stops.failed(outcome.error), now)
