import pytest

from evals.bench import fleet


@pytest.mark.slow
async def test_a_clean_run_stays_within_its_budget_of_github_calls():
    [row] = [row async for row in fleet.calls()]

    assert row.holds, row.figure
