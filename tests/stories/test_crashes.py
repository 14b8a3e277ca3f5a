"""The server dies."""

from evals.replies import BUILDER, finish, run
from evals.world import until
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, CALC, FILES, READY, SPEC, asked, notices, server_process, sticky


async def test_kill_9_in_the_middle_of_stage_3_loses_nothing_and_repeats_nothing(simulator):
    world = simulator
    pr = world.github.create_repo("acme/calc", FILES).open_pr(SPEC)
    world.script.will(BUILDER, ADD_DOUBLE, run("touch started; sleep 100"), finish())
    async with server_process(world) as server:
        pr.label(TRIGGER)
        await until(lambda: list(world.home.glob("scratch/*/*/work/started")))
        server.kill()
        await server.wait()

    async with server_process(world):
        await until(lambda: pr.labels == {READY} and notices(pr))

    assert pr.read("calc.py") == CALC
    assert len(pr.bot_commits) == len(notices(pr)) == 1
    assert "Receipt" in sticky(pr)
    assert len(asked(world, BUILDER)) == 3
    assert "Interrupted before it finished" in asked(world, BUILDER)[-1].text
    assert list(world.home.glob("scratch/*")) == []
