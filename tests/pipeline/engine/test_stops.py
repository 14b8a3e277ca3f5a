"""Each way in which a process stops, and what wakes it again."""

import asyncio
import socket
from contextlib import aclosing
from dataclasses import replace

import pytest
from pydantic import SecretStr

from app.claude import Claude
from app.settings import Settings
from evals.replies import run, write
from evals.simulator.model.script import call, opening, say
from evals.simulator.model.server import KEY, Turn
from guardrails.budgets import Limits
from pipeline.engine.journal import Status, Stop
from pipeline.engine.meter import Meter
from pipeline.engine.tools import tool
from pipeline.errors import DailyCapReached, OutOfTime, RunCapReached, Unavailable
from tests.kit import Hold

DONE = call("task_complete", summary="Done.")
LOOK = call("manual_list")


def ending(process):
    return process.stopped.stop, process.status


def after(clock, seconds, turn):
    return lambda request: clock.skip(seconds) or turn


async def test_text_alone_leaves_it_idle_until_there_is_new_input(rig):
    process = await rig.run(say("Which file?"))
    assert (*ending(process), process.stopped.text) == (Stop.NATURAL, Status.IDLE, "Which file?")
    assert ending(await rig.run()) == (Stop.NATURAL, Status.IDLE)
    await rig.run(DONE, inbox={"1": "calc.py"})
    assert [message["role"] for message in rig.requests[-1]["messages"]] == [
        "user",
        "assistant",
        "user",
    ]
    assert rig.told() == "calc.py"


async def test_a_verdict_closes_a_worker_once_its_batch_has_finished(rig):
    process = await rig.run(DONE + write("late.py", "x = 1\n"))
    assert ending(process) == (Stop.TERMINATE, Status.CLOSED)
    assert b"late.py" in process.patch
    assert ending(await rig.run(inbox={"1": "More."})) == (Stop.TERMINATE, Status.CLOSED)


async def test_a_verdict_leaves_a_primary_idle_for_its_next_task(rig):
    assert ending(await rig.run(DONE, parent="")) == (Stop.TERMINATE, Status.IDLE)
    process = await rig.run(say("Sure."), parent="", inbox={"1": "Next."})
    assert (process.stopped.text, process.verdict) == ("Sure.", None)


async def test_a_verdict_with_wrong_arguments_ends_nothing(rig):
    await rig.run(call("task_complete"), DONE)
    assert "summary: Field required" in rig.told()


@pytest.mark.parametrize(("status", "goes_on"), [(Status.SUSPENDED, True), (Status.CLOSED, False)])
async def test_a_pause_or_a_stop_takes_effect_between_turns(rig, status, goes_on):
    process = await rig.run(LOOK, halt=lambda: status if rig.requests else None)
    assert ending(process) == (Stop.INTERRUPT, status)
    assert not process.open_calls
    assert bool((await rig.run(*[DONE] * goes_on)).verdict) is goes_on


async def test_a_message_sent_during_the_last_reply_is_still_heard(rig):
    inbox = {}
    await rig.run(
        lambda request: inbox.update(steer="Use tabs.") or say("Finished."),
        say("Tabs it is."),
        inbox=inbox,
    )
    assert rig.told() == "Use tabs."


async def test_a_cancelled_command_is_reported_as_interrupted_and_its_turn_undone(rig):
    began = asyncio.Event()

    @tool
    async def linger(context) -> str:
        began.set()
        await asyncio.Future()

    lines = (write("kept.py", ""), write("lost.py", "") + call("linger"))
    working = asyncio.create_task(rig.run(*lines, tools=[linger]))
    await began.wait()
    working.cancel()
    await asyncio.gather(working, return_exceptions=True)
    assert ending(await rig.process()) == (Stop.INTERRUPT, Status.SUSPENDED)
    await rig.run(run("ls"), DONE, tools=[linger])
    assert rig.told(-2).count("Interrupted") == 2
    assert rig.told().split() == ["calc.py", "kept.py"]


async def test_a_suspension_does_not_count_towards_the_time_limit(rig):
    def pause_after_one_turn():
        return Status.SUSPENDED if rig.requests else None

    await rig.run(after(rig.clock, 3000, LOOK), halt=pause_after_one_turn)
    rig.clock.skip(700)
    process = await rig.run(after(rig.clock, 100, LOOK), after(rig.clock, 600, LOOK))
    assert len(rig.requests) == 3
    assert ending(process) == (Stop.WALL_CLOCK, Status.BLOCKED)


