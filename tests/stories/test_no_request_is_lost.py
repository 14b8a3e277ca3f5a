"""Requests that come in crowds, while Frankie is down, or that are unclear or taken back."""

import asyncio

from evals.replies import BUILDER, FEEDBACK, GATE, edit, feedback_ids, finish, question, triage
from pipeline.run import TRIGGER
from tests.kit import (
    ADD_DOUBLE,
    BUILDING,
    HOUR,
    READY,
    SPEC_INCOMPLETE,
    Hold,
    asked,
    notices,
    sticky,
)


async def test_a_withdrawn_request_takes_its_criterion_with_it(world, ready_pr):
    head = ready_pr.head
    strict = edit("calc.py", "return 2 * n", "return 2 * abs(n)")
    world.script.will(FEEDBACK, triage("fix", amendments=[{"text": "It is never negative."}]))
    world.script.will(BUILDER, strict, busy := Hold(finish()))
    thread = ready_pr.comment_on("calc.py", 6, "Never return a negative number.")
    world.clock.skip(60)
    await busy.reached.wait()

    ready_pr.resolve(thread)
    while (await world.run_of(ready_pr)).feedback.items:
        await asyncio.sleep(0.01)
    busy.released.set()
    await world.settle()

    assert (ready_pr.head, ready_pr.labels) == (head, {READY})
    assert "never negative" not in sticky(ready_pr)


async def test_more_questions_than_one_reply_can_hold_are_all_answered(world, ready_pr):
    world.script.usual[FEEDBACK] = triage("answer", "Because.")
    world.github.delivering = False
    for number in range(44):
        ready_pr.comment(f"Why {number}?", by="reviewer")
    world.github.delivering = True
    ready_pr.comment("And why this?", by="reviewer")
    await world.settle()

    assert [len(feedback_ids(one.request)) for one in asked(world, FEEDBACK)] == [30, 15]
    assert notices(ready_pr).count("@reviewer\n\nBecause.") == 45


async def test_a_command_given_during_a_long_downtime_is_obeyed(world, pr):
    world.script.will(GATE, question("Twice what?"))
    await world.stop()
    pr.comment("/frankie")
    world.clock.skip(30 * HOUR)

    await world.serve()
    await world.settle()

    assert pr.labels == {SPEC_INCOMPLETE}


async def test_an_unclear_cancel_holds_the_push_until_its_author_explains(world, pr):
    world.script.will(BUILDER, ADD_DOUBLE, busy := Hold(finish()))
    pr.label(TRIGGER)
    await busy.reached.wait()
    pr.comment("/frankie cancel the rounding when n is whole")
    while not (await world.run_of(pr)).orders.unclear_cancel:
        await asyncio.sleep(0.01)
    busy.released.set()
    await world.settle()
    assert (pr.labels, pr.bot_commits) == ({BUILDING}, [])
    assert "a command to stop, or an instruction" in notices(pr)[0]

    world.script.will(FEEDBACK, triage("answer", "Nothing is rounded."))
    pr.comment("/frankie")
    await world.settle()

    assert "cancel the rounding" in asked(world, FEEDBACK)[0].text
    assert (pr.labels, len(pr.bot_commits)) == ({READY}, 1)
