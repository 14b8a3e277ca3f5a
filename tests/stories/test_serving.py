"""One machine, as its operator sees it."""

import asyncio
import json
import re
import socket
from contextlib import asynccontextmanager

import aiohttp
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from app.retention import DAY, tidy
from evals.replies import BUILDER, FEEDBACK, finish, triage
from evals.world import until
from pipeline.errors import UserError
from pipeline.ports.store import RunKey
from pipeline.run import LABELS, TRIGGER
from tests import kit
from tests.kit import ADD_DOUBLE, READY, REWORD, Hold, build, frankie


@asynccontextmanager
async def logging_server(world):
    """Yield the process and its metrics' address. Its leases outlast the test."""
    env = world.environment(FRANKIE_LEASE_SECONDS="3600", FRANKIE_LIMITS__CI_QUIET_SECONDS="0")
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    arguments = ("serve", "--port", "0", "--metrics-port", "0")
    process = await asyncio.create_subprocess_exec(kit.FRANKIE, *arguments, env=env, **pipes)
    try:
        world.github.webhook_url = (await process.stdout.readline()).decode().split()[
            -1
        ] + "/webhook"
        yield process, json.loads(await process.stderr.readline())["message"].split()[-1]
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def get(url):
    async with aiohttp.request("GET", url) as response:
        return response.status, await response.text()


async def test_a_server_is_watched_and_stopped_in_mid_run_and_the_next_goes_on_at_once(simulator):
    pr = simulator.github.create_repo("acme/calc", kit.FILES).open_pr(kit.SPEC)
    simulator.script.will(BUILDER, ADD_DOUBLE, busy := Hold(finish("Add double")))
    async with logging_server(simulator) as (process, metrics):
        pr.label(TRIGGER)
        await busy.reached.wait()
        _, scraped = await get(metrics)
        public, _ = await get(simulator.github.webhook_url.replace("/webhook", "/metrics"))
        process.terminate()
        process.terminate()
        lines = [json.loads(line) for line in (await process.communicate())[1].splitlines()]

    assert (process.returncode, public) == (0, 404)
    assert {'frankie_runs{state="building"} 1.0', "frankie_workers_busy 1.0"} <= set(
        scraped.splitlines()
    )
    assert re.search(r'frankie_requests_total{path="/webhook",status="202"} [1-9]', scraped)
    of_run = [line for line in lines if line["logger"].startswith("pipeline")]
    assert {(line["pr"], line["run"]) for line in of_run} == {("acme/calc#1", f"{pr.repo.id}-1")}
    assert (of_run[0]["event"], of_run[0]["actor"]) == ("command", "maintainer")

    busy.released.set()
    await simulator.serve()
    await simulator.settle()
    assert (pr.labels, len(pr.bot_commits)) == ({READY}, 1)


async def test_with_webhooks_switched_off_polling_alone_builds_and_answers_review(simulator):
    simulator.github.delivering = False
    repo = simulator.github.create_repo("acme/calc", kit.FILES)
    await simulator.serve(webhook_secret=None)
    await until(lambda: repo.labels == set(LABELS))
    pr = repo.open_pr(kit.SPEC)

    async def poll_until(condition):
        for _ in range(30):
            await simulator.pass_time(30)
            if condition():
                return
        pytest.fail(kit.sticky(pr))

    simulator.script.will(BUILDER, ADD_DOUBLE, finish("Add double"))
    pr.comment("/frankie")
    await poll_until(lambda: pr.labels == {READY})

    simulator.script.will(FEEDBACK, triage("fix"))
    simulator.script.will(BUILDER, REWORD, finish("Reword"))
    pr.comment("Please write n * 2.", by="reviewer")
    await poll_until(lambda: len(pr.bot_commits) == 2 and pr.labels == {READY})
    assert "n * 2" in pr.read("calc.py")


async def test_on_enterprise_server_every_call_goes_under_its_api_paths(simulator):
    paths = set()

    async def only_enterprise(request, handler):
        paths.add(request.path)
        return await handler(request)

    simulator.github.intercept = only_enterprise
    await simulator.serve(github_api_url=f"{simulator.github.url}/api/v3")
    pr = simulator.github.create_repo("acme/calc", kit.FILES).open_pr(kit.SPEC)
    await build(simulator, pr)

    assert pr.labels == {READY}
    assert {path for path in paths if not path.startswith(("/api/v3/", "/acme/calc.git/"))} == {
        "/api/graphql"
    }


async def test_a_dormant_run_outlives_its_caches_and_a_closed_one_loses_only_its_transcripts(
    world, ready_pr
):
    store, key = world.server.services.store, RunKey(ready_pr.repo.id, 1)

    def caches():
        return {
            path.parent.name
            for path in (*world.home.glob("environments/*"), *world.home.glob("clones/*"))
        }

    await tidy(world.settings(cache_gb=1e-9), store, world.clock.now())
    await tidy(world.settings(), store, world.clock.now() + 29 * DAY)
    assert caches() == {"environments", "clones"}
    await tidy(world.settings(), store, world.clock.now() + 31 * DAY)
    assert not caches()
    assert await store.processes(key)

    world.script.will(BUILDER, REWORD, finish("Reword"))
    world.script.will(FEEDBACK, triage("fix"))
    ready_pr.comment("Please write n * 2.", by="reviewer")
    await world.settle()
    assert (ready_pr.labels, len(ready_pr.bot_commits)) == ({READY}, 2)

    ready_pr.close()
    await world.settle()
    run, audit = await store.run(key), await store.audit(key)
    await tidy(world.settings(), store, world.clock.now())
    assert await store.processes(key)
    await tidy(world.settings(), store, world.clock.now() + 31 * DAY)
    assert (await store.processes(key), await store.run(key), await store.audit(key)) == (
        [],
        run,
        audit,
    )


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"FRANKIE_APP_ID": ""}, "Run `frankie setup`"),
        ({"FRANKIE_APP_ID": "1"}, "GitHub does not accept the App's key"),
        ({"FRANKIE_SLACK_BOT_TOKEN": "x"}, "FRANKIE_SLACK_SIGNING_SECRET is missing"),
        ({}, "Address already in use"),
    ],
)
async def test_a_server_that_cannot_work_says_why_and_exits_2(simulator, changes, said):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = 0 if changes else taken.getsockname()[1]
        env = simulator.environment(FRANKIE_LOG_LEVEL="error", **changes)
        status, output, errors = await frankie("serve", "--port", port, env=env)

    assert (status, output, len(errors.splitlines())) == (2, "", 1)
    assert said in errors


async def test_a_key_of_another_kind_and_a_home_that_cannot_be_used_exit_2(simulator):
    simulator.home.joinpath("environments").touch()
    status, _, errors = await frankie("serve", "--port", "0", env=simulator.environment())
    assert (status, errors) == (
        2,
        f"frankie: {simulator.home}/environments: File exists. Check that path, and who owns it.\n",
    )

    other = Ed25519PrivateKey.generate().private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    simulator.home.joinpath("app.pem").write_bytes(other)
    with pytest.raises(UserError, match="is not a GitHub App's key"):
        await simulator.serve()
