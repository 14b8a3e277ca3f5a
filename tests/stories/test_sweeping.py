"""What the sweep finds with no webhook to help it, and what that costs."""

import pytest
from aiohttp import web

from evals.replies import BUILDER, CHECKS, GATE, blame, finish, question
from pipeline.run import TRIGGER
from tests import kit
from tests.kit import BUILDING, HOUR, SPEC_INCOMPLETE, notices


@pytest.fixture
async def world(simulator):
    simulator.github.delivering = False
    await simulator.serve(webhook_secret=None)
    await simulator.settle()
    return simulator


async def poll(world, seconds):
    for _ in range(seconds // 30):
        await world.pass_time(30)


@pytest.mark.parametrize("place", ["a review", "a thread", "a draft from long ago", "an edit"])
async def test_a_command_on_a_pull_request_with_no_label_is_found_in(world, pr, place):
    thread, remark = pr.comment_on("calc.py", 1, "Hm."), pr.comment("Hm.")
    draft = pr.draft_reply(thread, "/frankie status")
    await world.pass_time(HOUR)
    await poll(world, 60)
    assert await world.server.services.store.rows() == []

    {
        "a review": lambda: pr.review("/frankie status"),
        "a thread": lambda: pr.reply(thread, "/frankie status"),
        "a draft from long ago": lambda: pr.submit(draft),
        "an edit": lambda: pr.edit(remark, "/frankie status"),
    }[place]()
    await poll(world, 60)

    assert [comment.body.count("I have not been asked") for comment in pr.bot_comments] == [1]


async def test_a_command_is_found_behind_many_later_changes(world, repo, pr):
    repo.ci.automatic = False
    pr.comment("/frankie status")
    for _ in range(25):
        repo.open_pr("Another.", branch=pr.branch)
    await poll(world, 30)

    assert len(pr.bot_comments) == 1


async def test_a_quiet_repository_costs_little_and_its_checks_are_still_seen(world, repo):
    repo.ci.automatic = False
    pr = repo.open_pr(kit.SPEC)
    await poll(world, 30)
    world.clock.skip(30)
    await kit.build(world, pr)
    await poll(world, 60)
    await world.pass_time(HOUR)
    await poll(world, 30)
    world.github.calls.clear()
    await poll(world, 600)
    charged = [call.route for call in world.github.calls if call.is_charged]
    assert [route for route in charged if route != "/installation/repositories"] == ["/graphql"] * 2
    assert pr.labels == {BUILDING}

    repo.ci.report(pr.head, "test", "success")
    await poll(world, 300 + 90)
    assert pr.labels == {kit.READY}


async def test_a_red_check_is_seen_beside_one_that_was_red_already(world, repo, pr):
    world.script.will(CHECKS, blame("base"))
    world.script.will(CHECKS, blame("person"))
    pr.label(TRIGGER)
    world.script.will(BUILDER, kit.ADD_DOUBLE, finish())
    await poll(world, 30)
    for commit in (pr.base, pr.head):
        repo.ci.report(commit, "audit", "failure", "error: left-pad has an advisory")
    await poll(world, 300)
    assert pr.labels == {kit.READY}

    repo.ci.report(pr.head, "deploy", "failure", "error: no credentials")
    await poll(world, 120)
    assert pr.labels == {kit.NEEDS_HUMAN}


async def test_a_repository_that_keeps_failing_does_not_hide_the_next(world, repo):
    async def fail_the_first(request, handler):
        return web.Response(status=502) if repo.name in request.path else await handler(request)

    world.github.intercept = fail_the_first
    world.script.will(GATE, question("Twice what?"))
    other = world.github.create_repo("acme/other", kit.FILES).open_pr(kit.SPEC)
    other.label(TRIGGER)
    await poll(world, 30)

    assert other.labels == {SPEC_INCOMPLETE}


async def test_someone_who_asks_where_a_permission_is_missing_is_told(world, pr):
    del world.github.permissions["checks"]
    pr.label(TRIGGER)
    await poll(world, 120)

    [said] = pr.bot_comments
    assert "GitHub will not let me work" in said.body and "statusCheckRollup" in said.body

    world.github.permissions["checks"] = "read"
    world.script.will(GATE, question("Twice what?"))
    await poll(world, 600)
    assert pr.labels == {SPEC_INCOMPLETE} and len(notices(pr)) == 2