async def test_outages_do_not_count_towards_the_time_limit(rig):
    for number in range(5):
        with pytest.raises(Unavailable):
            await rig.run(call("manual_list", query=str(number)), replace(DONE, breaks_off=True))
        rig.clock.skip(14 * 60)
    assert (await rig.run(LOOK, DONE)).verdict
    assert (await rig.process()).seconds_worked < 14 * 60


async def test_a_job_stops_at_its_own_cap_on_dollars(rig):
    process = await rig.run(LOOK, max_dollars=0.0001)
    assert ending(process) == (Stop.DOLLARS, Status.BLOCKED)


async def test_a_nudge_does_not_restart_a_workers_clock(rig):
    await rig.run(after(rig.clock, 3500, say("Hm.")))
    process = await rig.run(after(rig.clock, 200, LOOK), inbox={"nudge": "Decide."})
    assert ending(process) == (Stop.WALL_CLOCK, Status.BLOCKED)


async def test_a_persons_message_gives_a_blocked_primary_a_new_task(rig):
    assert ending(await rig.run(*[LOOK] * 5, parent="")) == (Stop.STUCK, Status.BLOCKED)
    rig.clock.skip(7200)
    assert (await rig.run(LOOK, DONE, parent="", inbox={"1": "Try again."})).verdict


async def test_five_identical_batches_are_stuck_and_four_are_not(rig):
    process = await rig.run(*[LOOK] * 4, call("whoami"), *[LOOK] * 5)
    assert ending(process) == (Stop.STUCK, Status.BLOCKED)
    assert "manual_list" in process.stopped.text


async def test_a_short_cycle_is_stuck_only_if_its_results_stay_the_same(rig):
    assert (await rig.run(*[LOOK, run("echo x >> n; cat n")] * 5, DONE)).verdict
    process = await rig.run(*[LOOK, call("find_tools", query="edit")] * 3, LOOK, id="q")
    assert ending(process) == (Stop.STUCK, Status.BLOCKED)


@pytest.mark.parametrize(
    ("turn", "why"),
    [
        (Turn(), "neither text"),
        (say(" \n"), "neither text"),
        (replace(DONE, stop_reason="refusal"), "refused"),
    ],
)
async def test_three_empty_replies_or_a_refusal_block_with_a_message(rig, turn, why):
    process = await rig.run(*[turn] * (1 if why == "refused" else 3))
    assert (*ending(process), process.verdict) == (Stop.COLLAPSE, Status.BLOCKED, None)
    assert why in process.stopped.text


async def test_an_empty_reply_after_a_tool_result_is_asked_to_go_on(rig):
    process = await rig.run(LOOK, Turn(), Turn(), DONE)
    assert process.verdict
    assert rig.told().endswith("Go on.")


@pytest.mark.parametrize("reason", ["max_tokens", "schema_enforcement_failed"])
async def test_the_calls_of_a_spoiled_reply_never_run(rig, reason):
    spoiled = replace(write("half.py", "def f("), stop_reason=reason)
    process = await rig.run(spoiled, DONE)
    assert (process.patch, "output limit" in rig.told()) == (b"", reason == "max_tokens")
    assert reason in (await rig.run(*[spoiled] * 3, id="q")).stopped.text


@pytest.mark.parametrize(
    "malformed",
    [
        write("half.txt", "half an emoji: \ud83d"),
        say("half an emoji: \ud83d"),
        Turn([{"type": "tool_use", "name": "file_list", "input": ["."]}]),
    ],
)
async def test_a_reply_that_cannot_be_parsed_is_an_error_for_the_model(rig, malformed):
    process = await rig.run(malformed, DONE)
    assert "could not be parsed" in rig.told()
    assert process.verdict and process.patch == b""
    assert rig.meter.spent == pytest.approx(process.cost)


async def test_the_operator_can_raise_the_time_limit_and_the_stuck_threshold(rig):
    rig.limits = Limits(worker_minutes=120, stuck_repeats=8)
    slow_look = after(rig.clock, 600, LOOK)
    assert (await rig.run(*[slow_look] * 7, DONE)).verdict
    assert ending(await rig.run(*[LOOK] * 8, id="q")) == (Stop.STUCK, Status.BLOCKED)


async def test_a_paused_turn_is_taken_up_again(rig):
    assert (await rig.run(replace(say("So far"), stop_reason="pause_turn"), DONE)).verdict


