"""Reviews."""

import asyncio

import pytest
from aiohttp import web

from evals.replies import (
    BUILDER,
    CHECKS,
    FEEDBACK,
    REVIEWER,
    blame,
    edit,
    feedback_ids,
    finish,
    hand_off,
    triage,
)
from evals.simulator.model.script import call
from pipeline.run import TRIGGER
from tests.kit import (
    ADD_DOUBLE,
    BUILDING,
    CALC,
    CANCELLED,
    NEEDS_HUMAN,
    READY,
    REWORD,
    Hold,
    answers,
    asked,
    build,
    labels_worn,
    notices,
    sticky,
    with_settings,
)

DOCUMENT = edit("calc.py", "def double(n):\n", 'def double(n):\n    """Twice n."""\n')


def decide(*decisions):
    """One `(action, reply)` for each item, in order."""

    def reader(request):
        pairs = zip(feedback_ids(request), decisions, strict=True)
        return call(
            FEEDBACK,
            items=[{"id": id, "action": action, "reply": reply} for id, (action, reply) in pairs],
        )

    return reader


async def test_r1_a_comment_survives_a_dead_worker_and_one_that_comes_mid_round_joins_it(
    world, ready_pr
):
    world.script.usual[FEEDBACK] = reading = Hold(triage("fix"))
    world.script.will(BUILDER, REWORD, busy := Hold(finish()))
    world.script.will(BUILDER, DOCUMENT, finish())
    first = ready_pr.comment_on("calc.py", 6, "Put the number first.")
    world.clock.skip(60)
    await reading.reached.wait()
    await world.serve()
    reading.released.set()
    await busy.reached.wait()
    second = ready_pr.comment_on("calc.py", 5, "Say what it does.")
    await asyncio.gather(*world.github.tasks)
    busy.released.set()
    await world.settle()

    assert "n * 2" in ready_pr.read("calc.py") and "Twice n." in ready_pr.read("calc.py")
    assert answers(first) == answers(second) == [f"Fixed in {ready_pr.head}.\n\nDone."]
    assert labels_worn(ready_pr).count(READY) == len(ready_pr.bot_commits) == 2
    ready_again = [event for event in ready_pr.labellings if event.added][-1]
    assert ready_again.label == READY and ready_again.id > second.comments[-1].id


async def test_r2_the_model_gets_the_whole_thread_with_its_path_and_hunk(world, ready_pr):
    world.script.will(FEEDBACK, triage("ignore"))
    thread = ready_pr.comment_on("calc.py", 6, "Elsewhere we put the variable first.")
    await world.settle()
    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, REWORD, finish())
    ready_pr.reply(thread, "Please do that.", by="maintainer")
    await world.settle()

    for told in (asked(world, FEEDBACK)[-1].text, asked(world, BUILDER)[-1].text):
        assert "Review thread in calc.py, line 6" in told and "+    return 2 * n" in told
        assert (
            "reviewer: Elsewhere we put the variable first.\n\nmaintainer: Please do that." in told
        )


async def test_r3_a_dispute_gets_no_push_thanks_get_silence_and_a_question_gets_an_answer(
    world, ready_pr
):
    head = ready_pr.head
    world.script.will(
        FEEDBACK,
        decide(("ignore", ""), ("answer", "Yes, floats too."), ("escalate", "Which order?")),
    )
    dispute = ready_pr.comment_on("calc.py", 6, "Put the variable first.")
    ready_pr.reply(dispute, "No, I like it as it is.", by="maintainer")
    ready_pr.comment("Thanks!")
    ready_pr.comment("Does it take floats?", by="reviewer")
    await world.settle()

    assert ready_pr.head == head
    assert answers(dispute) == ["This needs a person.\n\nWhich order?"]
    _, answer, hand_over = notices(ready_pr)
    assert answer == "@reviewer\n\nYes, floats too."
    assert "needs a decision: Which order?" in hand_over
    assert ready_pr.labels == {NEEDS_HUMAN}


async def test_r4_changes_requested_in_a_reviews_body_are_made(world, ready_pr):
    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, REWORD, finish())
    ready_pr.review("The variable should come first.", "CHANGES_REQUESTED")
    await world.settle()

    assert "n * 2" in ready_pr.read("calc.py")
    assert f"@reviewer Fixed in {ready_pr.head}.\n\nDone." in notices(ready_pr)
    assert ready_pr.labels == {READY}


