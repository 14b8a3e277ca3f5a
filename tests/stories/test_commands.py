"""The commands that steer a run, and the pull requests that Frankie declines."""

import pytest

from evals.replies import BUILDER, FEEDBACK, finish, run, triage
from evals.world import until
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
    answers,
    asked,
    notices,
    sticky,
    with_settings,
)


async def in_a_long_command(world, pr, *afterwards):
    world.script.will(
        BUILDER, ADD_DOUBLE, run("touch started; sleep 500", seconds=500), *afterwards
    )
    pr.label(TRIGGER)
    await until(lambda: list(world.home.glob("scratch/*/*/work/started")))


async def test_pause_holds_the_worker_and_the_clock_and_resume_carries_on(world, pr):
    await in_a_long_command(world, pr)
    pr.comment("/frankie pause")
    await world.settle()
    calls = len(world.model.exchanges)
    await world.pass_time(13 * HOUR)
    pr.comment("/frankie status")
    await world.settle()
    assert "### Frankie: BUILDING (paused)" in sticky(pr)
    assert notices(pr) == ["**BUILDING**, at stage Implement. Paused."]
    assert (pr.labels, len(world.model.exchanges)) == ({BUILDING}, calls)

    world.script.will(BUILDER, finish(), about="stopped part-way")
    pr.comment("/frankie resume")
    await world.settle()
    assert (pr.labels, len(asked(world, BUILDER))) == ({READY}, 3)
    assert pr.read("calc.py") == CALC


async def test_an_instruction_reaches_the_worker_in_the_middle_of_its_command(world, pr):
    world.script.will(FEEDBACK, triage("fix"))
    await in_a_long_command(world, pr, REWORD, finish())
    pr.comment("/frankie put the variable first")
    await world.settle()

    told = asked(world, BUILDER)[-1].text
    assert told.index("sleep 500") < told.index("put the variable first")
    assert "n * 2" in pr.read("calc.py") and pr.bot_commits == [pr.head]
    assert notices(pr)[0] == f"@maintainer Fixed in {pr.head}.\n\nDone."


async def test_a_command_in_a_thread_is_about_that_thread_and_may_push_to_an_approved_pr(
    world, ready_pr
):
    ready_pr.review(state="APPROVED")
    await world.pass_time(60)
    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, REWORD, finish())
    thread = ready_pr.comment_on("calc.py", 6, "The variable could come first.")
    command = ready_pr.reply(thread, "/frankie", by="maintainer")
    await world.settle()

    assert "The variable could come first." in asked(world, BUILDER)[-1].text
    assert answers(thread) == [f"Fixed in {ready_pr.head}.\n\nDone."]
    assert (command.reactions, ready_pr.labels) == ({"eyes"}, {READY})


async def test_help_status_and_a_mistyped_command_are_answered_and_start_nothing(world, pr):
    commands = [
        pr.comment(text) for text in ("/frankie help", "/Frankie STATUS", "/frankie stauts")
    ]
    await world.settle()

    help, status, mistyped = (comment.body for comment in pr.bot_comments)
    assert "`/frankie pause`" in help and "I have not been asked to build this." in status
    assert "I did not understand that command." in mistyped and "`/frankie status`" in mistyped
    assert [command.reactions for command in commands] == [{"eyes"}, {"eyes"}, {"confused"}]
    assert (pr.labels, world.model.exchanges) == (set(), [])


@pytest.mark.parametrize(
    ("arrange", "reason"),
    [
        (lambda pr: setattr(pr, "from_fork", True), "comes from a fork"),
        (lambda pr: pr.repo.protected.update({pr.branch: []}), "head is a protected branch"),
        (lambda pr: setattr(pr, "branch", "main"), "head is the default branch"),
        (lambda pr: with_settings(pr.repo, "limits: {dollers: 5}"), "dollers"),
        (lambda pr: setattr(pr.repo, "kilobytes", 6000 * 1024), "holds 6,000 MB"),
    ],
    ids=["fork", "protected", "default", "settings", "size"],
)
async def test_a_pull_request_that_frankie_may_not_build_is_declined_with_the_reason(
    world, repo, arrange, reason
):
    pr = repo.open_pr(SPEC)
    arrange(pr)
    pr.label(TRIGGER)
    await world.settle()
    pr.comment("Please try anyway.")
    await world.settle()

    [notice] = notices(pr)
    assert reason in notice
    assert (pr.labels, world.model.exchanges) == ({NEEDS_HUMAN}, [])
