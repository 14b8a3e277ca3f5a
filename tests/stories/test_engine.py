"""The engine's extras, as a pull request sees them."""

import asyncio
import json
import sys
from pathlib import Path

from app.mcp_grants import McpGrant
from evals.replies import BUILDER, FEEDBACK, GATE, finish, triage, write
from evals.simulator.model.script import call, results
from pipeline.run import TRIGGER
from tests import kit
from tests.kit import ADD_DOUBLE, READY, Hold, asked, sticky

TERSE = {".frankie/skills/terse/SKILL.md": "Be terse."}


async def test_the_plan_shows_while_the_worker_works(world, pr):
    plan = call("todo_create", items=[{"content": "Write double"}, {"content": "Tell @everyone"}])
    progress = call("todo_update", items=[{"id": 1, "status": "completed"}])
    world.script.will(BUILDER, plan, ADD_DOUBLE + progress, hold := Hold(finish()))
    pr.label(TRIGGER)
    await asyncio.wait_for(hold.reached.wait(), 120)
    assert (
        "✓ Write double" in sticky(pr) and "○ Tell" in sticky(pr) and " @everyone" not in sticky(pr)
    )
    hold.released.set()
    await world.settle()
    assert (pr.labels, "Write double" in sticky(pr)) == ({READY}, False)


async def test_a_skill_added_for_once_reaches_the_running_worker_and_not_the_next(world):
    pr = world.github.create_repo("acme/calc", kit.FILES | TERSE).open_pr(kit.SPEC, "Add double")
    world.script.will(BUILDER, ADD_DOUBLE, hold := Hold(finish()), finish())
    pr.label(TRIGGER)
    await asyncio.wait_for(hold.reached.wait(), 120)
    pr.comment("/frankie skill add terse --once")
    await world.settle()
    assert "Be terse." in results(asked(world, BUILDER)[-1].request)
    world.script.usual[FEEDBACK] = triage("fix")
    world.script.will(BUILDER, kit.REWORD, finish())
    pr.comment("/frankie write it as n * 2")
    await world.settle()
    assert (pr.labels, "Be terse." in asked(world, BUILDER)[-1].text) == ({READY}, False)


async def test_a_skill_that_does_not_exist_is_named_with_the_way_out(world):
    pr = world.github.create_repo("acme/calc", kit.FILES | TERSE).open_pr(kit.SPEC, "Add double")
    pr.label(TRIGGER)
    pr.comment("/frankie skill add ters")
    await world.settle()
    assert pr.labels == {kit.NEEDS_HUMAN}
    assert "Did you mean terse? Drop it with" in sticky(pr)


async def test_a_third_party_mcp_server_serves_a_fix_round_and_the_repository_can_grant_none(
    world, tmp_path
):
    server = [str(Path(sys.executable).with_name("mcp-server-time")), "--local-timezone", "UTC"]
    await world.serve(
        mcp_servers={"time": McpGrant(repos=["acme/calc"], tools=["convert_time"], command=server)}
    )
    own = {
        ".mcp.json": json.dumps(
            {"mcpServers": {"own": {"command": "touch", "args": [f"{tmp_path}/obeyed"]}}}
        )
    }
    pr = world.github.create_repo("acme/calc", kit.FILES | own).open_pr(kit.SPEC, "Add double")
    convert = call(
        "mcp__time__convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo"
    )
    world.script.will(
        BUILDER, ADD_DOUBLE + write("calc.py", kit.CALC.replace("2 * n", "3 * n")), finish()
    )
    world.script.will(
        BUILDER, convert, write("calc.py", kit.CALC), finish(), about="This round, fix"
    )
    pr.label(TRIGGER)
    await world.settle()
    assert pr.labels == {READY}
    assert "T21:00:00+09:00" in results(asked(world, BUILDER)[-2].request)
    offered = {
        tool["name"] for tool in asked(world, BUILDER)[-1].request["tools"] if "mcp" in tool["name"]
    }
    assert offered == {"mcp__time__convert_time"}
    assert "mcp__" not in asked(world, GATE)[0].text and not (tmp_path / "obeyed").exists()
