"""More pull requests than workers."""

from evals.replies import BUILDER, finish
from evals.world import until
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, BUILDING, CANCELLED, READY, SPEC, Hold


async def test_a_run_that_waits_for_a_worker_shows_itself_and_obeys_at_once(world, repo, pr):
    await world.serve(workers=1)
    world.script.will(BUILDER, ADD_DOUBLE, busy := Hold(finish()))
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    pr.label(TRIGGER)
    await busy.reached.wait()
    calls, patient, withdrawn = (
        len(world.model.exchanges),
        repo.open_pr(SPEC, "Two"),
        repo.open_pr(SPEC, "Three"),
    )

    patient.label(TRIGGER)
    withdrawn.label(TRIGGER)
    await until(lambda: patient.labels == withdrawn.labels == {BUILDING} and patient.bot_comments)
    withdrawn.comment("/frankie_cancel")
    await until(lambda: withdrawn.labels == {CANCELLED})
    assert len(world.model.exchanges) == calls

    busy.released.set()
    await world.settle()
    assert pr.labels == patient.labels == {READY}
