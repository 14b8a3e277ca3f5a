import pytest

from pipeline.metrics.rates import rate
from pipeline.metrics.scorecard import NO_MODEL, Scorecard, history, scores
from pipeline.ports.store import Address, AuditEntry, Row, RunKey
from pipeline.run import State


def entry(at, event, state=State.BUILDING, detail="", model="", cost=0, round=0):
    return AuditEntry(at, "frankie", event, detail, state, "", "", round, model, cost)


def row(number=1, closed=False, spent=2.0, state=State.READY, updated_at=0):
    return Row(
        Address(RunKey(1, number), 1, "acme/calc"), state, closed, "", "", spent, None, updated_at
    )


ASKED = entry(0, "command")
BUILT = entry(50, "implemented", model="big", cost=2, round=1)
READY = entry(100, "end", State.READY, round=1)


def score_of(*entries, **facts):
    [score] = scores([history(row(**facts), entries)])
    return score


def test_a_ready_run_is_a_success_with_its_cost_and_time():
    score = score_of(ASKED, BUILT, READY)
    assert (score.model, score.success.rate, score.hand_off.rate, score.failure.rate) == (
        "big",
        1,
        0,
        0,
    )
    assert (score.cost_per_ready, score.median_seconds_to_ready, score.median_rounds) == (2, 100, 1)


def test_the_wait_for_a_better_spec_is_not_building_time():
    gated, again = entry(10, "end", State.SPEC_INCOMPLETE), entry(9000, "command")
    score = score_of(ASKED, gated, again, entry(9030, "end", State.READY))
    assert (score.spec_gate.rate, score.success.rate, score.median_seconds_to_ready) == (1, 1, 40)


@pytest.mark.parametrize(
    ("event", "detail", "failed"),
    [
        ("implemented", "failed: the worker's own words", False),
        ("end", "budget: 5 pushes", False),
        ("end", "failed: the worker died", True),
        ("crashed", "KeyError", True),
    ],
)
def test_a_fault_in_frankie_is_told_from_a_hand_off(event, detail, failed):
    later = entry(70, "posted", State.NEEDS_HUMAN)
    score = score_of(ASKED, entry(60, event, State.NEEDS_HUMAN, detail), later)
    assert (score.failure.count, score.hand_off.count, score.model) == (
        failed,
        not failed,
        NO_MODEL,
    )


def test_a_run_with_no_verdict_counts_only_for_cost_and_trips():
    score = score_of(ASKED, BUILT, entry(60, "refused"))
    assert (score.runs, score.success.of, score.cost, score.guard_trips, str(score.success)) == (
        1,
        0,
        2,
        1,
        "n/a",
    )


def test_only_a_merge_with_no_later_commit_counts_as_untouched():
    merged, moved = entry(300, "merged", State.READY), entry(200, "head moved")
    assert score_of(ASKED, moved, BUILT, READY, merged, closed=True).merged_untouched.rate == 1
    assert (
        score_of(ASKED, BUILT, READY, moved, READY, merged, closed=True).merged_untouched.rate == 0
    )
    assert (
        score_of(
            ASKED, BUILT, READY, entry(300, "closed", State.READY), closed=True
        ).merged_untouched.rate
        == 0
    )
    assert score_of(ASKED, BUILT, READY).merged_untouched.of == 0


def test_the_model_that_triages_checks_gets_no_credit():
    assert (
        score_of(ASKED, BUILT, entry(60, "diagnosed", model="fast", cost=9), READY).model == "big"
    )


async def test_a_second_reading_fetches_only_what_changed():
    fetched = []

    class Logs:
        async def audit(self, key):
            fetched.append(key.number)
            return [ASKED, BUILT, READY]

    scorecard = Scorecard(Logs())
    await scorecard.read([row(1), row(2), row(3, state=State.IDLE)])
    [score] = await scorecard.read([row(1), row(2, updated_at=5)])
    assert (fetched, score.runs) == ([1, 2, 2], 2)


def test_intervals_are_wilsons():
    assert rate([True] * 8 + [False] * 2).interval == "49% to 94%"
    assert rate([False] * 20).interval == "0% to 16%"
