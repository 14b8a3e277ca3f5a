"""Stories through the real Lambda entry points in ministack, each call held against its role."""

import json
import os
import uuid
from collections import Counter
from functools import partial

import aiohttp
import pytest

from evals.demo import story
from evals.replies import BUILDER, EXAMINER, GATE, finish, question, run
from evals.simulator.model.script import say
from evals.simulator.slack import SimulatedSlack
from evals.world import until
from pipeline.ports.store import Address, RunKey, Signal
from pipeline.run import TRIGGER, Run
from tests.aws.deployment import NAME, Cloud, deploy
from tests.aws.emulator import emulating, variables
from tests.aws.tenants import is_running
from tests.conda_channel import NEEDS_GO, conda_channel
from tests.kit import (
    ADD_DOUBLE,
    CANCELLED,
    FILES,
    READY,
    SPEC,
    SPEC_INCOMPLETE,
    frankie,
    notices,
    sticky,
)
from tests.runs import run_in

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

DAY = 86_400
LINES_SHOWN = 30


@pytest.fixture(scope="session")
def deployment(tmp_path_factory):
    with emulating(tmp_path_factory.mktemp("ministack"), AUTH="true") as emulator:
        yield deploy(emulator, tmp_path_factory.mktemp("service"))


@pytest.fixture
async def cloud(deployment, simulator, tmp_path):
    async with Cloud(deployment, simulator, tmp_path).running() as cloud:
        yield cloud
    # pytest shows these if the story has failed.
    print("Failed calls:", [call.what for call in cloud.gateway.calls if call.status > 400])
    events = [line for line in cloud.log("step") if line.startswith('{"time"')]
    print(*events[-LINES_SHOWN:], sep="\n")
    assert [call for call in cloud.gateway.calls if deployment.rights.lacking(call)] == []


@pytest.fixture
async def pr(cloud):
    return cloud.world.github.create_repo("acme/calc", FILES).open_pr(SPEC)


async def play_the_demo(cloud, sweeping=False):
    story.write_script(cloud.world.script)
    repo = cloud.world.github.create_repo("acme/textkit", story.files())
    pr = await story.play(repo, partial(cloud.settle, sweeping), lambda *_: None)

    events = Counter(entry.event for entry in await cloud.store.audit(RunKey(repo.id, pr.number)))
    assert pr.labels == {READY}
    assert "Receipt" in sticky(pr) and "ValueError" in pr.read("textkit/slug.py")
    assert (len(pr.bot_commits), events["refused"], events["crashed"], events["delayed"]) == (
        3,
        1,
        0,
        0,
    )
    assert len(notices(pr)) == len(set(notices(pr))) == 3


async def test_the_demo(cloud):
    await play_the_demo(cloud)

    assert {call.caller for call in cloud.gateway.calls} >= {"webhook", "step"}
    set_ups = [
        (tenant, event)
        for function, tenant, event in cloud.gateway.sandbox_calls
        if function == "setup"
    ]
    assert len(set_ups) == 1
    assert f"environments/{cloud.world.github.repos[0].id}-1-" in json.dumps(set_ups[0][1])
    assert [tenant for _, tenant, _ in cloud.gateway.sandbox_calls].count(set_ups[0][0]) == 1
    sent = json.dumps(cloud.gateway.sandbox_calls)
    assert not any(
        secret in sent
        for secret in (*cloud.world.github.tokens, "simulated-model-key", "PRIVATE KEY")
    )
    metrics = [json.loads(line) for line in cloud.log("step") if line.startswith('{"_aws"')]
    assert any(line.get("SpecIncomplete") == 1 and line["Dollars"] > 0 for line in metrics)