@pytest.mark.parametrize("fault", [{"breaks_off": True}, {"error": {"type": "overloaded_error"}}])
async def test_a_failed_stream_runs_nothing_is_paid_for_and_can_be_resumed(rig, fault):
    with pytest.raises(Unavailable):
        await rig.run(replace(write("half.py", ""), **fault))
    assert 0.001 < rig.meter.spent < 0.64, (
        "The prompt was read, but there was no time to write 32,000 tokens."
    )
    assert (await rig.run(DONE)).patch == b""
    assert rig.requests[0] == rig.requests[1]


async def test_a_request_that_is_turned_away_costs_nothing(rig):
    busy = Turn(status=529, error={"type": "overloaded_error"}, headers={"retry-after-ms": "1"})
    with pytest.raises(Unavailable):
        await rig.run(busy, busy, busy)
    assert rig.meter.spent == pytest.approx(0)


async def test_a_reply_that_takes_too_long_is_paid_for(rig):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        settings = Settings.model_construct(
            anthropic_api_key=SecretStr(KEY), anthropic_base_url=url
        )
        async with aclosing(Claude(settings, 0.1)) as impatient:
            rig.meter = Meter(impatient, rig.store, rig.lease, rig.clock, 0)
            working = asyncio.create_task(rig.run())
            while not rig.meter.model and not working.done():
                await asyncio.sleep(0)
            rig.clock.skip(600)
            with pytest.raises(Unavailable, match="took too long"):
                await working
    assert rig.meter.spent > 0.64  # All 32,000 tokens of output could have been written by then.


async def test_a_long_pause_starts_a_fresh_worker_on_the_saved_workspace(rig):
    inbox = {"1": "Fix the typo too."}
    with pytest.raises(Unavailable):
        await rig.run(write("half.py", "x = 1\n"), replace(DONE, breaks_off=True), inbox=inbox)
    rig.clock.skip(2 * 3600)
    process = await rig.run(run("cat half.py"), DONE, inbox=inbox)
    fresh = rig.requests[-2]
    assert len(fresh["messages"]) == 1
    assert all(words in opening(fresh) for words in ("Add double.", "Fix the typo too.", "half.py"))
    assert (rig.told(), ending(process)) == ("x = 1", (Stop.TERMINATE, Status.CLOSED))


async def test_a_step_that_runs_out_of_time_saves_half_a_batch_and_the_next_runs_the_rest(rig):
    batch = run("echo one >> log; git add log", seconds=5) + run("cat log", seconds=600)
    with pytest.raises(OutOfTime):
        await rig.run(after(rig.clock, 300, batch), until=rig.clock.now() + 800)
    await rig.run(DONE)
    assert rig.told() == "(no output)\none"


async def test_a_crash_after_the_last_words_needs_no_further_call(rig):
    await rig.run(say("All done."))
    for index, entry in enumerate((await rig.store.journal(rig.lease.key, "p"))[:-1]):
        await rig.store.append(rig.lease, "crashed", index, entry)
    assert (await rig.run(id="crashed")).stopped.text == "All done."


@pytest.mark.parametrize(
    ("caps", "error"), [((0.5, 99), RunCapReached), ((99, 0.5), DailyCapReached)]
)
async def test_no_call_is_made_whose_worst_case_passes_a_cap(rig, caps, error):
    rig.meter.caps = caps  # 32,000 tokens of output alone would cost $0.64.
    with pytest.raises(error):
        await rig.run()
    assert (rig.requests, rig.meter.spent) == ([], 0)
    rig.meter.caps = (99, 99)
    assert (await rig.run(DONE)).verdict


async def test_the_worst_case_is_held_during_a_call_and_the_real_cost_after_it(rig):
    working = asyncio.create_task(rig.run(LOOK, hold := Hold(DONE)))
    await hold.reached.wait()
    assert await rig.store.charge(rig.lease, "a day", 0) > 0.64  # What the caps count.
    assert rig.meter.spent < 0.1
    hold.released.set()
    process = await working
    used = process.usage
    dollars = (
        4 * used.input + 20 * used.output + 0.2 * used.cache_read + 5 * used.cache_write
    ) / 1e6
    assert (process.cost, rig.meter.spent) == pytest.approx((dollars, dollars))
    assert used.cache_read == rig.model.exchanges[1].usage["cache_read_input_tokens"] > 0
