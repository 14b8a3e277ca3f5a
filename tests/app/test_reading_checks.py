"""A newer attempt of a check replaces an older one, and nothing else hides a red one."""

import pytest

from app.github.checks import checks
from app.github.nodes import CheckedCommit


def workflow(conclusion, run=1, file=1, event="pull_request"):
    about = {
        "databaseId": run,
        "event": event,
        "workflow": {"databaseId": file, "name": "CI"},
    }
    status = "COMPLETED" if conclusion else "IN_PROGRESS"
    return {"databaseId": run, "status": status, "conclusion": conclusion, "workflowRun": about}


def app(id):
    return {"databaseId": id, "workflowRun": None}


def job(id, conclusion, suite):
    about = {
        "__typename": "CheckRun",
        "databaseId": id,
        "name": "test",
        "title": None,
        "summary": None,
    }
    url = f"https://github.com/acme/calc/actions/runs/{suite['databaseId']}/job/{id}"
    status = "COMPLETED" if conclusion else "IN_PROGRESS"
    return about | {
        "status": status,
        "conclusion": conclusion,
        "detailsUrl": url,
        "checkSuite": suite,
    }


def read(jobs, suites):
    contexts = {"nodes": jobs, "pageInfo": {"hasNextPage": False}}
    commit = {"statusCheckRollup": {"contexts": contexts}, "checkSuites": {"nodes": suites}}
    return {check.id: check.result for check in checks(CheckedCommit.model_validate(commit))}


@pytest.mark.parametrize(
    ("of_red", "of_green", "others"),
    [
        pytest.param(workflow("SUCCESS"), workflow("SUCCESS"), {}, id="a rerun"),
        pytest.param(workflow("FAILURE"), workflow("SUCCESS", run=2), {}, id="a newer run"),
        pytest.param(app(1), app(1), {}, id="an App's second try"),
        pytest.param(
            workflow("FAILURE"), workflow("FAILURE"), {"run:1": "failed"}, id="one matrix"
        ),
        pytest.param(
            workflow(None), workflow(None), {"workflow:1": "pending"}, id="too early to tell"
        ),
        pytest.param(
            workflow("FAILURE"),
            workflow("SUCCESS", 2, file=2),
            {"run:1": "failed"},
            id="two workflows",
        ),
        pytest.param(app(1), app(2), {"run:1": "failed"}, id="two Apps"),
    ],
)
def test_a_red_check_and_a_later_green_one_of_the_same_name(of_red, of_green, others):
    jobs = [job(1, "FAILURE", of_red), job(2, "SUCCESS", of_green)]

    assert read(jobs, [of_red, of_green]) == {"run:2": "passed"} | others


@pytest.mark.parametrize("conclusion", ["FAILURE", "STARTUP_FAILURE", "TIMED_OUT"])
def test_a_workflow_that_failed_with_no_job_is_red(conclusion):
    assert read([], [workflow(conclusion)]) == {"workflow:1": "failed"}


@pytest.mark.parametrize(
    ("conclusion", "result"), [("FAILURE", "failed"), ("SUCCESS", "passed"), (None, "pending")]
)
def test_a_run_that_skips_a_job_does_not_hide_the_run_that_had_it(conclusion, result):
    real, of_a_label = workflow(conclusion), workflow("SKIPPED", run=2)
    jobs = [job(1, conclusion, real), job(2, "SKIPPED", of_a_label)]

    assert read(jobs, [real, of_a_label]) == {"run:1": result}


def test_nor_does_it_hide_a_workflow_that_is_between_jobs():
    real, of_a_label = workflow(None), workflow("SKIPPED", run=2)

    assert read([job(2, "SKIPPED", of_a_label)], [real, of_a_label])["workflow:1"] == "pending"


def test_a_job_that_its_own_rerun_skips_is_skipped():
    again = workflow("SUCCESS")

    assert read([job(1, "FAILURE", again), job(2, "SKIPPED", again)], [again]) == {
        "run:2": "skipped"
    }


def test_a_job_that_was_cancelled_for_a_newer_run_is_not_red_while_that_runs():
    first, second = workflow("CANCELLED"), workflow(None, run=2)

    assert read([job(1, "CANCELLED", first)], [first, second]) == {"workflow:2": "pending"}


@pytest.mark.parametrize("conclusion", ["ACTION_REQUIRED", "FAILURE", None])
@pytest.mark.parametrize(
    "event", ["pull_request_review", "pull_request_review_comment", "workflow_dispatch", "dynamic"]
)
def test_a_workflow_that_no_push_started_does_not_stand_in_for_its_jobs(event, conclusion):
    assert read([], [workflow(conclusion, event=event)]) == {}


@pytest.mark.parametrize("event", ["push", "pull_request", "pull_request_target"])
def test_a_held_workflow_that_a_push_started_does(event):
    assert read([], [workflow("ACTION_REQUIRED", event=event)]) == {"workflow:1": "needs approval"}


def test_a_conclusion_that_is_new_is_neither_green_nor_a_failure_to_fix():
    assert read([job(1, "QUARANTINED", app(1))], []) == {"run:1": "unknown"}


@pytest.mark.parametrize(
    ("name", "follows"), [("copilot-pull-request-reviewer", False), ("ci", True)]
)
def test_copilots_own_check_is_not_awaited_on_the_next_commit(name, follows):
    contexts = {
        "nodes": [job(1, "SUCCESS", app(1)) | {"name": name}],
        "pageInfo": {"hasNextPage": False},
    }
    commit = {"statusCheckRollup": {"contexts": contexts}, "checkSuites": {"nodes": []}}

    [check] = checks(CheckedCommit.model_validate(commit))

    assert check.follows_pushes is follows
