"""More pull requests than workers."""

from evals.replies import BUILDER, GATE, finish, question
from evals.world import until
from pipeline.run import TRIGGER
from tests.kit import (
    ADD_DOUBLE,
    BUILDING,
    CANCELLED,
    FILES,
    HOUR,
    READY,
    SPEC,
    SPEC_INCOMPLETE,
    Hold,
    asked,
    sticky,
)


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
    await until(lambda: "ahead in the queue" in sticky(patient))
    withdrawn.comment("/frankie_cancel")
    await until(lambda: withdrawn.labels == {CANCELLED})
    assert len(world.model.exchanges) == calls

    busy.released.set()
    await world.settle()
    assert pr.labels == patient.labels == {READY}


async def test_the_wait_in_the_queue_does_not_count_against_a_runs_hours(world, repo, pr):
    await world.serve(workers=1)
    world.script.usual[GATE] = question("Which?")
    world.script.will(GATE, busy := Hold(question("Which?")))
    pr.label(TRIGGER)
    await busy.reached.wait()
    patient = repo.open_pr(SPEC, "Two")
    patient.label(TRIGGER)
    await until(lambda: patient.bot_comments and len(world.server.workers.busy) == 1)

    world.clock.skip(13 * HOUR)
    busy.released.set()
    await world.settle()

    assert patient.labels == {SPEC_INCOMPLETE}


async def test_a_repository_with_one_run_goes_ahead_of_anothers_backlog(world, repo):
    await world.serve(workers=2)
    world.script.usual[GATE] = question("Which?")
    holds = [Hold(question("Which?")), Hold(question("Which?"))]
    backlog = [repo.open_pr(f"{SPEC} BUSY{n}") for n in range(4)]
    for number, hold in enumerate(holds):
        world.script.will(GATE, hold, about=f"BUSY{number}")
        backlog[number].label(TRIGGER)
        await hold.reached.wait()
    other = world.github.create_repo("acme/other", FILES).open_pr(f"{SPEC} OTHER")
    for pr in (*backlog[2:], other):
        pr.label(TRIGGER)
        await until(lambda pr=pr: pr.bot_comments and len(world.server.workers.busy) == 2)

    holds[0].released.set()
    await until(lambda: len(asked(world, GATE)) >= 2 and other.labels == {SPEC_INCOMPLETE})
    holds[1].released.set()
    await world.settle()

    order = [exchange.text for exchange in asked(world, GATE) if "BUSY0" not in exchange.text]
    assert "OTHER" in next(text for text in order if "BUSY1" not in text)
