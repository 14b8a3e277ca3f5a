"""Loops and duplicates."""

from evals.replies import BUILDER, finish
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, HOUR, READY, sticky


async def test_l1_frankies_own_events_cause_no_model_call(world, ready_pr):
    calls, comments = len(world.model.exchanges), len(ready_pr.comments)
    own = [delivery for delivery in world.github.deliveries if delivery.payload["sender"]["login"] == world.github.bot]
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
