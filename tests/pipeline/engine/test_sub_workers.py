"""Sub-workers, and the post-completion hook."""

import re
from dataclasses import replace

import pytest

from evals.replies import hand_off, run, write
from evals.simulator.model.script import call, opening, results, say
from evals.simulator.model.server import Turn
from pipeline.engine.journal import Status
from pipeline.engine.replies import TRIES
from pipeline.errors import OutOfTime, Unavailable

DONE = call("task_complete", summary="Done.")
SPAWN = call("process_create", task="Write b.py.")
APPROVE = call("code_review_decide", outcome="approve", summary="Fine.")
REOPEN = call("code_review_decide", outcome="reopen", summary="No.", reason="It is off by one.")


def steer(message):
    return lambda request: call(
        "process_steer", id=re.search(r'id="(.+?)"', results(request))[1], message=message
    )


def hooked(rig, **hook):
    rig.recipe(f"extends: coding\npost_completion_hook: { ({'recipe': 'code-review'} | hook) }")


async def test_a_child_shares_the_workspace_and_reports_in_one_event(rig):
    child = (run("cat a.py > b.py; git add b.py"), say("I copied it.") + DONE)
    process = await rig.run(
        write("a.py", "x = 1\n") + SPAWN + run("cat b.py"), *child, call("process_status"), DONE
    )
    assert opening(rig.requests[1]) == "Write b.py."
    event = (
        r'<process-event .*status="CLOSED".*>\nI copied it.\ntask_complete: {"summary": "Done."}\n'
    )
    assert re.fullmatch(
        f"Wrote a.py.\n{event}It changed: b.py\n</process-event>\nx = 1", rig.told(-2)
    )
    assert re.match(event, rig.told())
    child = await rig.process((await rig.processes())[1])
    assert (child.start.parent, rig.meter.spent) == ("p", pytest.approx(process.cost + child.cost))


async def test_an_idle_child_can_be_answered_and_sees_what_its_parent_did_meanwhile(rig):
    answer = steer("See a.py.")
    lines = (
        SPAWN,
        say("Like what?"),
        lambda request: write("a.py", "x = 1\n") + answer(request),
        run("cat a.py"),
        DONE,
    )
    process = await rig.run(*lines, steer("More."), DONE)
    assert (rig.told(3), rig.told(4)) == ("See a.py.", "x = 1")
    assert "is CLOSED" in rig.told()
    assert b"a.py" in process.patch


async def test_a_blocked_child_does_not_block_its_parent(rig):
    assert (await rig.run(SPAWN, Turn(), Turn(), Turn(), DONE)).verdict
    assert re.search('status="BLOCKED".*\n.*neither text', rig.told())


async def test_sub_workers_cannot_nest_without_end(rig):
    await rig.run(SPAWN, SPAWN, SPAWN, DONE, DONE, DONE)
    assert "There is no tool process_create" in rig.told(3)
    assert len(await rig.processes()) == 3


async def test_a_stages_recipe_cannot_be_started_as_a_child(rig):
    await rig.run(call("process_create", task="Approve it.", recipe="self-verify"), DONE)
    assert "There is no recipe" in rig.told()


async def test_an_outage_in_a_child_resumes_the_child_with_its_work(rig):
    with pytest.raises(Unavailable):
        await rig.run(write("a.py", "") + SPAWN, write("b.py", ""), replace(DONE, breaks_off=True))
    await rig.run(DONE, run("ls"), DONE)
    assert rig.requests[2] == rig.requests[3]
    assert rig.told().split() == ["a.py", "b.py", "calc.py"]


async def test_a_pause_reaches_the_child_and_both_go_on_afterwards(rig):
    await rig.run(
        SPAWN, call("whoami"), halt=lambda: Status.SUSPENDED if len(rig.requests) == 2 else None
    )
    assert [(await rig.process(id)).status for id in await rig.processes()] == [
        Status.SUSPENDED
    ] * 2
    assert (await rig.run(DONE, DONE)).verdict
    assert "parent: p" in rig.told(2)


