"""The first release is killed with two runs under way, and this version takes its store over."""

import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from evals.processes import listener
from evals.replies import BUILDER, finish, run
from evals.world import until
from pipeline.run import TRIGGER
from tests.aws.emulator import variables
from tests.kit import ADD_DOUBLE, CALC, FILES, READY, SPEC, asked, notices, sticky

RELEASE = "8ba796b"
ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


@pytest.fixture
def release(tmp_path):
    packages = ["app", "guardrails", "handlers", "pipeline"]
    archive = subprocess.run(["git", "archive", RELEASE, *packages], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"This copy of the repository lacks commit {RELEASE}.")
    folder = tmp_path / "release"
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture(params=["sqlite", "dynamodb"])
def store_variables(request):
    if request.param == "sqlite":
        return {}
    aws = request.getfixturevalue("aws")
    return {**variables(aws.url), "STACK": aws.storage().name}


@asynccontextmanager
async def serving(world, source, store_variables):
    env = world.environment(
        PYTHONPATH=str(source),
        FRANKIE_LEASE_SECONDS="8",
        FRANKIE_LIMITS__CI_QUIET_SECONDS="0",
        **store_variables,
    )
    if source != ROOT:  # The release refuses a setting that it does not know.
        del env["FRANKIE_LINK_HOSTS"]
    command = (sys.executable, str(Path(__file__).with_name("serve.py")), "serve", "--port", "0")
    async with listener(*command, env=env) as (process, url):
        world.github.webhook_url = f"{url}/webhook"
        yield process


async def test_runs_that_the_release_left_in_mid_build_and_asleep_on_ci_go_on_to_ready(
    store_variables, release, simulator
):
    world = simulator
    slow_ci = world.github.create_repo("acme/slow", FILES)
    slow_ci.ci.automatic = False
    asleep = slow_ci.open_pr(f"{SPEC} ASLEEP")
    building = world.github.create_repo("acme/calc", FILES).open_pr(f"{SPEC} BUILDING")
    world.script.will(BUILDER, ADD_DOUBLE, finish(), about="ASLEEP")
    stuck = run("touch started; sleep 200")
    world.script.will(BUILDER, ADD_DOUBLE, stuck, finish(), about="BUILDING")

    async with serving(world, release, store_variables) as server:
        asleep.comment("/frankie budget 40")
        asleep.label(TRIGGER)
        await until(lambda: asleep.bot_commits and "Waiting for** CI" in sticky(asleep), 100)
        building.label(TRIGGER)
        await until(lambda: list(world.home.glob("scratch/*/*/work/started")), 100)
        server.kill()
        await server.wait()

    async with serving(world, ROOT, store_variables):
        slow_ci.ci.report(asleep.head, "test", "success")
        await until(lambda: asleep.labels == building.labels == {READY} and notices(building), 150)

    for pr in (asleep, building):
        assert (pr.read("calc.py"), len(pr.bot_commits)) == (CALC, 1)
    assert "$40" in sticky(asleep)
    assert len(asked(world, BUILDER)) == 5  # The interrupted builder resumed, and repeated nothing.
