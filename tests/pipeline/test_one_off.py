from dataclasses import replace

import pytest

from guardrails.ci.triggers import one_off_workflows
from pipeline.rules.absorb import absorb
from pipeline.rules.ci import all_reported
from pipeline.snapshot import CiResult
from tests.pipeline.rules.builders import EARLIER, NOW, building, check, snapshot, with_head

OPENED = "{pull_request_target: {types: [opened, reopened]}}"


def files(*triggers):
    return {
        f".github/workflows/{n}.yml": f"name: Greet\non: {on}".encode()
        for n, on in enumerate(triggers)
    }


@pytest.mark.parametrize(
    "on", [OPENED, "[pull_request_review, issues]", "{pull_request: {types: opened}, schedule: []}"]
)
def test_no_push_starts(on):
    assert one_off_workflows(files(on)) == {"Greet"}


@pytest.mark.parametrize(
    "on",
    [
        "pull_request",
        "{pull_request: {types: [opened, synchronize]}}",
        "{pull_request: {types: [opened]}, push: {branches: [feature/*]}}",
        "deployment_status",
        "workflow_dispatch",
        "[not yaml",
    ],
)
def test_a_push_may_start(on):
    assert not one_off_workflows(files(on))


def test_a_namesake_or_another_version_that_runs_for_pushes_has_the_last_word():
    assert not one_off_workflows(files(OPENED, "push"))
    assert not one_off_workflows(files(OPENED), files("push"))
    assert not one_off_workflows(files("push"), files(OPENED))


WELCOME = check(name="welcome", workflow="Greet")


@pytest.mark.parametrize(
    ("earlier", "required", "awaited"),
    [
        ((WELCOME,), (), False),
        ((WELCOME,), ("welcome",), True),
        ((replace(WELCOME, result=CiResult.FAILED),), (), True),
        ((WELCOME, replace(WELCOME, id="other", workflow="CI")), (), True),
    ],
    ids=["passed", "required", "red", "a name that another workflow has too"],
)
def test_a_one_off_check_is_awaited_on_the_next_commit_only_if(earlier, required, awaited):
    run = absorb(building(workflows=frozenset(["Greet"])), snapshot(checks=earlier), EARLIER)
    run = with_head(run, expected=frozenset(["welcome"]))

    assert (all_reported(run, snapshot(required=frozenset(required)), NOW) is not None) is awaited
