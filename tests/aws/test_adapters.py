"""The adapters' own duties, beyond the contracts."""

import json
import os
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest
from aiohttp import web

from app.aws.account import Account
from app.aws.parameters import PRIVATE_KEY, all_parameters, store_parameters
from app.aws.settings import deployed_settings, remove_abandoned_homes
from app.aws.stack import Stack
from app.sandbox.lambda_transport import LambdaSandboxes
from app.store.dynamodb import DynamoStore
from evals.simulator.listening import listening
from pipeline.errors import LeaseLost, UserError
from pipeline.ports.store import Address, Lease, RunKey, Signal
from tests.aws.emulator import account_at

KEY = RunKey(1, 2)
SIGNAL = Signal(Address(KEY, 3, "acme/calc"), creates=True)


@pytest.mark.parametrize("region", ["us-east-1", "eu-west-1"])
def test_a_presigned_url_names_the_one_host_that_the_firewall_allows_and_signs_its_condition(
    region,
):
    account = Account(region_name=region, aws_access_key_id="test", aws_secret_access_key="test")
    sandboxes = LambdaSandboxes(Stack(account, "frankie", "table", "bucket", "queue"), None)

    url = urlsplit(sandboxes.presign("put_object", "key", IfNoneMatch="*"))

    assert (url.scheme, url.netloc) == ("https", f"bucket.s3.{region}.amazonaws.com")
    assert parse_qs(url.query)["X-Amz-SignedHeaders"] == ["host;if-none-match"]


def test_settings_come_back_from_ssm_and_stay_out_of_the_environment(aws):
    limits = {
        f"FRANKIE_LIMITS__{name}": "7"
        for name in ("DOLLARS", "HOURS", "STEPS", "RERUNS", "FIX_PUSHES", "BOT_ROUNDS")
    }
    keys = {
        PRIVATE_KEY: "pem\n",
        "ANTHROPIC_API_KEY": "model-key\r\n",
        "FRANKIE_APP_ID": "42",
        "FRANKIE_MODEL": "x",
    }
    store_parameters(
        aws.account,
        "one",
        limits
        | keys
        | {"FRANKIE_SANDBOX_SETUP_ENV": '{"a/*": {"B": "c"}}', "FRANKIE_WORKERS": "2"},
    )
    store_parameters(aws.account, "one", {"FRANKIE_MODEL": ""})
    store_parameters(aws.account, "one-more", {"FRANKIE_MODEL": "another stack's"})

    with deployed_settings(all_parameters(aws.account, "one"), "one") as settings:
        assert (settings.app_id, settings.limits.dollars, settings.model[:6]) == ("42", 7, "claude")
        assert settings.anthropic_api_key.get_secret_value() == "model-key"
        assert (settings.private_key_file.read_text(), settings.sandbox_setup_env) == (
            "pem\n",
            {"a/*": {"B": "c"}},
        )
        assert "ANTHROPIC_API_KEY" not in os.environ
    assert not settings.home.exists()


@pytest.mark.parametrize("name", ["FRANKIE_LIMITS__DOLLARS", "FRANKIE_SANDBOX_SETUP_ENV"])
def test_a_bad_setting_is_named_without_its_value(name):
    with (
        pytest.raises(UserError, match=r"/one/") as raised,
        deployed_settings({name: "hunter2"}, "one"),
    ):
        pass

    assert name.removeprefix("FRANKIE_") in str(raised.value).upper() and "hunter2" not in str(
        raised.value
    )


def test_a_new_start_removes_the_home_and_the_key_that_a_killed_step_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    of_another = tmp_path / f"frankie-home-{os.getppid()}-x"
    of_another.mkdir()
    with deployed_settings({PRIVATE_KEY: "key"}, "frankie"):
        remove_abandoned_homes()

        assert list(tmp_path.iterdir()) == [of_another]


def test_a_stack_that_is_not_there_is_named(aws):
    with pytest.raises(UserError, match=r"frankie-typo.*FRANKIE_AWS_STACK"):
        Stack.named(aws.account, "frankie-typo")


async def test_a_signal_is_kept_though_the_queue_refuses_its_message(aws):
    stack = aws.storage()
    with closing(DynamoStore(replace(stack, queue=f"{stack.queue}-gone"))) as store:
        assert await store.signal(SIGNAL, 100)
        assert await store.due(100) == [KEY]


async def test_only_a_timer_that_the_queue_can_keep_gets_a_message(aws):
    stack = aws.storage()
    now = time.time()
    with closing(DynamoStore(stack)) as store:
        await store.signal(SIGNAL, now)
        for due_at in (now + 800, now + 9000, None):
            await store.release((await store.claim(KEY, now + 9000, now + 9030)).lease, 1, due_at)

    counts = aws.account.call(
        "sqs", "get_queue_attributes", QueueUrl=stack.queue, AttributeNames=["All"]
    )["Attributes"]
    assert (
        counts["ApproximateNumberOfMessages"],
        counts["ApproximateNumberOfMessagesDelayed"],
    ) == ("1", "1")


async def test_a_write_that_meets_a_transaction_is_tried_again():
    """ministack takes one write at a time, so it never answers like this."""

    def cancelled(*codes):
        return {
            "__type": "a#TransactionCanceledException",
            "CancellationReasons": [{"Code": code} for code in codes],
        }

    answers = [{"__type": "a#TransactionConflictException"}, {"Attributes": {}}]
    answers += [
        cancelled("TransactionConflict", "None"),
        cancelled("ConditionalCheckFailed", "None"),
    ]

    async def dynamodb(request):
        answer = answers.pop(0)
        return web.Response(text=json.dumps(answer), status=400 if "__type" in answer else 200)

    application = web.Application()
    application.router.add_post("/", dynamodb)
    async with listening(application) as url:
        with closing(
            DynamoStore(Stack(account_at(url), "frankie", "table", "bucket", "queue"))
        ) as store:
            await store.renew(Lease(KEY, 1), 100)
            with pytest.raises(LeaseLost):
                await store.put(Lease(KEY, 1), "name", b"value")
    assert answers == []
