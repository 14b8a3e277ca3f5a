"""CI."""

import pytest

from evals.replies import BUILDER, CHECKS, blame, finish
from tests.kit import BUILDING, READY, REWORD, SPEC, asked, build, labels_worn


@pytest.fixture
async def pushed_pr(world, repo):
    """Frankie has pushed, and the story plays CI by hand."""
    repo.ci.automatic = False
    pr = repo.open_pr(SPEC)
    await build(world, pr)
    return pr


async def test_c1_late_checks_never_let_it_be_ready_in_between(world, repo, pushed_pr):
    await world.pass_time(90)
    repo.ci.report(pushed_pr.head, "lint", "success")
    await world.pass_time(30)
    repo.ci.report(pushed_pr.head, "test", None)
    await world.pass_time(600)
    world.script.will(CHECKS, blame("ours"))
    world.script.will(BUILDER, REWORD, finish())
    repo.ci.report(pushed_pr.head, "test", "failure", "AssertionError: 7 != 8")
    await world.settle()
    repo.ci.report(pushed_pr.head, "lint", "success")
    await world.pass_time(600)

    assert READY not in labels_worn(pushed_pr)
    assert "AssertionError: 7 != 8" in asked(world, BUILDER)[-1].text

    repo.ci.report(pushed_pr.head, "test", "success")
    await world.settle()
    assert pushed_pr.labels == {READY}


async def test_c3_a_failure_for_an_older_commit_causes_no_model_call(world, repo, pushed_pr):
    calls = len(world.model.exchanges)
    repo.ci.report(repo.bare.git("rev-parse", f"{pushed_pr.head}^"), "test", "failure", "AssertionError")
    await world.pass_time(600)

    assert len(world.model.exchanges) == calls
    assert pushed_pr.labels == {BUILDING}
