"""Each row of the label table: what the label means, and each way of leaving it."""

import pytest

from evals.replies import (
    BUILDER,
    CHECKS,
    FEEDBACK,
    GATE,
    accept,
    blame,
    finish,
    hand_off,
    question,
    run,
    triage,
)
from evals.world import until
from pipeline.run import LABELS, TRIGGER
from tests.kit import (
    ADD_DOUBLE,
    BUILDING,
    CALC,
    CANCELLED,
    CRITERION,
    HOUR,
    NEEDS_HUMAN,
    READY,
    REWORD,
    SPEC_INCOMPLETE,
    Hold,
    asked,
    build,
    labels_worn,
    notices,
    sticky,
)


async def test_a_labelled_spec_becomes_a_ready_pull_request(world, pr):
    pr.label("bug")
    await build(world, pr)

    assert labels_worn(pr) == ["bug", TRIGGER, BUILDING, READY]
    assert pr.labels == {"bug", READY}
    assert pr.read("calc.py") == CALC
    assert pr.bot_commits == [pr.head]
    assert f"Receipt for {pr.head}" in sticky(pr)
    assert "`tests.test_double.DoubleTest::test_double` passes now." in sticky(pr)
    assert notices(pr) == [
        f"@maintainer {pr.head} is ready for its first human review. The receipt is above."
    ]


async def test_the_audit_log_tells_who_asked_what_was_pushed_and_what_it_cost(world, ready_pr):
    log = await world.audit_of(ready_pr)

    assert (log[0].actor, log[0].event, log[0].detail) == ("maintainer", "command", "start")
    [push] = [entry for entry in log if entry.event == "pushed"]
    assert (push.before, push.after) == (
        ready_pr.repo.bare.git("rev-parse", f"{ready_pr.head}^"),
        ready_pr.head,
    )
    assert {entry.model for entry in log if entry.cost} == {"claude-opus-5-6"}
    [row] = await world.server.services.store.rows()
    assert sum(entry.cost for entry in log) == pytest.approx(row.spent)


async def test_frankie_creates_its_labels(world, repo):
    await world.pass_time(600)

    assert repo.labels == set(LABELS)


async def test_while_building_waits_for_ci_nothing_runs(world, repo):
    repo.ci.automatic = False
    pr = repo.open_pr("Add double.")
    await build(world, pr)
    calls = len(world.model.exchanges)
    await world.pass_time(HOUR)

    assert pr.labels == {BUILDING}
    assert "**Waiting for** CI to start" in sticky(pr)
    assert len(world.model.exchanges) == calls

    repo.ci.report(pr.head, "test", "success")
    await world.settle()
    assert pr.labels == {READY}


@pytest.fixture
async def vague_pr(world, pr):
    world.script.will(GATE, question("Twice what?"))
    pr.label(TRIGGER)
    await world.settle()
    return pr


async def test_an_incomplete_spec_gets_questions_and_nothing_is_installed_or_pushed(
    world, vague_pr
):
    vague_pr.comment("It doubles a number.")
    vague_pr.push({"notes.txt": "later"})
    await world.settle()

    assert vague_pr.labels == {SPEC_INCOMPLETE}
    assert "1. Twice what?" in sticky(vague_pr)
    [notice] = notices(vague_pr)
    assert notice.startswith("@maintainer") and "Twice what?" in notice
    assert vague_pr.bot_commits == list((world.home / "environments").iterdir()) == []


@pytest.mark.parametrize("again", [lambda pr: pr.label(TRIGGER), lambda pr: pr.comment("/frankie")])
async def test_an_incomplete_spec_is_reviewed_again_with_its_answers(world, vague_pr, again):
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    vague_pr.comment("It doubles a number.")
    again(vague_pr)
    await world.settle()

    assert vague_pr.labels == {READY}
    assert "maintainer: It doubles a number." in asked(world, GATE)[-1].text


async def test_force_builds_an_incomplete_spec_and_lists_the_assumptions(world, vague_pr):
    world.script.will(
        GATE,
        question("Still: twice what?"),
        accept(CRITERION, assumptions=["It takes an integer."]),
    )
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    command = vague_pr.comment("/frankie --force")
    await world.settle()

    assert vague_pr.labels == {READY}
    assert "**Assumed**\n\n- It takes an integer." in sticky(vague_pr)
    assert command.reactions == {"eyes"}


async def test_ready_is_left_for_feedback_which_gets_a_fix_and_a_reply_in_its_thread(
    world, ready_pr
):
    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, REWORD, finish("Reword", reply="Swapped them."))
    thread = ready_pr.comment_on("calc.py", 6, "Put the number first.")
    await world.settle()

    assert labels_worn(ready_pr)[-2:] == [BUILDING, READY]
    assert "n * 2" in ready_pr.read("calc.py")
    [_, reply] = thread.comments
    assert reply.body.endswith(f"Fixed in {ready_pr.head}.\n\nSwapped them.")


async def test_ready_is_left_for_a_new_commit_and_earned_again(world, ready_pr):
    theirs = ready_pr.push({"calc.py": CALC + "# A note.\n"})
    await world.settle(skipping=0)
    assert ready_pr.labels == {BUILDING}
    assert "Receipt" not in sticky(ready_pr)

    await world.settle()
    assert ready_pr.labels == {READY}
    assert f"Receipt for {theirs}" in sticky(ready_pr)


