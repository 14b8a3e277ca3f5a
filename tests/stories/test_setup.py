"""From nothing to a first ready pull request, with the real commands and a real browser."""

import asyncio
import signal
import stat
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from aiohttp import web
from dotenv import dotenv_values

from app.github.registration import EVENTS
from evals.replies import BUILDER, finish
from evals.world import until
from pipeline.run import LABELS, TRIGGER
from tests import kit
from tests.browser import browsing
from tests.dashboard import check_layout


@pytest.fixture
def new_user(simulator, tmp_path):
    """The environment of someone who has a model key and nothing else."""
    env = {
        name: value
        for name, value in simulator.environment().items()
        if not name.startswith("FRANKIE_")
    }
    return env | {"FRANKIE_HOME": str(tmp_path / "new home")}


@asynccontextmanager
async def running(*arguments, env):
    """Yields the process, and the last word of the first line that it prints."""
    pipes = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(kit.FRANKIE, *arguments, env=env, **pipes)
    try:
        yield process, (await process.stdout.readline()).decode().split()[-1]
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def test_a_new_user_registers_and_installs_the_app_and_gets_a_ready_pull_request(
    simulator, new_user, tmp_path
):
    github, repo = simulator.github, simulator.github.create_repo("acme/calc", kit.FILES)
    arguments = ("setup", "--org", "acme", "--github", github.url, "--no-browser")
    async with running(*arguments, env=new_user) as (process, address), browsing() as page:
        await page.goto(address)
        await check_layout(page, "setup-organisation")
        await page.get_by_role("button", name="Continue on GitHub").click()
        await page.get_by_role("button", name="Create GitHub App for acme").click()
        await page.get_by_text("Frankie for acme is registered").wait_for()
        await check_layout(page, "setup-created")
        async with page.expect_popup() as opened:
            await page.get_by_role("link", name="Choose its repositories").click()
        second_tab = await opened.value
        await second_tab.get_by_role("button", name="Install").click()
        await second_tab.get_by_role("heading", name="Installed").wait_for()
        assert "model key" not in await page.inner_text("main")
        await page.get_by_role("button", name="Finish").click()
        await page.get_by_text("has ended").wait_for()
        await check_layout(page, "setup-finished")
        assert await process.wait() == 0

    home = tmp_path / "new home"
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (home, *home.iterdir())}
    assert modes == {"new home": 0o700, ".env": 0o600, "app-4242.pem": 0o600}
    assert "hook_attributes" not in github.registration.manifest
    assert github.registration.manifest["public"] is False

    quick = {"FRANKIE_SWEEP_SECONDS": "0.5", "FRANKIE_LIMITS__CI_QUIET_SECONDS": "0"}
    async with running("serve", "--port", "0", env=new_user | quick):
        await until(lambda: repo.labels == set(LABELS), seconds=None)
        simulator.script.will(BUILDER, kit.ADD_DOUBLE, finish("Add double"))
        (pr := repo.open_pr(kit.SPEC)).label(TRIGGER)
        await until(lambda: pr.labels == {kit.READY}, seconds=None)

    status, _, errors = await kit.frankie(*arguments, env=new_user)
    assert (status, "App 4242 is set up already" in errors) == (2, True)


