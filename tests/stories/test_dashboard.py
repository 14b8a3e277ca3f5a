"""What a person sees of real runs, on the dashboard and in the audit log."""

import json
import subprocess

import aiohttp

from evals.replies import BUILDER, EXAMINER, GATE, examine, finish, hand_off, question, run
from pipeline.run import TRIGGER
from tests.dashboard import check_layout, dashboard, path_of
from tests.handlers.test_build import project  # noqa: F401
from tests.kit import ADD_DOUBLE, NEEDS_HUMAN, READY, SPEC, Hold, build, case, frankie, sticky


async def background(page):
    return await page.evaluate(
        r"getComputedStyle(document.body).backgroundColor.match(/\d+/g).map(Number)"
    )


async def test_a_ready_run_shows_its_diff_the_examiners_tests_and_links_to_commits(world, repo, pr):
    world.script.will(EXAMINER, examine({"tests/test_exam.py": case("minus", "double(-3)", -6)}))
    await build(world, pr)
    world.script.will(GATE, question("Faster than what?"))
    repo.open_pr("Make it faster.", "Speed it up").label(TRIGGER)
    await world.settle()

    async with dashboard(world.settings(), world.clock) as page:
        waiting = await page.inner_text("section.spec-incomplete")
        assert "Waiting for an answer: Faster than what?" in waiting
        await check_layout(page, "runs")
        await page.click(".tile.ready")
        await page.wait_for_url("**/?state=ready")
        assert await page.locator(".run b").all_inner_texts() == ["Add double"]

        await page.get_by_role("searchbox").fill(f"https://github.com/acme/calc/pull/{pr.number}")
        await page.keyboard.press("Enter")
        assert await page.inner_text("#report h4") == f"Receipt for {pr.head[:7]}"
        files = page.locator("#changes summary b")
        assert await files.all_inner_texts() == ["calc.py", "tests/test_double.py"]
        assert "return 2 * n" in "".join(await page.locator("#changes .added").all_inner_texts())
        link = page.locator("#timeline").get_by_role("link", name=pr.head[:7])
        assert (await link.get_attribute("href")).endswith(f"/acme/calc/commit/{pr.head}")
        assert "test_minus" in await page.inner_text("#examination li.ready")
        await page.click("#examination summary")
        assert "calc.double(-3), -6" in await page.inner_text("#examination")
        assert "spec_decide" not in await page.inner_text("main")
        await check_layout(page, "ready")

        await page.get_by_role("link", name="Builder, round 1").click()
        assert "return 2 * n" in await page.inner_text(".transcript")
        await check_layout(page, "builder")

        await page.get_by_role("link", name="Scorecard").click()
        success = page.locator("figure", has_text="Reached READY")
        assert "50% (1/2)" in await success.inner_text()
        track = await success.locator(".track").bounding_box()
        fill = await success.locator(".fill").bounding_box()
        assert round(fill["width"] / track["width"], 2) == 0.5
        await check_layout(page, "scorecard")

        light = await background(page)
        await page.emulate_media(color_scheme="dark")
        assert max(await background(page)) < 50 < 200 < min(light)

    async with aiohttp.request("GET", f"http://127.0.0.1:{world.server.port}/") as on_webhook_port:
        assert on_webhook_port.status == 404


async def test_the_patch_that_the_guard_refused_can_be_read_and_applied(world, repo, pr, tmp_path):
    await world.serve(dashboard_url="https://frankie.example.com")
    world.script.will(BUILDER, ADD_DOUBLE + run("git rm -q tests/test_add.py"), finish())
    world.script.will(BUILDER, finish())
    pr.label(TRIGGER)
    await world.settle()
    assert pr.labels == {NEEDS_HUMAN}
    assert f"](https://frankie.example.com{path_of(pr)})" in sticky(pr)

    async with dashboard(world.settings(), world.clock) as page:
        await page.goto(path_of(pr))
        deleted = page.locator("#kept-patch details", has_text="tests/test_add.py")
        assert "deleted" in await deleted.locator("summary").inner_text()
        assert "def test_add" in "".join(await deleted.locator(".removed").all_inner_texts())
        assert "Builder, round 2" in await page.inner_text("#workers")
        assert "There are none" in await page.inner_text("#examination")
        await check_layout(page, "refused")
        async with page.expect_download() as download:
            await page.click("a[href$='/patch']")
        downloaded = (await (await download.value).path()).read_text()

    status, patch, _ = await frankie("show", "acme/calc#1", "--patch", env=world.environment())
    assert (status, patch) == (0, downloaded)
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "-qb", pr.branch, repo.bare.folder, clone], check=True)
    subprocess.run(["git", "-C", clone, "apply"], input=patch.encode(), check=True)
    assert "double" in (clone / "calc.py").read_text()


async def test_during_a_model_call_the_cost_is_what_has_been_spent(world, pr):
    busy = Hold(finish())
    world.script.will(BUILDER, ADD_DOUBLE, busy)
    pr.label(TRIGGER)
    await busy.reached.wait()

    async with dashboard(world.settings(), world.clock) as page:
        await page.goto(path_of(pr))
        on_run_page = await page.inner_text("#cost")
        await page.goto("/scorecard")
        on_scorecard = await page.inner_text("table tr:last-child td:last-child")
    busy.released.set()
    await world.settle()

    [row] = await world.server.services.store.rows()
    assert pr.labels == {READY}
    for shown in (on_run_page, on_scorecard):
        assert 0 < float(shown.lstrip("<$")) <= round(row.spent, 2)


async def test_a_local_build_names_its_branch(simulator, project):  # noqa: F811
    simulator.script.will(BUILDER, ADD_DOUBLE, finish("Add double"))
    env = simulator.environment()
    _, output, _ = await frankie("build", "Double It.md", "--json", env=env, cwd=project)

    async with dashboard(simulator.settings()) as page:
        await page.click(".run")
        assert json.loads(output)["branch"] in await page.inner_text("#standing")
        assert "return 2 * n" in await page.inner_text("#changes")
        assert await page.locator("[href*=commit]").count() == 0
        await check_layout(page, "local-build")


async def test_the_audit_log_names_who_pushed_and_not_who_the_commit_says(world, repo):
    pr = repo.open_pr(SPEC)
    world.script.will(BUILDER, hand_off("Which order?"))
    pr.label(TRIGGER)
    await world.settle()
    pr.comment("/frankie cancel")
    await world.settle()

    commit = repo.bare.commit(pr.branch, pr.head, {"notes.txt": "Mine."}, "maintainer", "Note")
    repo.notice_pushes(by="reviewer")
    pr.comment("/frankie help")
    await world.settle()

    _, output, _ = await frankie("audit", "--actor", "reviewer", "--json", env=world.environment())
    [entry] = json.loads(output)["entries"]
    assert (entry["run"], entry["event"], entry["after"]) == ("acme/calc#1", "head moved", commit)