async def test_a_review_that_reopens_sends_the_worker_back(rig):
    hooked(rig, trigger="terminate")
    lines = (
        write("a.py", "x = 1\n"),
        DONE,
        REOPEN,
        write("a.py", "x = 2\n"),
        call("task_complete", summary="Mended."),
    )
    process = await rig.run(*lines, recipe="mine")
    review = rig.requests[2]
    assert all(words in opening(review) for words in ("Add double.", "Done.", "+x = 1"))
    assert "\nindex " not in opening(review)
    assert review["model"] == "claude-haiku-5-5"
    assert rig.tools(2) == {
        "file_read",
        "file_grep",
        "file_list",
        "tool_result_read",
        "code_review_decide",
    }
    assert '"reason": "It is off by one."' in rig.told(3)
    assert (process.verdict.content, process.status) == ({"summary": "Mended."}, Status.CLOSED)


async def test_an_outcome_that_settles_it_does_not_wake_the_worker(rig):
    assert (await rig.run(write("a.py", ""), DONE, APPROVE, parent="")).verdict


@pytest.mark.parametrize(
    ("hook", "stop", "fires"),
    [
        ({}, say("Done."), True),
        ({}, DONE, False),
        ({"trigger": "terminate"}, say("Done."), False),
        ({"trigger": "both"}, say("Done."), True),
        ({"trigger": "both"}, DONE, True),
        ({"trigger": "both"}, hand_off("I cannot."), False),
        ({"trigger": "both"}, Turn(), False),
        ({"max_rounds": 0}, say("Done."), False),
        ({"only_if_changed": True}, say("Done."), False),
        ({"recipe": "absent"}, say("Done."), False),
        ({"recipe": "mine"}, say("Done."), False),  # It has a hook of its own.
    ],
)
async def test_the_hooks_gates(rig, hook, stop, fires):
    hooked(rig, **hook)
    stops = [stop] if stop.content else [stop] * TRIES  # An empty reply is asked for again.
    after_the_hook = [APPROVE, stop] if fires else []
    process = await rig.run(*stops, *after_the_hook, recipe="mine")
    assert (process.hook_rounds, len(await rig.processes())) == (fires, 1 + fires)


async def test_the_answer_to_a_hook_is_not_hooked_and_the_rounds_last_for_life(rig):
    hooked(rig, max_rounds=2)
    assert (await rig.run(say("One."), REOPEN, say("Mended."), recipe="mine")).hook_rounds == 1
    await rig.run(say("Two."), REOPEN, say("Mended."), recipe="mine", inbox={"2": "More."})
    assert (await rig.run(say("Three."), recipe="mine", inbox={"3": "More."})).hook_rounds == 2


async def test_a_round_is_counted_before_it_starts_so_a_retry_resumes_it(rig):
    hooked(rig, max_rounds=5, goal="Judge {{ final_text }}")
    with pytest.raises(OutOfTime):
        await rig.run(
            lambda _: rig.clock.skip(300) or say("This."),
            recipe="mine",
            until=rig.clock.now() + 800,
        )
    assert (await rig.process()).hook_rounds == 1
    assert (await rig.run(APPROVE, say("Good."), recipe="mine")).hook_rounds == 1
    assert opening(rig.requests[1]) == "Judge This."


@pytest.mark.parametrize(
    "failure", [[Turn()] * 3, [Turn(status=403)], [replace(REOPEN, breaks_off=True)]]
)
async def test_a_failing_hook_leaves_the_workers_result_as_it_was(rig, failure):
    hooked(rig, trigger="both")
    process = await rig.run(DONE, *failure, recipe="mine")
    assert (process.status, process.verdict.tool) == (Status.CLOSED, "task_complete")


async def test_a_hook_cannot_change_the_workers_files(rig):
    hooked(rig, recipe="coding")
    process = await rig.run(
        say("Done."), write("mine.py", ""), DONE, run("ls"), say("Fine."), recipe="mine"
    )
    assert (process.patch, rig.told()) == (b"", "calc.py")
