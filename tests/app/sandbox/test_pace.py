"""When a suite is given up, under a limit of 600 s."""

import pytest

from app.sandbox.executor.pace import Pace


def given_up_at(durations, first_look=0):
    pace = Pace(600, began=0)
    ends = [sum(durations[: count + 1]) for count in range(len(durations))]
    for now in range(first_look, min(600, int(ends[-1])), 12):
        ended = [end for end in ends if end <= now]
        if pace.is_too_slow(now, len(ended), len(ends), now - max(ended, default=0)):
            return now
    return None


@pytest.mark.parametrize(
    ("durations", "second"),
    [
        pytest.param([4] * 1000, 60, id="over an hour"),
        pytest.param([2] * 900, 156, id="half an hour"),
        pytest.param([1] * 1000, 456, id="a quarter of an hour"),
        pytest.param([50] * 100, 300, id="long tests"),
    ],
)
def test_the_longer_a_suite_is_the_sooner_it_is_given_up(durations, second):
    assert given_up_at(durations) == second


@pytest.mark.parametrize(
    "durations",
    [
        pytest.param([0.59] * 1000, id="just in time"),
        pytest.param([55] + [0.4] * 1000, id="a slow fixture first"),
        pytest.param([25] * 6 + [0.3] * 1000, id="a few slow tests first"),
        pytest.param([1.5] * 100 + [0.3] * 900, id="a slow tenth first"),
        pytest.param([0.1] * 20 + [9999] + [0.1] * 1000, id="a test that hangs"),
    ],
)
def test_a_suite_that_only_starts_slowly_is_not_given_up(durations):
    assert given_up_at(durations) is None


def test_a_few_slow_tests_after_quick_ones_that_were_never_seen_do_not_end_a_suite():
    durations = [0.01] * 40 + [25] * 10 + [0.01] * 180

    assert given_up_at(durations, first_look=12) is None