async def test_a_runtime_that_the_image_lacks_is_installed(cloud):
    async with conda_channel() as channel:
        cloud.configure(FRANKIE_SANDBOX_CONDA_CHANNEL=channel.url)
        cloud.world.script.will(BUILDER, ADD_DOUBLE, finish("Add double"))
        repo = cloud.world.github.create_repo("acme/go", NEEDS_GO)
        repo.ci.jobs = {"test": "true"}  # The simulated CI has no Go.
        pr = repo.open_pr(SPEC)
        pr.label(TRIGGER)
        await cloud.settle()

    assert pr.labels == {READY}
    assert "`go vet ./...` in the sandbox: passed" in sticky(pr)
    assert len(channel.downloads) == 1


@pytest.mark.parametrize("copies", [2, 0], ids=["doubled", "dropped"])
async def test_the_demo_with_one_long_operation_a_step_and_every_message(cloud, copies):
    """A step may begin a model call or a check only in its first 100 s, and here each takes 101."""
    cloud.configure(FRANKIE_STEP_SECONDS="700", FRANKIE_LEASE_SECONDS="600")
    cloud.gateway.copies = copies
    script = cloud.world.model.author
    asked_in = []

    async def slow_model(request):
        # The examiner works beside the builder, so each of them may begin a call in one step.
        is_examiner = any(tool["name"] == EXAMINER for tool in request["tools"])
        asked_in.append((cloud.steps, is_examiner))
        cloud.skip(101)
        return await script(request)

    def slow_checks(event):
        if json.loads(event["order"])["request"]["operation"] in ("check", "set_up"):
            cloud.skip(101)

    cloud.world.model.author = slow_model
    cloud.gateway.on_sandbox_call = slow_checks
    await play_the_demo(cloud, sweeping=not copies)

    assert len(set(asked_in)) == len(asked_in)


async def test_the_operators_cancel_reaches_a_running_command(cloud, pr, deployment, tmp_path):
    name = uuid.uuid4().hex
    cloud.world.script.will(BUILDER, run(f"exec -a {name} sleep 100"))
    pr.label(TRIGGER)
    await until(lambda: is_running(name), 300)
    env = {
        **variables(deployment.emulator.url),
        "FRANKIE_AWS_STACK": NAME,
        "FRANKIE_HOME": str(tmp_path),
    }

    status, _, errors = await frankie("cancel", f"acme/calc#{pr.number}", env=env)
    await until(lambda: not is_running(name))
    await cloud.settle()

    assert (status, errors, pr.labels) == (0, "", {CANCELLED})
    assert "CANCELLED" in (await frankie("runs", "--json", env=env))[1]


async def test_the_sweep_finds_a_label_whose_webhook_was_lost_and_bedrock_needs_no_model_key(
    cloud, pr
):
    cloud.configure(FRANKIE_PROVIDER="bedrock", ANTHROPIC_API_KEY="")
    cloud.set_variable("step", "ANTHROPIC_BEDROCK_BASE_URL", cloud.world.model.url)
    cloud.world.script.will(GATE, question("Twice what?"))
    cloud.world.github.delivering = False
    pr.label(TRIGGER)

    await cloud.sweep()
    await cloud.settle()

    assert pr.labels == {SPEC_INCOMPLETE}


async def test_slack_starts_a_run_and_hears_its_end(cloud, pr):
    cloud.world.script.will(GATE, question("Twice what?"))
    async with SimulatedSlack(cloud.world.clock).running() as slack:
        send = partial(
            slack.command,
            f"{cloud.gateway.url}/slack",
            f"/frankie {cloud.world.settings().github_url}/acme/calc/pull/{pr.number}",
            "U1",
        )
        assert await send() == "dispatch_failed"
        secrets = {
            "FRANKIE_SLACK_SIGNING_SECRET": slack.signing_secret,
            "FRANKIE_SLACK_BOT_TOKEN": slack.bot_token,
        }
        cloud.configure(
            **secrets, FRANKIE_SLACK_USERS="U1=maintainer", FRANKIE_SLACK_API_URL=slack.url
        )

        assert await send() == ""
        await until(lambda: slack.responses, 300)
        assert f"acme/calc#{pr.number}" in slack.responses[0]
        await cloud.settle()

    assert pr.labels == {SPEC_INCOMPLETE}
    assert [to for to, _ in slack.messages] == ["U1"]
    readers = {call.caller for call in cloud.gateway.calls if b"PRIVATE_KEY" in call.body}
    assert "slack" in readers and "webhook" not in readers


