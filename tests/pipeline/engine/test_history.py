"""Compaction, skills and nested instructions. The model server refuses a rewritten history."""

from dataclasses import replace

import pytest

from evals.replies import run, write
from evals.simulator.model.script import call, opening, say
from pipeline.engine.instructions import NESTED_BUDGET
from pipeline.engine.journal import Stop
from pipeline.errors import Unavailable

DONE = call("task_complete", summary="Done.")
LARGE = run("seq 6000")
SMALL_WINDOW = "extends: coding\ncompact_at: 5000"


async def test_compaction_in_mid_run_keeps_the_task_the_messages_the_plan_and_the_files(rig):
    rig.recipe(SMALL_WINDOW)
    begin = call("todo_create", items=[{"content": "Write it"}]) + write("a.py", "") + LARGE
    process = await rig.run(
        begin, call("whoami"), say("I learned X."), DONE, recipe="mine", inbox={"1": "Use tabs."}
    )
    assert len(rig.requests[-1]["messages"]) == 1
    kept = ("Add double.", "Use tabs.", "I learned X.", "(id=1) Write it", "in: a.py")
    assert all(opening(rig.requests[-1]).count(words) == 1 for words in kept)
    assert rig.model.exchanges[2].usage["cache_read_input_tokens"] > 5000
    assert process.cost == pytest.approx(rig.meter.spent)


async def test_a_compaction_that_is_cut_off_is_done_again(rig):
    rig.recipe(SMALL_WINDOW)
    with pytest.raises(Unavailable):
        await rig.run(LARGE, call("whoami"), replace(say("I lea"), breaks_off=True), recipe="mine")
    await rig.run(say("I learned X."), DONE, recipe="mine")
    assert "I learned X." in opening(rig.requests[-1])


async def test_compaction_does_not_restart_the_safety_nets(rig):
    rig.recipe(SMALL_WINDOW)
    process = await rig.run(
        LARGE, LARGE, say("So."), LARGE, LARGE, say("So."), LARGE, recipe="mine"
    )
    assert process.stopped.stop is Stop.STUCK


async def test_a_large_task_is_not_compacted_over_and_over(rig):
    rig.recipe(SMALL_WINDOW)
    await rig.run(call("whoami"), call("current_time"), DONE, recipe="mine", task="Long. " * 6000)
    assert len(rig.requests[-1]["messages"]) == 5


async def test_a_history_past_the_window_goes_on_without_a_summary(rig):
    rig.model.window = 8000
    assert (await rig.run(write("a.py", "") + LARGE, DONE)).verdict
    assert "seq 6000" in opening(rig.requests[-1])


async def test_a_task_past_the_window_is_blocked(rig):
    rig.model.window = 100
    assert "task alone" in (await rig.run()).stopped.text


async def test_the_prompt_is_built_in_order(rig):
    rig.recipe(
        "prompt: Recipe {{ mode }}.\nskills: [tabs]\n"
        "profiles: {worker: {prompt: Profile.}, primary: {prompt: No.}}"
    )
    rig.files |= {
        ".frankie/skills/tabs/SKILL.md": "Skill.",
        ".frankie/skills/idle/SKILL.md": "No.",
        "AGENTS.md": "\ufeffRoot.\r\n",
        "CLAUDE.md": "\ufeffRoot.\r\n",
        "web/AGENTS.md": "Nested.",
        "web/node_modules/x/AGENTS.md": "No.",
    }
    await rig.run(say("Hi."), recipe="mine")
    parts = [
        "You are Frankie",
        "Recipe worker.",
        "Profile.",
        "Skill.",
        "\nRoot.\n",
        'under="web/">\nNested.',
    ]
    assert sorted(parts, key=rig.system().index) == parts
    assert (rig.system().count("Root."), rig.system().count("No.")) == (1, 0)


async def test_nested_instructions_that_do_not_fit_come_once_when_their_folder_is_touched(rig):
    rig.files |= {
        "a/AGENTS.md": "x" * NESTED_BUDGET,
        "web/AGENTS.md": "Use pnpm.",
        "webby/AGENTS.md": "Use yarn.",
    }
    await rig.run(call("whoami"), write("./web/ui/a.js", ""), write("web/b.js", ""), DONE)
    assert ["Use pnpm." in rig.told(number) for number in range(4)] == [False, False, True, False]
    assert "Use yarn." not in str(rig.requests)


async def test_a_skill_added_in_mid_run_is_appended_and_one_taken_away_is_called_off(rig):
    rig.files[".claude/skills/tabs/SKILL.md"] = "---\nname: tabs\nargument-hint: x\n---\nUse tabs."
    skills = []
    await rig.run(
        lambda _: skills.append("tabs") or call("whoami"),
        lambda _: skills.clear() or call("whoami"),
        DONE,
        skills=skills,
    )
    assert "Use tabs." in rig.told(1) and "Use tabs." not in rig.system()
    assert "tabs no longer applies" in rig.told(2)


async def test_a_skills_tools_come_with_a_fresh_history_and_leave_with_the_skill(rig):
    rig.files[".frankie/skills/look/SKILL.md"] = "---\ntools: [file_list]\n---\nLook around."
    await rig.run(say("I cannot see."), recipe="frankie")
    lines = (say("Summary."), call("file_list"), say("One file."))
    await rig.run(*lines, recipe="frankie", skills=["look"], inbox={"1": "Now?"})
    assert (rig.told(), "Look around." in rig.system()) == ("calc.py", True)
    await rig.run(call("file_list"), say("Gone."), recipe="frankie", inbox={"2": "And now?"})
    assert "There is no tool file_list" in rig.told()


async def test_an_operators_skill_brings_its_script_into_the_sandbox(rig):
    (scripts := rig.folder / "library/skills/count/scripts").mkdir(parents=True)
    (scripts.parent / "SKILL.md").write_text("Count with scripts/count.")
    (scripts / "count").write_text('#!/bin/sh\nwc -l < "$1"\n')
    counting = call("skill_run", skill="count", command="$SKILL_DIR/scripts/count calc.py")
    process = await rig.run(counting, DONE, skills=["count"])
    assert (rig.told(), process.patch) == ("2", b"")
