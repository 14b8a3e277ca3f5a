"""Turn a commit's check runs, statuses and workflow runs into one list of checks."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from app.github.nodes import (
    CheckedCommit,
    CheckRunNode,
    StatusNode,
    SuiteIdentity,
    WorkflowRunNode,
)
from pipeline.snapshot import WAITING, CiCheck, CiResult

# A workflow that anything else starts, such as a review or a button, is not CI for the commit.
_EVENTS_OF_A_PUSH = ("push", "pull_request", "pull_request_target")
# A job that one of these started need not come again on the next commit. Nor need Copilot's check.
_EVENTS_OF_PEOPLE = (
    "pull_request_review",
    "pull_request_review_comment",
    "issue_comment",
    "workflow_dispatch",
    "schedule",
)
_COPILOT_REVIEW = "copilot-pull-request-reviewer"

_RESULTS = {
    "SUCCESS": CiResult.PASSED,
    "NEUTRAL": CiResult.SKIPPED,
    "SKIPPED": CiResult.SKIPPED,
    "FAILURE": CiResult.FAILED,
    "ERROR": CiResult.FAILED,
    "STARTUP_FAILURE": CiResult.FAILED,
    "TIMED_OUT": CiResult.FAILED,
    "CANCELLED": CiResult.CANCELLED,
    "STALE": CiResult.CANCELLED,
    "ACTION_REQUIRED": CiResult.NEEDS_APPROVAL,
    "PENDING": CiResult.PENDING,
    "EXPECTED": CiResult.PENDING,
}
_PHASES = {
    "QUEUED": "queued",
    "IN_PROGRESS": "running",
    "WAITING": WAITING,
}
_JOB_URL = re.compile(r"/runs/(?P<run>\d+)/job/(?P<job>\d+)")
_NO_JOB = "The workflow failed, and no job says why. Its file may be invalid."


class _WorkflowRun(NamedTuple):
    about: WorkflowRunNode
    result: CiResult


def checks(commit: CheckedCommit) -> tuple[CiCheck, ...]:
    """The checks that count: each one's newest attempt, and workflows that have no job to show."""
    rollup = commit.status_check_rollup
    contexts = rollup.contexts.items if rollup else []
    attempts = [node for node in contexts if isinstance(node, CheckRunNode)]
    attempts.sort(key=lambda attempt: attempt.database_id)
    workflows = _newest_workflow_runs(commit)

    found = [
        _check_run(attempt)
        for attempt in _newest_attempts(attempts)
        if not _was_superseded(attempt, workflows)
    ]
    found += [_status(node) for node in contexts if isinstance(node, StatusNode)]

    # A workflow's own result counts only where none of its checks accounts for it.
    explained = {
        check.workflow_run for check in found if check.red or check.result is CiResult.PENDING
    }
    for workflow in workflows.values():
        is_ci = workflow.about.event in _EVENTS_OF_A_PUSH
        if is_ci and workflow.about.database_id not in explained:
            found += _in_place_of(workflow, attempts)
    return tuple(found)


def has_lost_checks(commit: CheckedCommit) -> bool:
    rollup = commit.status_check_rollup
    return commit.check_suites.lost or (rollup is not None and rollup.contexts.lost)


def _newest_attempts(attempts: list[CheckRunNode]) -> Iterable[CheckRunNode]:
    """The last attempt of each job, where a run that skips the job is no attempt.

    A label can start a run that skips every job, so Frankie's own labels would hide real results.
    """
    newest: dict[Hashable, CheckRunNode] = {}
    for attempt in attempts:
        key = (_source(attempt.check_suite), attempt.name)
        earlier = newest.setdefault(key, attempt)
        is_same_run = attempt.check_suite.database_id == earlier.check_suite.database_id
        if is_same_run or attempt.conclusion != "SKIPPED":
            newest[key] = attempt
    return newest.values()


def _newest_workflow_runs(commit: CheckedCommit) -> dict[Hashable, _WorkflowRun]:
    """The last run of each workflow. One that is still going counts before any finished one."""
    runs = [
        _WorkflowRun(suite.workflow_run, _result(suite.status, suite.conclusion))
        for suite in commit.check_suites.items
        if suite.workflow_run and suite.conclusion != "SKIPPED"
    ]
    runs.sort(key=lambda run: run.result is CiResult.PENDING)
    return {_workflow_key(run.about): run for run in runs}


def _was_superseded(attempt: CheckRunNode, workflows: dict[Hashable, _WorkflowRun]) -> bool:
    """Whether it was cancelled for another run of its workflow, which has not reached the job."""
    newest = workflows.get(_source(attempt.check_suite))
    if not newest or attempt.conclusion != "CANCELLED":
        return False
    return newest.result is CiResult.PENDING and newest.about != attempt.check_suite.workflow_run


def _source(suite: SuiteIdentity) -> Hashable:
    """What a newer check must share with an older one of its name, in order to replace it."""
    return _workflow_key(suite.workflow_run) if suite.workflow_run else suite.database_id


def _workflow_key(run: WorkflowRunNode) -> Hashable:
    return run.workflow.database_id or run.workflow.name, run.event


def _result(status: str, conclusion: str | None) -> CiResult:
    if status != "COMPLETED":
        return CiResult.PENDING
    return _RESULTS.get(conclusion or "PENDING", CiResult.UNKNOWN)


def _check_run(node: CheckRunNode) -> CiCheck:
    check = CiCheck(
        id=f"run:{node.database_id}",
        name=node.name,
        result=_result(node.status, node.conclusion),
        summary=f"{node.title}\n{node.summary}".strip(),
        phase=_PHASES.get(node.status, ""),
        follows_pushes=node.name != _COPILOT_REVIEW,
    )
    run = node.check_suite.workflow_run
    if not run:
        return check
    ids = _JOB_URL.search(node.details_url)
    if run.event in _EVENTS_OF_PEOPLE:
        check = replace(check, follows_pushes=False)
    if not ids:
        return check
    return replace(
        check, workflow_run=int(ids["run"]), job=int(ids["job"]), workflow=run.workflow.name
    )


def _status(node: StatusNode) -> CiCheck:
    return CiCheck(
        id=f"status:{node.context}:{node.created_at}",
        name=node.context,
        result=_RESULTS.get(node.state, CiResult.UNKNOWN),
        summary=node.description,
    )


def _in_place_of(workflow: _WorkflowRun, attempts: list[CheckRunNode]) -> Iterator[CiCheck]:
    """Checks for a workflow that is between jobs, awaits approval, or failed with no red check."""
    run_id = workflow.about.database_id
    # Jobs of a matrix can share a name, so a red one can pass for an old attempt of a green one.
    red_jobs = {
        check.name: check
        for check in map(_check_run, attempts)
        if check.red and check.workflow_run == run_id
    }
    if red_jobs and workflow.result in (CiResult.FAILED, CiResult.CANCELLED):
        yield from red_jobs.values()
    elif workflow.result not in (CiResult.PASSED, CiResult.SKIPPED, CiResult.CANCELLED):
        yield CiCheck(
            id=f"workflow:{run_id}",
            name=workflow.about.workflow.name,
            result=workflow.result,
            summary=_NO_JOB if workflow.result is CiResult.FAILED else "",
            stands_in=True,
        )
