"""A newcomer's first pull request, with the commands that `frankie simulator` prints."""

import asyncio
import os
import re
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import asynccontextmanager

import aiohttp

from evals.processes import listener
from tests import kit


@asynccontextmanager
async def typed(source, command, env):
    process = await asyncio.create_subprocess_exec(
        "/bin/sh", "-c", f"{source}; exec {command}", env=env, stdin=DEVNULL, stdout=PIPE
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def page_with(browser, address, text):
    while True:
        async with browser.get(address) as response:
            page = await response.text()
        if text in page:
            return page
        assert "NEEDS HUMAN" not in page, page
        await asyncio.sleep(0.2)


async def test_an_issue_becomes_a_ready_pull_request_and_the_script_admits_its_limits(tmp_path):
    env = {"PATH": os.defpath, "HOME": str(tmp_path), "FRANKIE_AWS_STACK": "a-real-one"}
    async with (
        listener(kit.FRANKIE, "simulator", "--registered", env=env) as (simulator, repo),
        aiohttp.ClientSession(raise_for_status=True) as browser,
    ):
        steps = (await simulator.stdout.readuntil(b"Ctrl-C")).decode()
        source, _, serve = re.findall(r"(?m)^    (.+)$", steps)
        async with typed(source, f"{serve} --port 0", env):
            await browser.post(repo, data={"kind": "issue", "title": "Slugs", "example": "yes"})
            await browser.post(f"{repo}/issues/1", data={"label": ""})
            await page_with(browser, repo, "/pull/2")
            await browser.post(repo, data={"kind": "pull", "title": "<b>", "body": "Add a cache."})
            await browser.post(f"{repo}/pull/3", data={"comment": "/frankie"})

            ready = await page_with(browser, f"{repo}/pull/2", "Receipt for")
            other = await page_with(browser, f"{repo}/pull/3", "Open questions")
        foreign = {"Origin": "https://example.com"}
        forged = await browser.post(repo, headers=foreign, raise_for_status=False)

    assert "+def slugify(text):" in ready
    assert "test_spanish" in ready
    assert "knows only the example spec" in other
    assert "#3: &lt;b&gt;" in other
    assert forged.status == 403
    assert not (tmp_path / ".frankie").exists()
