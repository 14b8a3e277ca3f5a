"""The function `webhook`, behind a Function URL: POST /webhook, POST /slack and GET /healthz."""

import asyncio
import base64
import logging
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from app.aws.parameters import some_parameters
from app.aws.stack import Stack
from app.log_format import start_logging
from app.store.dynamodb import DynamoStore
from handlers import slack
from handlers.webhook import HttpAnswer, Webhook
from pipeline.errors import Unavailable, UserError

log = logging.getLogger(__name__)

KEYS_KEPT_SECONDS = 60

start_logging("info")
_stack = Stack.of_this_function()
_store = DynamoStore(_stack)
_webhook = Webhook(b"", "", _store)
_read_at = 0.0


def handle(event: dict[str, Any], context: Any) -> dict[str, Any]:
    method = event["requestContext"]["http"]["method"]
    text = event.get("body") or ""
    body = base64.b64decode(text) if event.get("isBase64Encoded") else text.encode()
    headers = {name.lower(): value for name, value in event.get("headers", {}).items()}
    try:
        answer = asyncio.run(_route(method, event["rawPath"], headers, body))
    except (Unavailable, UserError) as error:
        log.error("A request was not taken: %s", error)
        answer = HttpAnswer(503, "Nothing was stored. The function's log says why.")
    return {
        "statusCode": answer.status,
        "headers": {"content-type": "text/plain; charset=utf-8"},
        "body": answer.text,
    }


async def _route(method: str, path: str, headers: dict[str, str], body: bytes) -> HttpAnswer:
    match method, path:
        case "POST", "/webhook":
            return await _from_github(headers, body)
        case "POST", "/slack":
            return _from_slack(headers, body)
        case "GET", "/healthz":
            return HttpAnswer(200, "ok")
    return HttpAnswer(404, "Not found.")


async def _from_github(headers: dict[str, str], body: bytes) -> HttpAnswer:
    answer = await _with_keys().receive(headers, body, time.time())
    if answer.installed:
        with suppress(Unavailable):  # The next sweep makes the labels too.
            _stack.start("sweep", {})
    return answer


def _from_slack(headers: dict[str, str], body: bytes) -> HttpAnswer:
    """Pass a signed command to the function `slack`, which answers its sender."""
    name = "FRANKIE_SLACK_SIGNING_SECRET"
    secret = some_parameters(_stack.account, _stack.name, name).get(name, "")
    verified = slack.verify(secret.strip().encode(), headers, body, time.time())
    if isinstance(verified, HttpAnswer):
        return verified
    _stack.start("slack", asdict(verified))
    return HttpAnswer(200, "")


def _with_keys() -> Webhook:
    global _webhook, _read_at
    if not _webhook.secret or time.time() > _read_at + KEYS_KEPT_SECONDS:
        found = some_parameters(
            _stack.account,
            _stack.name,
            "FRANKIE_WEBHOOK_SECRET",
            "FRANKIE_APP_ID",
            "FRANKIE_APP_SLUG",
        )
        secret = found.get("FRANKIE_WEBHOOK_SECRET", "").strip()
        app_id = found.get("FRANKIE_APP_ID", "").strip()

        async def slug() -> str:
            return found.get("FRANKIE_APP_SLUG", "").strip()

        _webhook = Webhook(secret.encode(), app_id, _store, slug)
        _read_at = time.time()
    return _webhook