async def test_the_sweep_prunes_a_run_that_closed_long_ago_and_nothing_else(cloud):
    now = cloud.world.clock.now()
    store = cloud.store
    large = b"x" * 100_000
    runs = {
        1: (run_in(closed=True), now),
        2: (Run(), now),
        3: (run_in(closed=True), now + 20 * DAY),
    }
    for number, (state, at) in runs.items():
        key = RunKey(1, number)
        await store.signal(Signal(Address(key, 77, "acme/old"), creates=True), now + DAY)
        lease = (await store.claim(key, now + DAY, now + DAY)).lease
        await store.append(lease, "worker", 0, large)
        await store.save(lease, state, at)
        await store.release(lease, 1, None)
    cloud.skip(31 * DAY)

    await cloud.sweep()

    assert [await store.journal(RunKey(1, number), "worker") for number in runs] == [
        [],
        [large],
        [large],
    ]
    assert await store.run(RunKey(1, 1)) == run_in(closed=True)
    objects = cloud.account.call("s3", "list_objects_v2", Bucket=cloud.stack.bucket)["Contents"]
    assert [found["Key"].split("/")[2] for found in objects] == ["2", "3"]


async def test_the_webhook_refuses_what_it_should(cloud):
    async def status(method, path, **options):
        async with aiohttp.request(method, cloud.gateway.url + path, **options) as response:
            return response.status

    assert await status("GET", "/healthz") == 200
    assert await status("GET", "/webhook") == 404
    assert (
        await status(
            "POST", "/webhook", data=b"\xff\xfe", headers={"x-hub-signature-256": "sha256=0"}
        )
        == 401
    )
    assert await cloud.store.rows() == []


async def test_a_call_outside_a_role_is_refused_and_the_delivery_is_not_acknowledged(
    cloud, pr, deployment
):
    rights = deployment.rights
    calls = cloud.gateway.calls
    rights.add(
        "webhook", "test", {"Effect": "Deny", "Action": "dynamodb:UpdateItem", "Resource": "*"}
    )
    try:
        pr.label(TRIGGER)
        await until(lambda: not cloud.world.github.tasks)
    finally:
        rights.remove("webhook", "test")

    assert [call.what.partition(".")[2] for call in calls if rights.lacking(call)] == [
        "TransactWriteItems"
    ]
    assert 503 in [call.status for call in calls if call.what == "POST /webhook"]
    assert not rights.allows(
        "webhook", "dynamodb:GetItem", f"table/{cloud.stack.table}", "data/1/2"
    )
    for function in ("webhook", "sweep"):
        assert not rights.allows(
            function, "ssm:GetParameters", f"parameter/{NAME}/ANTHROPIC_API_KEY"
        )
    calls.clear()


async def test_doctor_tries_the_deployment_and_sees_that_the_emulated_work_sandbox_is_not_shut(
    cloud, pr, tmp_path
):
    """The stand-in for a tenant shares this machine's loopback, where the simulated GitHub is."""
    cloud.gateway.checks_rights = False  # The operator has no role of the stack's.
    cloud.world.script.faults = [say("Yes."), say("Yes.")]
    env = {**variables(cloud.gateway.url), "FRANKIE_AWS_STACK": NAME, "FRANKIE_HOME": str(tmp_path)}

    status, output, errors = await frankie(
        "doctor", "--json", env=env | {"PATH": os.environ["PATH"]}
    )

    found = {finding["check"]: finding for finding in json.loads(output)["findings"]}
    assert (status, errors) == (1, "")
    assert {found[check]["status"] for check in ("app", "installation", "model", "store")} == {"ok"}
    assert found["sandbox"]["detail"] == "The work sandbox has a way out: it found 127.0.0.1."
