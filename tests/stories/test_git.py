"""Git."""

import pytest

from evals.replies import BUILDER, finish
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, READY, SPEC, Hold, build


async def test_g2_a_token_that_expires_mid_build_is_replaced(world, pr):
    world.script.will(BUILDER, ADD_DOUBLE, busy := Hold(finish()))
    pr.label(TRIGGER)
    await busy.reached.wait()
    world.github.tokens.clear()
    busy.released.set()
    await world.settle()

    assert 401 in {call.status for call in world.github.calls}
    assert pr.labels == {READY}
    assert len(pr.bot_commits) == 1


@pytest.mark.parametrize("branch", ["#12-fix", "feat(x)+a,b@c", "fix/é", "a$(id)b"])
async def test_g3_odd_branch_names_build(world, repo, branch):
    pr = repo.open_pr(SPEC, branch=branch)
    await build(world, pr)

    assert pr.labels == {READY}
    assert pr.bot_commits == [repo.bare.tip(branch)]
    assert repo.bare.git("for-each-ref", "--format=%(refname:short)").split("\n") == sorted([branch, "main"])