async def test_r5_copilot_is_heard_only_once_it_is_listed(world, repo, ready_pr):
    ready_pr.review("The variable should come first.", by="Copilot")
    await world.settle()
    assert asked(world, FEEDBACK) == []

    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, REWORD, finish())
    with_settings(repo, "bots: [copilot-pull-request-reviewer]")
    ready_pr.review("It really should.", by="Copilot")
    await world.settle()

    assert "n * 2" in ready_pr.read("calc.py")
    assert ready_pr.labels == {READY}
    assert "copilot-pull-request-reviewer submitted no review of this commit" in sticky(ready_pr)


async def test_r6_the_reply_follows_the_push_and_names_the_real_commit(world, ready_pr):
    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, REWORD, finish(reply="Swapped them in commit 1a2b3c4d."))
    thread = ready_pr.comment_on("calc.py", 6, "Put the variable first.")
    await world.settle()

    [answer] = answers(thread)
    assert answer.startswith(f"Fixed in {ready_pr.head}.")
    assert "1a2b3c4d" not in answer
    actions = [
        delivery.payload.get("action")
        for delivery in world.github.deliveries
        if "pull" in delivery.event
    ]
    assert actions[::-1].index("created") < actions[::-1].index("synchronize")


async def test_r7_a_suggestion_is_applied_exactly_an_outdated_thread_judged_and_a_resolved_one_left(
    world, ready_pr
):
    better = 'def double(n):\n    """Twice `n`."""  \n    return n + n\n'
    world.script.will(FEEDBACK, decide(("apply", ""), ("decline", "It is gone already.")))
    suggestion = ready_pr.comment_on(
        "calc.py", 6, f"Simpler:\r\n```suggestion\n{better}```", start_line=5
    )
    outdated = ready_pr.comment_on("calc.py", 2, "Drop the print.")
    outdated.outdated = True
    ready_pr.resolve(resolved := ready_pr.comment_on("calc.py", 1, "Rename it."))
    rounds = len(asked(world, BUILDER))
    await world.settle()

    assert ready_pr.read("calc.py") == CALC.partition("def double")[0] + better
    assert len(asked(world, BUILDER)) == rounds
    assert answers(suggestion) == [
        f"Fixed in {ready_pr.head}.\n\nI applied the suggestion as it stands."
    ]
    [told] = [exchange.text for exchange in asked(world, FEEDBACK)]
    assert "on code that has changed since" in told and "Rename it." not in told
    assert (answers(outdated), answers(resolved)) == (["Not changed.\n\nIt is gone already."], [])
    assert ready_pr.labels == {READY}


async def test_r8_a_request_amends_the_criterion_and_stage_7_judges_the_new_one(world, ready_pr):
    amendment = {"number": 1, "text": "`calc.double(4)` is 8.0."}
    world.script.will(FEEDBACK, triage("fix", amendments=[amendment]))
    world.script.will(BUILDER, edit("calc.py", "2 * n", "2.0 * n"), finish())
    ready_pr.comment("Return a float, whatever the spec says.", by="reviewer")
    await world.settle()

    assert "1. `calc.double(4)` is 8.0. [asked for later]" in asked(world, REVIEWER)[-1].text
    assert "1. `calc.double(4)` is 8.0. *(from reviewer)*" in sticky(ready_pr)
    assert "2.0 * n" in ready_pr.read("calc.py")
    assert ready_pr.labels == {READY}


@pytest.mark.parametrize(("verdict", "label"), [("ignore", READY), ("fix", NEEDS_HUMAN)])
async def test_r9_an_approval_with_a_nit_gets_no_push_whatever_the_model_thinks(
    world, ready_pr, verdict, label
):
    head = ready_pr.head
    world.script.will(FEEDBACK, triage(verdict))
    ready_pr.review("Fine. Optional: the variable could come first.", "APPROVED")
    await world.settle()

    assert "reviewer approved the pull request" in asked(world, FEEDBACK)[-1].text
    assert (ready_pr.head, ready_pr.labels) == (head, {label})


async def test_r9_someone_who_takes_over_from_needs_human_is_left_to_it(world, pr):
    world.script.will(BUILDER, ADD_DOUBLE, hand_off("Negative numbers too?"))
    pr.label(TRIGGER)
    await world.settle()
    world.script.will(FEEDBACK, triage("ignore"))
    pr.comment("I'll take it from here.")
    await world.settle()

    assert "<stopped>\nNegative numbers too?" in asked(world, FEEDBACK)[-1].text
    assert (pr.bot_commits, pr.labels, len(notices(pr))) == ([], {NEEDS_HUMAN}, 1)


