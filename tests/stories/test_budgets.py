"""Budgets end a run by name. Outages, rate limits and the daily cap only make it wait."""

import pytest
from aiohttp import web

from evals.replies import BUILDER, CHECKS, GATE, blame, edit, finish, question, write
from evals.simulator.model.server import Turn
from evals.world import until
from guardrails.budgets import Limits
from pipeline.run import TRIGGER
from tests.kit import (
    ADD_DOUBLE,
    BUILDING,
    CALC,
    HOUR,
    NEEDS_HUMAN,
    READY,
    REWORD,
    SPEC,
    SPEC_INCOMPLETE,
    Hold,
    asked,
    build,
    labels_worn,
    notices,
    sticky,
    with_settings,
)


async def test_the_budget_of_local_retries_keeps_a_failing_change_off_the_branch(world, repo, pr):
    with_settings(repo, "limits: {local_retries: 1}")
    world.script.will(BUILDER, ADD_DOUBLE + edit("calc.py", "2 * n", "3 * n"), finish())
    world.script.will(BUILDER, edit("calc.py", "3 * n", "4 * n"), finish())
    pr.label(TRIGGER)
    await world.settle()

    assert "The budget of local retries (1) is spent." in notices(pr)[0] and "16 != 8" in sticky(pr)
    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])


async def test_a_tree_that_comes_back_is_oscillation(world, repo):
    repo.ci.automatic = False
    pr = repo.open_pr(SPEC)
    await build(world, pr)
    world.script.usual[CHECKS] = blame("ours")
    for change in (REWORD, write("calc.py", CALC)):
        world.script.will(BUILDER, change, finish())
        repo.ci.report(pr.head, "style", "failure", "error: wrong order")
        await world.settle()

    assert "going in circles" in notices(pr)[0]
    assert len(pr.bot_commits) == 2


async def test_the_budget_of_hours_ends_a_wait(world, repo):
    with_settings(repo, "limits: {hours: 1}")
    repo.ci.automatic = False
    pr = repo.open_pr(SPEC)
    await build(world, pr)
    await world.pass_time(HOUR)

    assert "The budget of hours (1) is spent." in notices(pr)[0]


async def test_the_budget_of_dollars_stops_before_the_call_and_a_writer_can_raise_it(
    world, repo, pr
):
    with_settings(repo, "limits: {dollars: 0.001}")
    await build(world, pr)
    assert "The budget of dollars is spent" in notices(pr)[0]
    assert (pr.labels, world.model.exchanges) == ({NEEDS_HUMAN}, [])

    pr.comment("/frankie budget 5000")
    await world.settle()
    assert notices(pr)[1] == "This pull request's cap is now $100, the operator's ceiling."
    assert pr.labels == {READY} and "of $100" in sticky(pr)


async def test_the_daily_cap_makes_a_run_wait_for_the_next_day_with_its_clock_stopped(
    world, repo, pr
):
    await world.serve(limits=Limits(daily_dollars=0.001, hours=1))
    world.clock.skip(24 * HOUR - world.clock.now() % (24 * HOUR))
    await build(world, pr)
    assert "the daily cap on spending is reached" in sticky(pr)
    assert (pr.labels, world.model.exchanges) == ({BUILDING}, [])

    await world.serve(limits=Limits(hours=1))
    await world.pass_time(24 * HOUR)
    await world.settle()
    assert labels_worn(pr) == [TRIGGER, BUILDING, READY]


async def test_another_runs_reservation_parks_a_run_only_until_it_is_released(world, repo):
    await world.serve(limits=Limits(daily_dollars=0.5))  # Room for one spec review's worst case.
    world.clock.skip(24 * HOUR - world.clock.now() % (24 * HOUR))
    first, second = repo.open_pr(f"{SPEC} FIRST"), repo.open_pr(f"{SPEC} SECOND")
    busy = Hold(question("Which?"))
    world.script.will(GATE, busy, about="FIRST")
    world.script.will(GATE, question("Which?"), about="SECOND")
    first.label(TRIGGER)
    await busy.reached.wait()
    second.label(TRIGGER)
    await until(lambda: any("daily cap" in comment.body for comment in second.bot_comments))

    busy.released.set()
    await world.pass_time(60)
    assert first.labels == second.labels == {SPEC_INCOMPLETE}


async def test_an_outage_of_the_model_is_a_wait(world, pr):
    overloaded = {"type": "overloaded_error", "message": "Overloaded"}
    world.script.faults = [
        Turn(status=529, error=overloaded, headers={"x-should-retry": "false"})
    ] * 5
    await build(world, pr)

    assert world.script.faults == []
    assert labels_worn(pr) == [TRIGGER, BUILDING, READY]


@pytest.mark.parametrize(
    ("status", "headers", "least"),
    [(502, {}, 0), (403, {"retry-after": "300"}, 300), (429, {}, 60)],
    ids=["outage", "secondary limit", "no advice"],
)
async def test_trouble_at_github_is_a_wait_as_long_as_it_asks(world, pr, status, headers, least):
    tries = []

    async def fail_twice(request, handler):
        if request.method == "POST" and request.path.endswith("/comments"):
            tries.append(world.clock.now())
            if len(tries) <= 2:
                return web.json_response({"message": "Not now."}, status=status, headers=headers)
        return await handler(request)

    world.github.intercept = fail_twice
    await build(world, pr)

    assert tries[1] - tries[0] >= least and tries[2] - tries[1] >= least
    assert labels_worn(pr) == [TRIGGER, BUILDING, READY]
    assert len(asked(world, BUILDER)) == 2
