"""Batches, stored results, the plan and discovery."""

import asyncio
import json
import re

import pytest

from evals.replies import run, write
from evals.simulator.model.script import call, results
from pipeline.engine.job import Watcher
from pipeline.engine.todo_list import TodoList
from pipeline.engine.tools import reads

DONE = call("task_complete", summary="Done.")
THREE = TodoList().add([("Read", "Reading"), ("Write", ""), ("Test", "")])


async def test_reads_in_one_batch_run_together_and_a_write_keeps_its_place(rig):
    both = asyncio.Barrier(2)

    @reads
    async def meet(context, name: str) -> str:
        await asyncio.wait_for(both.wait(), 60)
        return name

    read = call("file_read", path="calc.py")
    await rig.run(
        call("meet", name="a") + call("meet", name="b") + read + write("calc.py", "new") + read,
        DONE,
        tools=[meet],
    )
    assert re.fullmatch(r"(?s)a\nb\n1\tdef add.*Wrote calc.py.\n1\tnew", rig.told())


async def test_a_tool_that_the_recipe_removes_cannot_be_called(rig):
    rig.recipe("extends: coding\ntools_remove: [exec_run, plan]")
    await rig.run(run("true") + call("todo_remove", ids=[]), DONE, recipe="mine")
    assert rig.told().count("There is no tool") == 2
    assert not rig.tools() & {"exec_run", "todo_remove"}


@pytest.mark.parametrize(
    "command", ["seq 20000; echo needle; seq 20000", "printf %50000s%s%50000s '' needle ."]
)
async def test_a_large_result_is_stored_and_its_middle_can_be_found(rig, command):
    def search(request):
        assert len(results(request)) < 9000 and "needle" not in results(request)
        return call(
            "tool_result_read", id=re.search(r"id (\w+)", results(request))[1], pattern="NEEDLE"
        )

    await rig.run(run(command), search, DONE)
    assert "needle" in rig.told()


async def test_a_secret_in_a_result_never_reaches_the_model(rig):
    await rig.run(run("printf 'ghp_%036d' 1"), DONE)
    assert rig.told() == "[redacted]"


async def test_the_coding_recipes_prompt_and_tools_stay_under_12_kb(rig):
    await rig.run(DONE, parent="")
    assert len(json.dumps([rig.system(), rig.requests[0]["tools"]])) < 12_000


@pytest.mark.parametrize(
    ("turn", "answer"),
    [
        (call("find_tools", query="search with a regular expression"), "^file_grep: "),
        (call("describe_tool", name="file_edit"), '"required": ."path", "old", "new"'),
        (call("describe_tool", name="file_edt"), "Did you mean file_edit"),
        (
            call("how_do_i", question="How do I go about planning?"),
            "(?s)^manual frankie-plan.*3 to 8 steps",
        ),
        (call("how_do_i", question="debugging a flaky test"), "^manual coding-bug-fix"),
        (call("manual_list", query="delegating"), "^frankie-spawn[^\n]*$"),
        (call("manual_read", name="frankie-loop"), "^- `task_complete` ends"),
        (call("manual_read", name="../recipes/coding"), "There is no manual"),
        (call("recipe_describe"), "^code-review: .*\ncoding: .*\nfrankie: .*$"),
        (call("recipe_describe", name="code-review"), '"model":"fast"'),
        (call("recipe_describe", name="codng"), "Did you mean coding"),
        (call("whoami"), "recipe: coding\nmodel: claude-opus-5-6\nparent: stage"),
        (call("current_time"), r"20\d\d-\d\d-\d\d .* UTC"),
        (call("tool_result_read", id="nothing"), "No result is stored"),
    ],
)
async def test_finding_out(rig, turn, answer):
    await rig.run(turn, DONE)
    assert re.search(answer, rig.told())


async def test_the_plan_is_saved_shown_and_given_back_when_it_changes(rig):
    shown = []

    class Shower(Watcher):
        notice = shown.append

        async def planned(self, process):
            shown.append(process.plan.for_people())

    await rig.run(
        call(
            "todo_create",
            items=[{"content": "Read"}, {}, {"content": "Write", "active_form": "Writing"}],
        ),
        call(
            "todo_update",
            items=[{"id": "1", "status": "completed"}, {"id": 2, "status": "in_progress"}],
        ),
        call("todo_create", items=[{"id": 7, "content": "Mine"}])
        + call("notify", message="Nearly."),
        DONE,
        watcher=Shower(),
    )
    assert shown == [(), ("○ Read", "○ Write"), ("✓ Read", "▶ Writing"), "Nearly."]
    assert rig.told(2) == (await rig.process()).plan.for_model() == "Plan:\n[~] (id=2) Writing"
    assert "items.0.id: Extra inputs" in rig.told()


def test_an_id_is_never_used_again():
    assert [item.id for item in THREE.remove([3]).add([("More", "")]).items] == [1, 2, 4]
    assert [item.id for item in THREE.remove([1, 2, 3]).add([("More", "")]).items] == [4]


def test_an_update_changes_only_what_it_names():
    [first, *rest] = THREE.update({1: {"content": "Skim"}}).items
    assert (first.content, first.active_form, first.status, *rest) == (
        "Skim",
        "Reading",
        "pending",
        *THREE.items[1:],
    )


def test_unknown_ids_are_passed_over():
    assert THREE.update({9: {"status": "completed"}}).remove([8]) == THREE


def test_the_plan_clears_when_nothing_is_left_to_do():
    nearly = THREE.update({id: {"status": "completed"} for id in (1, 2)})
    assert nearly.for_model() == "Plan:\n[ ] (id=3) Test"
    assert nearly.update({3: {"status": "completed"}}).items == nearly.remove([3]).items == ()
    assert nearly.remove([3]).for_model().startswith("No step")
