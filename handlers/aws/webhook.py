"""The function `webhook`, behind a Function URL: POST /webhook, POST /slack and GET /healthz."""

import asyncio
import base64
import logging
import time
from contextlib import suppress
from typing import Any

from app.aws.parameters import some_parameters
from app.aws.stack import Stack
from app.log_format import start_logging
from app.store.dynamodb import DynamoStore
from handlers.webhook import Answer, Webhook
from pipeline.errors import Unavailable, UserError

log = logging.getLogger(__name__)

KEYS_KEPT_SECONDS = 60

start_logging("info")
_stack = Stack.of_this_function()
_store = DynamoStore(_stack)
_webhook, _read_at = Webhook(b"", "", _store), 0.0


def handle(event: dict[str, Any], context: Any) -> dict[str, Any]:
    body = (
        base64.b64decode(event["body"])
        if event.get("isBase64Encoded")
        else (event.get("body") or "").encode()
    )
    headers = {name.lower(): value for name, value in event.get("headers", {}).items()}
    try:
        answer = asyncio.run(
            _route(event["requestContext"]["http"]["method"], event["rawPath"], headers, body)
        )
    except (Unavailable, UserError) as error:
        log.error("A request was not taken: %s", error)
        answer = Answer(503, "Nothing was stored. The function's log says why.")
    return {
        "statusCode": answer.status,
        "headers": {"content-type": "text/plain; charset=utf-8"},
        "body": answer.text,
    }


async def _route(method: str, path: str, headers: dict[str, str], body: bytes) -> Answer:
    match method, path:
        case "POST", "/webhook":
            return await _from_github(headers, body)
        case "POST", "/slack":
            from handlers.aws.slack import (
                receive,  # It needs the GitHub client, which is slow to import.
            )

            return await receive(_stack, _store, headers, body)
        case "GET", "/healthz":
            return Answer(200, "ok")
    return Answer(404, "Not found.")


async def _from_github(headers: dict[str, str], body: bytes) -> Answer:
    answer = await _with_keys().receive(headers, body, time.time())
    if answer.installed:
        with suppress(Unavailable):  # The next sweep makes the labels too.
            _stack.start("sweep", {})
    return answer


def _with_keys() -> Webhook:
    global _webhook, _read_at
    if not _webhook.secret or time.time() > _read_at + KEYS_KEPT_SECONDS:
        found = some_parameters(
            _stack.account, _stack.name, "FRANKIE_WEBHOOK_SECRET", "FRANKIE_APP_ID"
        )
        secret, app_id = found.get("FRANKIE_WEBHOOK_SECRET", ""), found.get("FRANKIE_APP_ID", "")
        _webhook, _read_at = Webhook(secret.strip().encode(), app_id.strip(), _store), time.time()
    return _webhook
