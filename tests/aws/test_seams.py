"""Where the operator's machine, the functions and real AWS differ."""

import asyncio
import json

import pytest
from aiohttp import web

from app.aws.account import Account
from app.aws.settings import deployed_settings
from app.wiring import refuse_keyless
from evals.simulator.listening import listening
from pipeline.errors import Unavailable, UserError
from tests.aws.emulator import account_at


def test_a_key_on_this_machine_does_not_hide_that_the_deployment_has_none(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "local")
    monkeypatch.setenv("FRANKIE_LIMITS__DOLLARS", "3")

    with (
        deployed_settings({}, "one") as settings,
        pytest.raises(UserError, match="in the SSM parameters under /one/"),
    ):
        refuse_keyless(settings)
    assert settings.limits.dollars == 25


def test_settings_of_every_shape_reach_a_function():
    server = {"repos": ["acme/*"], "tools": ["now"], "command": ["clock"], "env": {"TZ": "UTC"}}
    parameters = {
        "FRANKIE_MCP_SERVERS": json.dumps({"Time": server}),
        "FRANKIE_REPO_MODELS": '{"acme/calc": "another"}',
        "FRANKIE_SLACK_USERS": "U012AB3CD=maintainer",
        "FRANKIE_SANDBOX_CA_BUNDLE": "/only/in/the/image.pem",
    }

    with deployed_settings(parameters, "one") as settings:
        assert (settings.mcp_servers["Time"].env, settings.repo_models) == (
            {"TZ": "UTC"},
            {"acme/calc": "another"},
        )
        assert settings.slack_users == {"U012AB3CD": "maintainer"}
        assert str(settings.sandbox_ca_bundle) == "/only/in/the/image.pem"


def test_the_region_is_the_one_that_make_deploys_to(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")

    assert (
        Account(aws_access_key_id="test", aws_secret_access_key="test")
        .client("ssm")
        .meta.region_name
        == "eu-west-1"
    )


@pytest.mark.parametrize(
    ("status", "code"),
    [(409, "CodeArtifactUserPending"), (502, "ResourceNotReady"), (429, "TooManyRequests")],
)
async def test_a_function_that_is_being_woken_or_throttled_is_a_wait(status, code):
    async def refuse(request):
        return web.json_response(
            {"message": "Later."}, status=status, headers={"x-amzn-errortype": f"{code}Exception"}
        )

    application = web.Application()
    application.router.add_post("/{path:.*}", refuse)
    async with listening(application) as url:
        with pytest.raises(Unavailable, match=code):
            await asyncio.to_thread(account_at(url).call, "lambda", "invoke", FunctionName="work")
