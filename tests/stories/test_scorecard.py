"""Trying a model on one repository, and reading the scorecard."""

import json

from tests.kit import FILES, SPEC, build, frankie

USUAL, ON_TRIAL = "claude-opus-5-6", "claude-haiku-5-5"


async def test_a_repository_can_try_another_model_and_each_is_scored_apart(world):
    await world.serve(model=USUAL, repo_models={"Acme/Pilot": ON_TRIAL})
    pulls = [
        world.github.create_repo(name, FILES).open_pr(SPEC) for name in ("acme/calc", "acme/pilot")
    ]
    for pull, model in zip(pulls, (USUAL, ON_TRIAL), strict=True):
        world.model.exchanges.clear()
        await build(world, pull)
        assert {exchange.request["model"] for exchange in world.model.exchanges} == {model}
    pulls[1].push({"NOTES.md": "A person had more to do."})
    await world.settle(0)
    for pull in pulls:
        pull.close(merged=True)
    await world.settle()

    env = world.environment(FRANKIE_REPO_MODELS=json.dumps({"acme/pilot": ON_TRIAL}))
    _, output, _ = await frankie("eval", "scorecard", "--json", env=env)
    scores = {score["model"]: score for score in json.loads(output)["models"]}
    assert [
        (scores[m]["success"]["rate"], scores[m]["merged_untouched"]["rate"])
        for m in (USUAL, ON_TRIAL)
    ] == [
        (1, 1),
        (1, 0),
    ]
    assert scores[USUAL]["cost"] > scores[ON_TRIAL]["cost"] > 0

    status, table, _ = await frankie(
        "eval", "scorecard", "--repo", "acme/pilot", "--days", "1", env=env
    )
    assert (status, ON_TRIAL in table, USUAL in table) == (0, True, False)