async def test_ready_is_left_for_a_red_check(world, ready_pr):
    world.script.will(CHECKS, blame("person", "It needs a licence key."))
    ready_pr.repo.ci.report(ready_pr.head, "scan", "failure", "error: no licence key")
    await world.settle()

    assert ready_pr.labels == {NEEDS_HUMAN}
    assert "`scan` needs a person. It needs a licence key." in sticky(ready_pr)


async def test_ready_is_left_for_a_conflict_which_is_merged_not_forced(world, ready_pr):
    ours, merged = ready_pr.head, "# Sums.\n" + CALC.replace("a + b", "b + a")
    world.script.will(BUILDER, run(f"cat > calc.py <<'END'\n{merged}END"), finish())
    theirs = ready_pr.repo.push("main", {"calc.py": "# Sums.\ndef add(a, b):\n    return b + a\n"})
    await world.pass_time(600)
    await world.settle()

    assert labels_worn(ready_pr)[-2:] == [BUILDING, READY]
    assert ready_pr.repo.bare.git("show", "-s", "--format=%P", ready_pr.head).split() == [
        ours,
        theirs,
    ]
    assert ready_pr.read("calc.py") == merged


@pytest.fixture
async def blocked_pr(world, pr):
    world.script.will(BUILDER, hand_off("I need to know about negative numbers."))
    pr.label(TRIGGER)
    await world.settle()
    return pr


async def test_needs_human_says_why_and_what_to_do(blocked_pr):
    assert blocked_pr.labels == {NEEDS_HUMAN}
    assert (
        "I need to know about negative numbers.\n\n**What to do:** Answer in a comment"
        in sticky(blocked_pr)
    )
    [notice] = notices(blocked_pr)
    assert notice.startswith("@maintainer I need a person.")


@pytest.mark.parametrize(
    "act",
    [
        lambda pr: pr.comment("/frankie"),
        lambda pr: pr.comment("Please double negative numbers too."),
        lambda pr: pr.push({"NOTES": "Negative numbers too."}),
    ],
    ids=["command", "request", "push"],
)
async def test_needs_human_is_left_when_a_writer_acts(world, blocked_pr, act):
    world.script.usual[FEEDBACK] = triage("fix")
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    act(blocked_pr)
    await world.settle()

    assert blocked_pr.labels == {READY}


async def test_needs_human_is_left_when_ci_turns_green(world, ready_pr):
    world.script.will(CHECKS, blame("person"))
    ready_pr.repo.ci.report(ready_pr.head, "scan", "failure", "error: no licence key")
    await world.settle()
    await world.pass_time(20 * HOUR)
    ready_pr.repo.ci.report(ready_pr.head, "scan", "success")
    await world.settle()

    assert labels_worn(ready_pr)[-3:] == [NEEDS_HUMAN, BUILDING, READY]


@pytest.mark.parametrize(
    "cancel",
    [
        lambda pr: pr.comment("/frankie_cancel"),
        lambda pr: pr.comment("Frankie_Cancel"),
        lambda pr: pr.unlabel(BUILDING),
    ],
    ids=["command", "bare", "label"],
)
async def test_cancelling_stops_the_worker_and_nothing_is_pushed(world, pr, cancel):
    world.script.will(BUILDER, ADD_DOUBLE, busy := Hold(finish()))
    pr.label(TRIGGER)
    await busy.reached.wait()
    cancel(pr)
    await until(lambda: pr.labels == {CANCELLED})
    busy.released.set()
    await world.settle()

    assert pr.labels == {CANCELLED}
    assert pr.bot_commits == []
    [row] = await world.server.services.store.rows()
    assert row.spent < 0.64, "The call that was cut off had no time to write its 32,000 tokens."


async def test_cancelling_kills_a_running_command(world, pr):
    world.script.will(BUILDER, run("touch started; sleep 500", seconds=500))
    pr.label(TRIGGER)
    await until(lambda: list(world.home.glob("scratch/*/*/work/started")))
    pr.comment("/frankie cancel")
    await world.settle(seconds=30)

    assert pr.labels == {CANCELLED}
    assert list(world.home.glob("scratch/*/*/work")) == []


@pytest.mark.parametrize("again", [lambda pr: pr.label(TRIGGER), lambda pr: pr.comment("/frankie")])
async def test_cancelled_is_left_by_a_new_trigger_and_nothing_else(world, ready_pr, again):
    ready_pr.comment("/frankie_cancel")
    await world.settle()
    calls = len(world.model.exchanges)
    ready_pr.push({"NOTES": "more"})
    ready_pr.comment("/frankie resume")
    ready_pr.comment("/frankie budget 50")
    await world.pass_time(HOUR)
    assert ready_pr.labels == {CANCELLED}
    assert len(world.model.exchanges) == calls

    again(ready_pr)
    await world.settle()
    assert ready_pr.labels == {READY}


async def test_a_locked_conversation_does_not_hold_the_run_up(world, ready_pr):
    ready_pr.locked = True
    ready_pr.comment("/frankie status")
    ready_pr.push({"calc.py": CALC + "# More.\n"})
    await world.settle()

    assert f"Receipt for {ready_pr.head}" in sticky(ready_pr)
