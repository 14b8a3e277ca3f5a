"""The real SDK against the simulated API: its three providers, and each way that a call fails."""

import json
from contextlib import aclosing
from dataclasses import replace

import pytest
from aiohttp import web
from pydantic import SecretStr

from app.claude import Claude
from app.settings import Settings
from evals.simulator.clock import SkippingClock
from evals.simulator.listening import listening
from evals.simulator.model.script import Script, call, say
from evals.simulator.model.server import KEY, ModelServer, Turn
from pipeline.errors import Blocked, Unavailable
from pipeline.ports.model import Prompt, PromptTooLong, Usage

HELLO = Prompt(
    "claude-opus-5-6",
    "Be brief.",
    [],
    [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
    99,
    "low",
)
AT_ONCE = {"retry-after-ms": "1"}


@pytest.fixture
async def server():
    server = ModelServer(SkippingClock(), Script())
    async with server.running():
        yield server


async def complete(server, *turns, prompt=HELLO, on_text=None, **changes):
    server.author.faults = list(turns)
    given = {"anthropic_api_key": SecretStr(KEY), "anthropic_base_url": server.url} | changes
    settings = Settings.model_construct(**given)
    async with aclosing(Claude(settings, 60)) as claude:
        return await claude.complete(replace(prompt, model=settings.model), on_text)


@pytest.fixture
def bedrock(server, monkeypatch, tmp_path):
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", server.url)
    for name in (
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
    ):
        monkeypatch.setenv(name, str(tmp_path / "none") if name.endswith("FILE") else "dummy")
    return {"provider": "bedrock", "anthropic_api_key": None}


@pytest.fixture
def vertex(server, monkeypatch, tmp_path):
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", server.url)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    return {"provider": "vertex", "vertex_project": "p", "anthropic_api_key": None}


async def test_bedrock_is_called_with_a_signature_and_its_own_model_id(server, bedrock):
    reply = await complete(server, call("look", at="it"), **bedrock, provider_region="eu-west-1")
    assert reply.content[-1]["input"] == {"at": "it"}
    assert server.exchanges[0].request["model"] == "global.anthropic.claude-opus-5-5"


async def test_bedrock_without_a_region_names_the_setting(server, bedrock):
    with pytest.raises(Blocked, match="FRANKIE_PROVIDER_REGION"):
        await complete(server, **bedrock)


async def test_vertex_is_called_with_a_service_accounts_token(server, vertex, tmp_path):
    from cryptography.hazmat.primitives import serialization as s
    from cryptography.hazmat.primitives.asymmetric import rsa

    async def token(request):
        return web.json_response({"access_token": KEY, "expires_in": 3600})

    tokens = web.Application()
    tokens.router.add_post("/token", token)
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption()
    )
    account = {
        "type": "service_account",
        "project_id": "p",
        "client_email": "a@p.test",
        "private_key": key.decode(),
    }
    async with listening(tokens) as url:
        (tmp_path / "account.json").write_text(json.dumps(account | {"token_uri": f"{url}/token"}))
        reply = await complete(server, say("Hello."), **vertex)
        with pytest.raises(Blocked, match=r"enable data sharing.*FRANKIE_MODEL=claude-opus-5-5"):
            await complete(server, **vertex, model="claude-opus-5-6")
    assert reply.content[-1]["text"] == "Hello."


async def test_vertex_without_credentials_says_so(server, vertex):
    with pytest.raises(Blocked, match=r"cannot sign in to vertex.*account\.json"):
        await complete(server, **vertex)


@pytest.mark.parametrize(
    ("provider", "model", "dollars"),
    [
        ("anthropic", "claude-opus-5-6", 4),
        ("vertex", "claude-opus-5-6", 4),
        ("bedrock", "claude-opus-5-6", 4),
        ("bedrock", "us.anthropic.claude-opus-5-6", 4.4),
    ],
)
async def test_each_provider_has_its_own_prices(bedrock, provider, model, dollars):
    async with aclosing(Claude(Settings.model_construct(provider=provider), 60)) as claude:
        assert claude.price(model, Usage(input=1_000_000)) == pytest.approx(dollars)
        with pytest.raises(Blocked, match="no known price"):
            claude.price("claude-unheard-of", Usage())


