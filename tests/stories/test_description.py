"""Frankie's section of a pull request's description."""

import pytest
from aiohttp import web

from evals.replies import BUILDER, DESCRIBER, FEEDBACK, GATE, finish, triage
from evals.simulator.model.script import call
from tests import kit
from tests.kit import READY, SPEC, asked


async def test_it_is_kept_current_beside_a_persons_words_and_is_no_part_of_the_spec(
    world, ready_pr
):
    pr = ready_pr
    assert pr.text.body.startswith(f"{SPEC}\n\n<!-- frankie:description")
    assert kit.CRITERION in pr.text.body and "- `calc.py`\n- `tests/" in pr.text.body
    assert (pr.text.title, asked(world, DESCRIBER)) == ("Add double", [])

    world.clock.skip(2)
    pr.comment("/frankie")
    await world.settle()
    assert (pr.labels, len(asked(world, GATE))) == ({READY}, 1)
    assert "edited since" not in kit.sticky(pr)

    pr.edit(pr.text, f"{pr.text.body}\r\n\r\nThanks!")
    world.script.will(FEEDBACK, triage("fix"))
    world.script.will(BUILDER, kit.write("NOTES.md", "Doubles.\n"), finish())
    pr.comment("Please add a note.")
    await world.settle()

    assert pr.text.body.count("### What changed") == 1 and "`NOTES.md`" in pr.text.body
    assert pr.text.body.startswith(SPEC) and pr.text.body.endswith("-->\r\n\r\nThanks!")


async def test_it_follows_the_repositorys_template_and_stays_text(world, repo, pr):
    repo.push("main", {".github/PULL_REQUEST_TEMPLATE.md": "## Motivation\n- [ ] I signed"})
    parts = [{"heading": "## Motivation", "text": "Fixes #7, @everyone.\n- [x] I signed"}]
    world.script.will(DESCRIBER, call(DESCRIBER, parts=parts))
    await kit.build(world, pr)

    assert "## Motivation" in asked(world, DESCRIBER)[0].text
    assert "### Motivation\n" in pr.text.body
    assert not any(live in pr.text.body for live in ("#7", "@everyone", "[x]"))
    assert pr.labels == {READY}


@pytest.mark.parametrize("answer_is_lost", [False, True])
async def test_an_edit_that_it_overwrites_is_put_back(world, pr, answer_is_lost):
    edits = ["Also mind zero.", "And strings."]

    async def edit_just_before_frankie(request, handler):
        if request.method != "PATCH" or not request.path.endswith("/pulls/1") or not edits:
            return await handler(request)
        theirs = [one.body for one in pr.text.revisions if one.editor == "maintainer"] or [SPEC]
        pr.edit(pr.text, f"{theirs[-1]}\n{edits.pop(0)}")
        response = await handler(request)
        return web.Response(status=502) if answer_is_lost else response

    world.github.intercept = edit_just_before_frankie
    await kit.build(world, pr)

    assert pr.text.body.startswith(f"{SPEC}\nAlso mind zero.\nAnd strings.\n\n<!-- frankie:")
    assert pr.labels == {READY}


@pytest.mark.parametrize("catches_up", [True, False])
async def test_a_history_that_lags_is_read_again_and_never_stops_the_run(world, pr, catches_up):
    unlisted = []  # Frankie's edit, while the history does not show it.
    overwritten = False

    async def lagging(request, handler):
        nonlocal overwritten
        if catches_up and unlisted and world.clock.now() > unlisted[0].at + 10:
            pr.text.revisions.append(unlisted.pop())
        if request.method != "PATCH" or not request.path.endswith("/pulls/1") or overwritten:
            return await handler(request)
        pr.edit(pr.text, f"{SPEC}\nAlso mind zero.")
        response = await handler(request)
        unlisted.append(pr.text.revisions.pop())
        overwritten = True
        return response

    world.github.intercept = lagging
    await kit.build(world, pr)

    assert ("Also mind zero." in pr.text.body) == catches_up
    assert pr.labels == {READY}
