"""What is left of a run once its pull request has been closed for long."""

import msgspec

from app.retention import DAY, tidy
from evals.replies import BUILDER, FEEDBACK, GATE, finish, hand_off, triage, write
from pipeline.ports.store import RunKey
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, CRITERION, NEEDS_HUMAN, READY, asked, sticky


async def closed_long_ago(world, pr, merged=False):
    pr.close(merged)
    await world.settle()
    await tidy(world.settings(), world.server.services.store, world.clock.now() + 31 * DAY)


def reopen(pr):
    pr.state = "OPEN"
    pr.announce(pr.EVENT, "reopened", "maintainer")


async def test_a_merged_run_forgets_its_text_and_leaves_its_receipt_on_github(world, ready_pr):
    store = world.server.services.store
    key = RunKey(ready_pr.repo.id, 1)
    receipt = sticky(ready_pr)
    spent = (await store.rows())[0].spent

    await closed_long_ago(world, ready_pr, merged=True)
    ready_pr.comment("/frankie")
    await world.settle()

    kept = msgspec.json.encode(await store.run(key)).decode()
    assert CRITERION not in kept and "double" not in kept
    assert (ready_pr.labels, sticky(ready_pr)) == ({READY}, receipt)
    assert (await store.rows())[0].spent == spent > 0


async def test_a_ready_pull_request_that_is_reopened_goes_on_where_it_was(world, ready_pr):
    receipt = sticky(ready_pr)
    await closed_long_ago(world, ready_pr)

    reopen(ready_pr)
    await world.settle()
    assert (ready_pr.labels, sticky(ready_pr)) == ({READY}, receipt)

    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, write("NOTES.md", "Doubles.\n"), finish())
    ready_pr.comment("Please add a note.")
    await world.settle()
    assert (ready_pr.labels, len(ready_pr.bot_commits)) == ({READY}, 2)
    assert len(asked(world, GATE)) == 1


async def test_an_unpushed_change_goes_and_is_built_again_if_someone_asks(world, pr):
    store = world.server.services.store
    key = RunKey(pr.repo.id, 1)
    world.script.will(BUILDER, write("draft.txt", "Unpushed.\n"), hand_off("I am stuck."))
    pr.label(TRIGGER)
    await world.settle()
    patch = (await store.run(key)).work.candidate.patch
    assert b"Unpushed." in await store.get(key, patch)

    await closed_long_ago(world, pr)
    assert await store.get(key, patch) is None

    reopen(pr)
    await world.settle()
    assert pr.labels == {NEEDS_HUMAN}

    world.script.will(BUILDER, ADD_DOUBLE, finish())
    pr.comment("/frankie")
    await world.settle()
    assert (pr.labels, len(pr.bot_commits)) == ({READY}, 1)
