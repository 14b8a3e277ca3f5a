"""Workflows that skip jobs, and workflows that start on every label, Frankie's own among them."""

import pytest

from evals.replies import BUILDER, CHECKS, REVIEWER, blame, finish
from tests.kit import (
    BUILDING,
    HOUR,
    NEEDS_HUMAN,
    READY,
    REWORD,
    SPEC,
    asked,
    build,
    notices,
    sticky,
)


@pytest.fixture
async def pr(world, repo):
    """Frankie has pushed, and the story plays CI by hand."""
    repo.ci.automatic = False
    await build(world, pr := repo.open_pr(SPEC))
    return pr


async def test_a_matrix_that_was_skipped_is_not_awaited_under_the_name_that_it_had_then(
    world, repo, pr
):
    world.script.will(CHECKS, blame("ours"))
    world.script.will(BUILDER, REWORD, finish())
    repo.ci.report(pr.head, "lint", "failure", "error: the variable comes first")
    repo.ci.report(pr.head, "test (${{ matrix.python }})", "skipped")
    await world.settle()
    for name in ("lint", "test (3.11)", "test (3.12)"):
        repo.ci.report(pr.head, name, "success")
    await world.settle()

    assert (pr.labels, len(pr.bot_commits)) == ({READY}, 2)


async def test_ci_that_skips_every_job_has_not_run(world, repo, pr):
    repo.ci.report(pr.head, "test", "skipped")
    await world.settle()

    assert "No CI ran on this commit." in sticky(pr)


async def test_a_check_that_the_hand_over_starts_does_not_take_it_back(world, repo):
    repo.required = ["e2e"]
    await build(world, pr := repo.open_pr(SPEC))
    for _ in range(3):
        repo.ci.report(pr.head, "labels", "success")
        await world.pass_time(3 * HOUR)
    assert (pr.labels, len(notices(pr))) == ({NEEDS_HUMAN}, 1)

    repo.ci.report(pr.head, "e2e", "success")
    await world.settle()
    assert pr.labels == {READY}


async def test_a_check_that_is_red_on_the_base_is_judged_again_only_once_the_base_has_moved(
    world, repo, pr
):
    async def run_the_audit():
        repo.ci.report(pr.head, "audit", "failure", "error: left-pad has an advisory")
        await world.settle()

    world.script.will(CHECKS, blame("base"))
    repo.ci.report(pr.base, "audit", "failure", "error: left-pad has an advisory")
    await run_the_audit()
    await run_the_audit()
    assert (
        pr.labels,
        len(notices(pr)),
        len(asked(world, CHECKS)),
        len(asked(world, REVIEWER)),
    ) == ({READY}, 1, 1, 1)

    world.script.will(CHECKS, blame("ours"))
    world.script.will(BUILDER, REWORD, finish())
    repo.push("main", {"lock.txt": "left-pad 2\n"})
    await run_the_audit()
    assert (pr.labels, len(pr.bot_commits)) == ({BUILDING}, 2)
