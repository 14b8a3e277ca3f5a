"""An operator looks at runs, and stops them."""

import asyncio
import json
import re

from evals.replies import BUILDER, finish
from pipeline.run import TRIGGER
from tests.handlers.test_build import project  # noqa: F401
from tests.kit import ADD_DOUBLE, CANCELLED, SPEC, Hold, build, frankie


async def test_show_accounts_for_every_cent(world, ready_pr):
    status, output, _ = await frankie("show", "acme/calc#1", "--json", env=world.environment())
    report = json.loads(output)

    assert (status, report["title"], report["receipt"]["commit"]) == (
        0,
        "Add double",
        ready_pr.head,
    )
    for parts in (report["workers"], report["timeline"]):
        assert abs(sum(part["cost"] for part in parts) - report["cost"]) < 0.0003 < report["cost"]


async def test_show_prints_the_receipt_and_each_change_of_state(world, ready_pr):
    _, output, _ = await frankie("show", "acme/calc#1", env=world.environment())

    assert f"Receipt for {ready_pr.head}" in output
    assert re.findall(r"\[([A-Z1 ]+)\]", output) == ["BUILDING", "READY FOR 1ST HUMAN REVIEW"]


async def test_cancel_stops_a_running_server_in_the_middle_of_a_model_call(world, pr):
    world.script.will(BUILDER, ADD_DOUBLE, busy := Hold(finish()))
    pr.label(TRIGGER)
    await busy.reached.wait()

    result = await frankie(
        "cancel", "https://github.com/acme/calc/pull/1", "--wait", 120, env=world.environment()
    )
    busy.released.set()
    await world.settle()

    assert result == (0, "acme/calc#1 is cancelled.\n", "")
    assert (pr.labels, pr.bot_commits) == ({CANCELLED}, [])
    assert [
        entry.detail for entry in await world.audit_of(pr) if entry.actor.endswith("(operator)")
    ] == ["cancel"]


async def test_a_cancel_made_while_the_server_is_down_acts_when_it_is_back(world, repo):
    repo.ci.automatic = False
    await build(world, pr := repo.open_pr(SPEC))
    await world.stop()

    _, output, _ = await frankie(
        "cancel", "acme/calc#1", "--wait", 0, "--json", env=world.environment()
    )
    await world.serve()
    await world.settle()

    assert json.loads(output) == {"run": "acme/calc#1", "result": "pending"}
    assert pr.labels == {CANCELLED}


async def test_a_local_build_is_listed_and_can_be_cancelled(simulator, project):  # noqa: F811
    env = simulator.environment()
    simulator.script.will(BUILDER, busy := Hold(ADD_DOUBLE))
    building = asyncio.create_task(frankie("build", "Double It.md", env=env, cwd=project))
    await busy.reached.wait()

    [run] = json.loads((await frankie("runs", "--json", env=env))[1])["runs"]
    await frankie("cancel", run["run"], env=env)
    status, output, errors = await building
    busy.released.set()

    assert (run["waiting"], run["url"]) == ("Working: Implement", None)
    assert (status, errors) == (1, "")
    assert "The build was cancelled." in output
