"""A commit's checks as GraphQL objects."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from evals.simulator.github.connections import GraphNode, connection
from evals.simulator.github.records import CheckRun, CommitStatus, WorkflowRun, stamp
from evals.simulator.github.repo import Repo

# The jobs of a run that any other event started are left out of a commit's checks.
_LISTED_EVENTS = {
    "push",
    "pull_request",
    "pull_request_review",
    "pull_request_target",
    "deployment",
    "deployment_status",
}


def rollup(repo: Repo, oid: str) -> GraphNode | None:
    runs = [
        _check_run(repo, check)
        for check in repo.ci.latest(oid)
        if not check.run or check.run.event in _LISTED_EVENTS
    ]
    newest = {status.context: status for status in repo.ci.statuses if status.commit == oid}
    statuses = [_status(status) for status in newest.values()]
    if not runs and not statuses:
        return None

    def contexts(**paging: Any) -> GraphNode:
        counts = {
            "checkRunCountsByState": _counts(run["conclusion"] or run["status"] for run in runs),
            "statusContextCountsByState": _counts(status["state"] for status in statuses),
        }
        if not paging:
            return counts
        return counts | connection(runs + statuses, dict)(**paging)

    return {"__typename": "StatusCheckRollup", "id": f"SCR_{repo.id}_{oid}", "contexts": contexts}


def suite(repo: Repo, run: WorkflowRun | None) -> GraphNode:
    if not run:
        return {"databaseId": repo.id, "workflowRun": None}
    conclusion = _conclusion(repo, run)
    return {
        "status": "COMPLETED" if conclusion else "IN_PROGRESS",
        "conclusion": conclusion.upper() if conclusion else None,
        "databaseId": run.id,
        "workflowRun": {
            "databaseId": run.id,
            "event": run.event,
            "workflow": {"databaseId": run.id, "name": run.name},
        },
    }


def _conclusion(repo: Repo, run: WorkflowRun) -> str | None:
    results = {check.conclusion for check in repo.ci.latest(run.commit) if check.run is run}
    if not results:
        return run.conclusion
    if None in results:
        return None
    return "failure" if "failure" in results else "success"


def _check_run(repo: Repo, check: CheckRun) -> GraphNode:
    url = None
    if check.run:
        url = f"{repo.github.url}/{repo.name}/actions/runs/{check.run.id}/job/{check.id}"
    return {
        "__typename": "CheckRun",
        "databaseId": check.id,
        "name": check.name,
        "status": "COMPLETED" if check.conclusion else check.phase,
        "conclusion": check.conclusion.upper() if check.conclusion else None,
        "title": None,
        "summary": None,
        "detailsUrl": url,
        "checkSuite": suite(repo, check.run),
    }


def _status(status: CommitStatus) -> GraphNode:
    about = {
        "context": status.context,
        "state": status.state.upper(),
        "description": status.description,
    }
    return about | {"__typename": "StatusContext", "createdAt": stamp(status.at)}


def _counts(states: Iterable[str]) -> list[GraphNode]:
    return [{"state": state, "count": count} for state, count in Counter(states).items()]