async def test_text_is_passed_on_as_it_arrives(server):
    heard = []
    await complete(server, say("Hello."), on_text=heard.append)
    assert heard == ["Hello."]


async def test_a_stream_that_breaks_off_gives_no_reply(server):
    with pytest.raises(Unavailable, match="broke off"):
        await complete(server, replace(call("exec_run", command="rm -r build"), breaks_off=True))


async def test_an_overload_in_mid_stream_is_a_wait(server):
    with pytest.raises(Unavailable, match="overloaded_error"):
        await complete(
            server, replace(say("So"), error={"type": "overloaded_error", "message": "Overloaded"})
        )


async def test_a_rate_limit_is_a_wait_for_as_long_as_it_asks(server):
    limited = Turn(
        status=429, error={"type": "rate_limit_error"}, headers=AT_ONCE | {"retry-after": "90"}
    )
    with pytest.raises(Unavailable) as raised:
        await complete(server, *[limited] * 3)
    assert raised.value.retry_after == 90


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (429, {"type": "rate_limit_error", "error_code": "enforced_spend_limit_reached"}),
        (
            400,
            {
                "type": "invalid_request_error",
                "message": "You have reached your specified API usage limits.",
            },
        ),
    ],
)
async def test_a_spend_limit_is_not_waited_out(server, status, error):
    with pytest.raises(Blocked, match="limit"):
        await complete(server, *[Turn(status=status, error=error, headers=AT_ONCE)] * 3)


async def test_a_wrong_key_needs_a_person(server):
    with pytest.raises(Blocked, match="401"):
        await complete(server, anthropic_api_key=SecretStr("wrong"))


async def test_a_prompt_past_the_window_is_told_apart(server):
    server.window = 1
    with pytest.raises(PromptTooLong):
        await complete(server)


async def test_a_model_that_bedrock_refuses_by_default_is_explained(server, bedrock):
    newest = bedrock | {"provider_region": "eu-west-1", "model": "claude-opus-5-6"}
    with pytest.raises(Blocked, match=r"put-account-data-retention.*FRANKIE_MODEL=claude-opus-5-5"):
        await complete(server, **newest)

    server.retention_agreed = True
    assert (await complete(server, say("Hello."), **newest)).stop_reason == "end_turn"


@pytest.mark.parametrize(
    ("on_bedrock", "kind", "message", "raised"),
    [
        (False, "invalid_request_error", "Output blocked by content filtering policy", Blocked),
        (False, "api_error", "Internal server error", Unavailable),
        (True, "validationException", "The request is malformed", Blocked),
        (True, "validationException", "Input is too long for requested model.", PromptTooLong),
        (True, "throttlingException", "Too many requests", Unavailable),
    ],
)
async def test_an_error_in_mid_stream_goes_by_its_type(
    server, bedrock, on_bedrock, kind, message, raised
):
    place = bedrock | {"provider_region": "eu-west-1"} if on_bedrock else {}
    failing = replace(say("So"), error={"type": kind, "message": message})
    with pytest.raises(raised, match=message if raised is Blocked else None):
        await complete(server, failing, **place)


async def go_on_after(server, turn):
    """Have the model take `turn`, and return it as it was then sent back."""
    first = await complete(server, turn)
    history = [*HELLO.messages, {"role": "assistant", "content": first.content}, *HELLO.messages]
    await complete(server, say("Bye."), prompt=replace(HELLO, messages=history))
    return [block.get("text") for block in server.exchanges[-1].request["messages"][1]["content"]]


async def test_blank_text_that_a_signature_covers_goes_back_as_it_came(server):
    turn = say("\n\n") + Turn([{"type": "thinking"}]) + say("Hello.")

    assert await go_on_after(server, turn) == [None, "\n\n", None, "Hello."]
    assert server.refusals == []


async def test_blank_text_is_left_out_for_an_endpoint_that_refuses_it(server):
    server.takes_blank_text = False

    assert await go_on_after(server, say("\n\n") + say("Hello.")) == [None, "Hello."]
