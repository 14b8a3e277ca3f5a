import hmac
import json
from urllib.parse import urlencode

import aiohttp
import pytest
from aiohttp import web

from evals.replies import BUILDER, finish
from handlers.webhook import BODY_LIMIT, Webhook
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, FILES, READY, SPEC

LABELLED = {
    "action": "labeled",
    "label": {"name": TRIGGER},
    "pull_request": {"number": 1},
    "repository": {"id": 5, "full_name": "acme/gone"},
    "installation": {"id": 77},
    "sender": {"login": "maintainer", "type": "User"},
}


def encoded(**changes):
    return json.dumps(LABELLED | changes).encode()


async def send(world, body, **changes):
    signature = "sha256=" + hmac.digest(world.github.webhook_secret.encode(), body, "sha256").hex()
    headers = {
        "x_github_event": "pull_request",
        "x_github_delivery": "1",
        "x_hub_signature_256": signature,
    }
    headers = {
        name.replace("_", "-"): value
        for name, value in (headers | changes).items()
        if value is not None
    }
    async with (
        aiohttp.ClientSession() as session,
        session.post(world.github.webhook_url, data=body, headers=headers) as r,
    ):
        return r.status


async def test_a_sender_that_asks_before_sending_its_body_is_answered_and_only_posts_are_taken(
    world,
):
    async with aiohttp.ClientSession() as session:
        asking = await session.post(world.github.webhook_url, data=encoded(), expect100=True)
        reading = await session.get(world.github.webhook_url)

    assert (asking.status, reading.status) == (401, 405)


async def test_githubs_published_signature_is_accepted():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    headers = {"x-hub-signature-256": signature, "x-github-event": "ping", "x-github-delivery": "1"}

    answer = await Webhook(b"It's a Secret to Everybody", "1", None).receive(
        headers, b"Hello, World!", 0
    )

    assert answer.text.startswith("The body is not a GitHub event")


async def test_with_no_secret_nothing_is_accepted():
    signature = "sha256=" + hmac.digest(b"", encoded(), "sha256").hex()

    assert (
        await Webhook(b"", "1", None).receive({"x-hub-signature-256": signature}, encoded(), 0)
    ).status == 401


async def test_a_wrong_signature_or_a_malformed_delivery_is_refused_and_changes_nothing(world):
    sha1 = "sha1=" + hmac.digest(world.github.webhook_secret.encode(), encoded(), "sha1").hex()
    form = "application/x-www-form-urlencoded"
    statuses = [
        await send(world, encoded(), x_hub_signature_256=None),
        await send(world, encoded(), x_hub_signature_256="sha256=" + "0" * 64),
        await send(world, encoded(), x_hub_signature_256="sha256=é"),
        await send(world, encoded(), x_hub_signature_256=None, x_hub_signature=sha1),
        await send(world, encoded(), x_github_event=None),
        await send(world, encoded(), x_github_delivery=None),
        *[
            await send(world, body)
            for body in (b"", b"{", b"[]", b"null", b"\xff", b'{"a":' + b"[" * 100_000)
        ],
        await send(world, encoded(pull_request={"number": "one"})),
        await send(world, encoded(pull_request=None)),
        await send(world, encoded(repository=None)),
        await send(world, encoded(repository={"id": 1 << 70, "full_name": "a/b"})),
        await send(world, b"other=1", content_type=form),
        await send(world, b"payload=%ff", content_type=form),
        await send(world, encoded(padding="x" * BODY_LIMIT)),
    ]

    assert statuses == [401] * 4 + [400] * 14 + [413]
    assert await world.server.services.store.rows() == []


@pytest.mark.parametrize("form", [False, True])
async def test_a_delivery_near_githubs_limit_is_stored_once(world, form):
    body = encoded(padding="x" * (BODY_LIMIT - 2000))
    kind = "application/x-www-form-urlencoded" if form else "application/json"
    body = urlencode({"payload": body}).encode() if form else body

    assert [await send(world, body, content_type=kind) for _ in range(2)] == [202, 200]
    assert await world.server.services.store.signals((5, 1)) == 1


async def test_an_event_that_concerns_no_run_is_answered_without_a_write(world):
    assert await send(world, encoded(action="synchronize")) == 200
    assert await send(world, encoded(label={"name": "bug"})) == 200
    assert await send(world, b'{"zen": "Keep it simple."}', x_github_event="ping") == 200
    assert (
        await send(world, b'{"repository": 5, "label": []}', x_github_event="some_new_event") == 200
    )
    assert await world.server.services.store.rows() == []


@pytest.mark.parametrize(
    ("body", "status"), [("Good spec.\r\n/frankie", 202), ("Good spec.", 200), (None, 200)]
)
async def test_a_command_in_a_reviews_body_can_be_the_first_news_of_a_run(world, body, status):
    review = encoded(action="submitted", label=None, review={"body": body})

    assert await send(world, review, x_github_event="pull_request_review") == status


async def test_the_server_starts_and_takes_deliveries_while_github_is_down(simulator):
    async def down(request, handler):
        return web.Response(status=503)

    world = simulator
    world.github.intercept = down
    await world.serve()
    pr = world.github.create_repo("acme/calc", FILES).open_pr(SPEC)
    pr.label(TRIGGER)
    await world.settle(skipping=60)
    assert len(await world.server.services.store.rows()) == 1
    assert pr.labels == {TRIGGER}

    world.github.intercept = None
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    await world.settle()
    assert pr.labels == {READY}
