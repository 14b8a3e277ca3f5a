"""Loops and duplicates."""

import asyncio
import random

from evals.replies import BUILDER, CHECKS, FEEDBACK, blame, finish, triage, write
from evals.world import until
from pipeline.run import TRIGGER
from tests.kit import (
    ADD_DOUBLE,
    HOUR,
    NEEDS_HUMAN,
    READY,
    REWORD,
    SPEC,
    answers,
    asked,
    build,
    notices,
    sticky,
    with_settings,
)


async def test_l1_frankies_own_events_cause_no_model_call(world, ready_pr):
    calls, comments = len(world.model.exchanges), len(ready_pr.comments)
    own = [
        delivery
        for delivery in world.github.deliveries
        if delivery.payload["sender"]["login"] == world.github.bot
    ]
    assert {delivery.event for delivery in own} == {"pull_request", "issue_comment"}
    for delivery in own:
        world.github.announce(delivery.event, delivery.payload)
    await world.pass_time(HOUR)

    assert (len(world.model.exchanges), len(ready_pr.comments)) == (calls, comments)
    assert ready_pr.labels == {READY}


async def test_l4_the_sticky_comment_is_found_among_150_and_made_again_if_deleted(world, pr):
    for number in range(131):
        pr.comment(f"Remark {number}", by="reader")
    quote = pr.comment("<!-- frankie:sticky -->\nI copied its marker.", by="reader")
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    pr.label(TRIGGER)
    await world.settle(skipping=0)
    while len(pr.comments) < 150:
        pr.comment("One more", by="reader")
    await world.settle()

    assert pr.comments[132].body == sticky(pr)
    assert "Receipt" in sticky(pr)
    assert quote.editor is None

    pr.delete(pr.comments[132])
    await world.settle()
    assert "Receipt" in sticky(pr)


async def test_l2_a_bot_that_answers_everything_meets_a_budget_and_one_hand_off(world, repo, pr):
    with_settings(repo, "bots: ['chatty[bot]']")
    await build(world, pr)
    world.script.usual[FEEDBACK] = triage("answer", "Because the spec says so.")
    thread = pr.comment_on("calc.py", 6, "Why twice?")
    for _ in range(10):
        await world.settle()
        pr.reply(thread, "But why?", by="chatty[bot]")
    await world.settle()

    assert len(answers(thread)) == len(asked(world, FEEDBACK)) == 1 + 5
    [hand_off] = [notice for notice in notices(pr) if "I need a person" in notice]
    assert "The budget of rounds with bots (5) is spent." in hand_off
    assert pr.labels == {NEEDS_HUMAN}


async def test_l3_a_review_whose_events_come_shuffled_and_twice_is_one_round(world, ready_pr):
    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, REWORD, finish())
    world.github.delivering = False
    threads = [ready_pr.comment_on("calc.py", line, f"Mind line {line}.") for line in range(1, 6)]
    ready_pr.review(state="CHANGES_REQUESTED")
    world.github.delivering = True
    for delivery in random.Random(3).sample(world.github.deliveries[-6:] * 2, 12):
        await world.github.deliver(delivery)
    await world.settle()

    assert len(asked(world, FEEDBACK)) == 1
    assert (await world.run_of(ready_pr)).work.round == len(ready_pr.bot_commits) == 2
    assert [len(answers(thread)) for thread in threads] == [1] * 5


async def test_l5_a_worker_that_dies_just_after_its_reply_does_not_post_it_again(world, ready_pr):
    dead = asyncio.Event()

    async def never_answer(request, handler):
        response = await handler(request)
        if request.path.endswith("/replies"):
            await dead.wait()
        return response

    world.github.intercept = never_answer
    world.script.will(FEEDBACK, triage("answer", "Yes."))
    thread = ready_pr.comment_on("calc.py", 6, "Floats too?")
    world.clock.skip(60)
    await until(lambda: answers(thread))
    assert (await world.run_of(ready_pr)).outbox.posts
    await world.serve()
    dead.set()
    await world.settle()

    assert answers(thread) == ["Yes."]
    assert (await world.run_of(ready_pr)).outbox.posts == ()


async def test_l6_flipping_between_red_ci_and_a_conflict_ends_at_the_cap(world, repo):
    repo.ci.automatic = False
    pr = repo.open_pr(SPEC, files={"VERSION": "ours\n"})
    await build(world, pr)
    world.script.usual[CHECKS] = blame("ours")
    pushes = []
    for flip in range(20):
        if pr.labels != {NEEDS_HUMAN} and len(pr.bot_commits) <= 5:
            world.script.will(BUILDER, write("VERSION", f"ours {flip}\n"), finish())
        if flip % 2:
            repo.push("main", {"VERSION": f"theirs {flip}\n"})
        else:
            repo.ci.report(
                pr.head, "test", "failure", f"AssertionError: {'abcdefghijklmnopqrst'[flip]}"
            )
        await world.pass_time(400 if pr.labels != {NEEDS_HUMAN} else 0)
        pushes.append((await world.run_of(pr)).budget.pushes)

    assert pushes == [2, 3, 4, 5, *[6] * 16]
    [notice] = notices(pr)
    assert "The budget of fix pushes (5) is spent." in notice
    assert pr.labels == {NEEDS_HUMAN}