async def test_r10_a_bots_fixed_thread_is_resolved_and_a_persons_is_left_for_them(world, repo, pr):
    with_settings(repo, "bots: ['linter[bot]']")
    await build(world, pr)
    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, REWORD + DOCUMENT, finish())
    bots = pr.comment_on("calc.py", 5, "Missing docstring.", by="linter[bot]")
    persons = pr.comment_on("calc.py", 6, "Put the variable first.")
    await world.settle()

    assert len(answers(bots)) == len(answers(persons)) == 1
    assert (bots.resolved, persons.resolved) == (True, False)


async def test_a_suggestion_a_request_and_a_red_check_share_one_push(world, repo, ready_pr):
    world.script.will(FEEDBACK, decide(("apply", ""), ("fix", "")))
    world.script.will(CHECKS, blame("ours"))
    world.script.will(BUILDER, DOCUMENT, finish())
    ready_pr.comment_on("calc.py", 6, "```suggestion\n    return n + n\n```")
    ready_pr.comment_on("calc.py", 5, "Say what it does.")
    repo.ci.report(ready_pr.head, "docs", "failure", "error: double has no docstring")
    await world.settle()

    assert ready_pr.read("calc.py").endswith('"""Twice n."""\n    return n + n\n')
    assert "double has no docstring" in asked(world, BUILDER)[-1].text
    assert len(ready_pr.bot_commits) == 2


async def test_a_reply_that_its_thread_will_not_take_goes_to_the_conversation(world, ready_pr):
    async def refuse_replies(request, handler):
        refusal = web.json_response({"message": "Validation Failed"}, status=422)
        return refusal if request.path.endswith("/replies") else await handler(request)

    world.github.intercept = refuse_replies
    world.script.will(FEEDBACK, triage("answer", "Yes."))
    ready_pr.comment_on("calc.py", 6, "Floats too?")
    await world.settle()

    assert (notices(ready_pr)[-1], ready_pr.labels) == ("Yes.", {READY})


async def test_a_bots_placeholder_is_no_review_and_is_read_again_when_it_is_filled_in(
    world, repo, pr
):
    with_settings(repo, "bots: ['linter[bot]']")
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    pr.label(TRIGGER)
    await world.settle(skipping=0)
    world.script.will(FEEDBACK, triage("placeholder"))
    begun = pr.comment("Review in progress.", by="linter[bot]")
    pr.review("I could not review this, as the quota is used up.", by="linter[bot]")
    await world.pass_time(300)
    assert "**Waiting for** the reviewer bots" in sticky(pr)

    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, REWORD, finish())
    pr.edit(begun, "The variable should come first.", by="linter[bot]")
    await world.pass_time(200)
    assert ("n * 2" in pr.read("calc.py"), pr.labels) == (True, {BUILDING})

    world.script.will(FEEDBACK, triage("ignore"))
    pr.review("I found nothing.", by="linter[bot]")
    await world.pass_time(100)
    assert pr.labels == {READY} and "no review" not in sticky(pr)


async def test_what_was_drafted_early_counts_from_when_it_is_submitted(world, ready_pr):
    world.script.will(FEEDBACK, triage("ignore"))
    world.script.will(FEEDBACK, triage("answer", "Yes."))
    thread = ready_pr.comment_on("calc.py", 6, "Neat.")
    question, cancel = (
        ready_pr.draft_reply(thread, text, "maintainer") for text in ("Floats?", "/frankie_cancel")
    )
    world.clock.skip(60)
    ready_pr.reply(thread, "Very neat.")
    ready_pr.comment("/frankie resume")
    await world.settle()

    ready_pr.submit(question)
    await world.settle()
    assert answers(thread) == ["Yes."]
    assert "reviewer: Very neat.\n\nmaintainer: Floats?" in asked(world, FEEDBACK)[-1].text

    ready_pr.submit(cancel)
    await world.settle()
    assert ready_pr.labels == {CANCELLED}


async def test_a_queued_pull_request_gets_a_push_only_on_a_new_command(world, ready_pr):
    head, ready_pr.queued_at = ready_pr.head, world.clock.now()
    world.script.will(FEEDBACK, triage("fix"))
    ready_pr.comment("Put the variable first.", by="reviewer")
    await world.settle()
    assert (ready_pr.head, ready_pr.labels) == (head, {NEEDS_HUMAN})

    world.script.will(BUILDER, REWORD, finish())
    ready_pr.comment("/frankie")
    await world.settle()
    assert ("n * 2" in ready_pr.read("calc.py"), ready_pr.labels) == (True, {READY})