async def test_a_stranger_a_stale_code_and_an_outage_lose_nothing(simulator, new_user, tmp_path):
    github, file = simulator.github, tmp_path / "new home/.env"
    file.parent.mkdir()
    file.write_bytes("\ufeffFRANKIE_APP_ID=1\r\n# Mine\r\nFRANKIE_WORKERS=3".encode())
    arguments = (
        "setup",
        "--github",
        github.url,
        "--url",
        "frankie.example.com/",
        "--replace",
        "--no-browser",
    )
    dark = {"color_scheme": "dark"}

    async def down(request, handler):
        return web.Response(status=502) if "conversions" in request.path else await handler(request)

    async with running(*arguments, env=new_user) as (process, address), browsing(**dark) as page:
        assert (
            await page.goto(address.replace("/?state=", "/created?code=theirs&state=x"))
        ).status == 403
        await check_layout(page, "setup-403")
        assert (await page.goto(address.replace("/?", "/created?code=stale&"))).status == 400
        await check_layout(page, "setup-400")
        await page.get_by_role("link", name="Start again").click()
        await check_layout(page, "setup-start")
        await page.goto(address.replace("/?", "/finish?"))
        await page.get_by_role("button", name="Continue on GitHub").click()
        await page.get_by_label("GitHub App name").fill("<b>Mine</b>")
        github.intercept = down
        await page.get_by_role("button", name="Create GitHub App for maintainer").click()
        await page.get_by_text("Reload this page").wait_for()
        await check_layout(page, "setup-503")
        github.intercept = None
        await page.reload()
        assert await page.get_by_role("heading").inner_text() == "<b>Mine</b> is registered"
        process.send_signal(signal.SIGINT)
        assert await process.wait() == 0

    sent, saved = github.registration.manifest, dotenv_values(file, encoding="utf-8-sig")
    assert (sent["hook_attributes"]["url"], sent["default_events"]) == (
        "https://frankie.example.com/webhook",
        [*EVENTS],
    )
    assert (saved["FRANKIE_APP_ID"], saved["FRANKIE_WORKERS"]) == ("4242", "3")
    assert saved["FRANKIE_WEBHOOK_SECRET"] == github.webhook_secret
    assert "# Mine" in file.read_text()


async def test_the_last_page_survives_a_reload_going_back_and_a_second_app(
    simulator, new_user, tmp_path
):
    github = simulator.github
    github.create_repo("acme/calc", kit.FILES)
    del new_user["ANTHROPIC_API_KEY"]
    home = tmp_path / "new home"
    arguments = ("setup", "--github", github.url, "--no-browser")

    async with running(*arguments, env=new_user) as (process, address), browsing() as page:
        await page.goto(address)
        await page.get_by_role("button", name="Continue on GitHub").click()
        create = page.get_by_role("button", name="Create GitHub App")
        await create.wait_for()
        githubs_form = await page.content()
        await create.click()
        await page.get_by_text("What is left to do").wait_for()

        await page.reload()
        await page.goto(f"{github.url}/apps/frankie/installations/new")
        await page.go_back()
        assert f"Add ANTHROPIC_API_KEY to {home}/.env" in await page.inner_text("ol")

        first_id = github.app_id
        github.app_id += 1
        await page.goto(f"{github.url}/apps/frankie/installations/new")
        await page.set_content(githubs_form)  # As a browser restores it from its history.
        await page.get_by_label("GitHub App name").fill("The second")
        await create.click()
        assert "You have also created The second" in await page.get_by_role("alert").inner_text()
        await check_layout(page, "setup-left")
        process.terminate()
        assert await process.wait() == 0

    assert dotenv_values(home / ".env")["FRANKIE_APP_ID"] == str(first_id)
    spare = dotenv_values(home / f"app-{first_id + 1}.env")
    assert Path(spare["FRANKIE_PRIVATE_KEY_FILE"]).read_bytes() == github.private_key


async def test_keys_that_cannot_be_saved_end_the_set_up_with_what_to_do(
    simulator, new_user, tmp_path
):
    github = simulator.github
    (tmp_path / f"new home/app-{github.app_id}.pem").mkdir(parents=True)
    arguments = ("setup", "--github", github.url, "--no-browser")

    async with running(*arguments, env=new_user) as (process, address), browsing() as page:
        await page.goto(address)
        await page.get_by_role("button", name="Continue on GitHub").click()
        await page.get_by_role("button", name="Create GitHub App").click()
        await page.get_by_text("cannot be written").wait_for()
        assert "on GitHub, and run frankie setup again" in await page.inner_text("main")
        await check_layout(page, "setup-500")
        assert await process.wait() == 2
