"""People change their minds: about the spec, a comment, or a decision that was put to them."""

import asyncio

import pytest

from evals.replies import BUILDER, FEEDBACK, GATE, accept, finish, hand_off, triage
from pipeline.run import TRIGGER
from tests.kit import (
    ADD_DOUBLE,
    CRITERION,
    HOUR,
    NEEDS_HUMAN,
    READY,
    REWORD,
    SPEC,
    Hold,
    answers,
    asked,
    build,
    notices,
    sticky,
    with_settings,
)

MORE = "It takes floats too."


async def test_the_receipt_tells_of_a_spec_file_that_was_edited(world, repo):
    await build(world, pr := repo.open_pr("See the file.", files={"SPEC.md": SPEC}))
    assert "edited" not in sticky(pr)
    pr.push({"SPEC.md": f"{SPEC} {MORE}"})
    await world.pass_time(HOUR)

    assert pr.labels == {READY} and "SPEC.md has been edited since" in sticky(pr)


async def test_the_receipt_tells_of_a_description_that_was_cut_short_after_ready(world, repo):
    await build(world, pr := repo.open_pr(f"{SPEC}\n\n{MORE}"))
    calls = len(world.model.exchanges)
    pr.edit(pr.text, SPEC)
    await world.settle()

    assert "the pull request has been edited since" in sticky(pr)
    assert (pr.labels, len(world.model.exchanges)) == ({READY}, calls)


@pytest.mark.parametrize(
    ("editor", "built"), [("maintainer", True), ("a push", True), ("reader", False)]
)
async def test_a_command_in_mid_run_takes_up_a_writers_edit_of_the_spec(world, repo, editor, built):
    pr = repo.open_pr(SPEC, files={"SPEC.md": SPEC})
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    pr.label(TRIGGER)
    await world.settle(skipping=0)
    world.clock.skip(5)
    pr.push({"SPEC.md": MORE}) if editor == "a push" else pr.edit(
        pr.text, f"{SPEC} {MORE}", by=editor
    )
    if built:
        world.script.will(GATE, accept(CRITERION, MORE))
        world.script.will(BUILDER, REWORD, finish())
    world.clock.skip(5)
    pr.comment("/frankie")
    await world.settle()

    assert pr.labels == {READY}
    assert (MORE in sticky(pr), "has been edited since" in sticky(pr)) == (built, not built)


@pytest.mark.parametrize("how", ["deleted", "edited"])
async def test_a_request_that_is_taken_back_while_it_is_read_changes_nothing(world, ready_pr, how):
    world.script.will(FEEDBACK, reading := Hold(triage("fix", amendments=[{"text": MORE}])))
    world.script.usual[FEEDBACK] = triage("ignore")
    request = ready_pr.comment("Make it take floats.")
    world.clock.skip(60)
    await reading.reached.wait()
    ready_pr.delete(request) if how == "deleted" else ready_pr.edit(
        request, "Sorry, wrong pull request."
    )
    while any("floats" in item.text for item in (await world.run_of(ready_pr)).feedback.items):
        await asyncio.sleep(0.01)
    reading.released.set()
    await world.settle()

    assert (ready_pr.labels, len(notices(ready_pr)), MORE in sticky(ready_pr)) == (
        {READY},
        1,
        False,
    )


@pytest.mark.parametrize("when", ["in mid-round", "after a hand-off"])
async def test_a_change_for_a_request_that_is_withdrawn_is_not_pushed(world, ready_pr, when):
    head = ready_pr.head
    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(
        BUILDER,
        REWORD,
        busy := Hold(finish() if when == "in mid-round" else hand_off("Everywhere?")),
    )
    thread = ready_pr.comment_on("calc.py", 6, "Put the variable first.")
    world.clock.skip(60)
    await busy.reached.wait()
    ready_pr.resolve(thread)
    while (await world.run_of(ready_pr)).feedback.items:
        await asyncio.sleep(0.01)
    busy.released.set()
    await world.settle()
    ready_pr.comment("/frankie")
    await world.settle()

    assert (ready_pr.head, ready_pr.labels) == (head, {READY})


async def test_a_spec_that_is_frozen_anew_keeps_what_was_asked_for_in_threads(world, ready_pr):
    world.script.will(FEEDBACK, triage("fix", amendments=[{"text": MORE}]))
    world.script.will(BUILDER, REWORD, finish())
    ready_pr.comment_on("calc.py", 6, "Take floats, whatever the spec says.")
    await world.settle()
    world.script.will(BUILDER, finish())
    ready_pr.edit(ready_pr.text, f"{SPEC}\n\nThanks.")
    ready_pr.comment("/frankie")
    await world.settle()

    assert (
        "reviewer, on calc.py: Take floats, whatever the spec says." in asked(world, GATE)[-1].text
    )


async def test_an_instruction_is_never_passed_over_in_silence(world, ready_pr):
    world.script.will(FEEDBACK, triage("ignore"), triage("decline", "It is called that already."))
    ready_pr.comment("/frankie Call it double.")
    await world.settle()

    assert "@maintainer Not changed.\n\nIt is called that already." in notices(ready_pr)


async def test_a_request_that_frankie_may_not_take_up_withdraws_ready(world, repo, ready_pr):
    with_settings(repo, "bots: [")
    ready_pr.review("Put the variable first.", "CHANGES_REQUESTED")
    await world.settle()

    assert (ready_pr.labels, asked(world, FEEDBACK)) == ({NEEDS_HUMAN}, [])
    assert ".frankie/config.yml" in sticky(ready_pr)


@pytest.fixture
async def dispute(world, ready_pr):
    world.script.will(FEEDBACK, triage("escalate", "Which order?"))
    thread = ready_pr.comment_on("calc.py", 6, "We differ on the order.")
    await world.settle()
    assert ready_pr.labels == {NEEDS_HUMAN}
    return thread


@pytest.mark.parametrize("how", ["a reply", "resolving"])
async def test_a_decision_to_change_nothing_ends_the_hand_over(world, ready_pr, dispute, how):
    world.script.usual[FEEDBACK] = triage("decline", "It stays.")
    ready_pr.reply(dispute, "Leave it as it is.") if how == "a reply" else ready_pr.resolve(dispute)
    await world.settle()

    assert ready_pr.labels == {READY}


async def test_a_request_in_another_thread_decides_nothing(world, ready_pr, dispute):
    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, REWORD, finish())
    other = ready_pr.comment_on("calc.py", 5, "Tidy this.")
    await world.settle()

    assert answers(other)[0].startswith("Fixed in")
    assert ready_pr.labels == {NEEDS_HUMAN} and "Which order?" in sticky(ready_pr)
