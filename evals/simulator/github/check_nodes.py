"""A commit's checks as GraphQL objects."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from evals.simulator.github.connections import Node, connection
from evals.simulator.github.records import CheckRun, CommitStatus, WorkflowRun, stamp
from evals.simulator.github.repo import Repo


def rollup(repo: Repo, oid: str) -> Node | None:
    runs = [_check_run(repo, check) for check in repo.ci.latest(oid)]
    statuses = list(
        {one.context: _status(one) for one in repo.ci.statuses if one.commit == oid}.values()
    )

    def contexts(**paging: Any) -> Node:
        """Counts need no paging."""
        return (connection(runs + statuses, dict)(**paging) if paging else {}) | {
            "checkRunCountsByState": _counts(run["conclusion"] or run["status"] for run in runs),
            "statusContextCountsByState": _counts(status["state"] for status in statuses),
        }

    found = {"__typename": "StatusCheckRollup", "id": f"SCR_{repo.id}_{oid}", "contexts": contexts}
    return found if runs or statuses else None


def suite(repo: Repo, run: WorkflowRun | None) -> Node:
    if not run:
        return {"databaseId": repo.id, "workflowRun": None}
    results = {check.conclusion for check in repo.ci.latest(run.commit) if check.run is run}
    conclusion = (
        run.conclusion
        if not results
        else None
        if None in results
        else "failure"
        if "failure" in results
        else "success"
    )
    return {
        "status": "COMPLETED" if conclusion else "IN_PROGRESS",
        "conclusion": conclusion and conclusion.upper(),
        "databaseId": run.id,
        "workflowRun": {
            "databaseId": run.id,
            "event": "pull_request",
            "workflow": {"databaseId": run.id, "name": run.name},
        },
    }


def _check_run(repo: Repo, check: CheckRun) -> Node:
    return {
        "__typename": "CheckRun",
        "databaseId": check.id,
        "name": check.name,
        "status": "COMPLETED" if check.conclusion else check.phase,
        "conclusion": check.conclusion and check.conclusion.upper(),
        "title": None,
        "summary": None,
        "detailsUrl": check.run
        and f"{repo.github.url}/{repo.name}/actions/runs/{check.run.id}/job/{check.id}",
        "checkSuite": suite(repo, check.run),
    }


def _status(status: CommitStatus) -> Node:
    about = {
        "context": status.context,
        "state": status.state.upper(),
        "description": status.description,
    }
    return about | {"__typename": "StatusContext", "createdAt": stamp(status.at)}


def _counts(states: Iterable[str]) -> list[Node]:
    return [{"state": state, "count": count} for state, count in Counter(states).items()]
