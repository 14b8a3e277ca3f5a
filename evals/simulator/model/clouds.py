"""Where Bedrock's and Vertex's endpoints differ from Anthropic's own."""

import base64
import json
import struct
import zlib
from collections.abc import Iterable

from aiohttp import web

from evals.simulator.model.rules import Json

BEDROCK = "/model/{model}/invoke-with-response-stream"
VERTEX = (
    "/projects/{project}/locations/{region}/publishers/anthropic/models/{model}:streamRawPredict"
)


# The models that a cloud refuses until the account has agreed to have its data kept.
NEED_RETENTION = ("claude-opus-5-6", "claude-fable")


def retention_refusal(http: web.Request) -> web.Response | None:
    if not any(name in http.match_info.get("model", "") for name in NEED_RETENTION):
        return None
    if http.path.startswith("/model/"):
        message = "data retention mode 'default' is not available for this model"
        return web.json_response({"message": message}, status=400)
    message = "Access to this model requires data sharing to be enabled for publisher 'anthropic'."
    return web.json_response({"error": {"code": 403, "message": message}}, status=403)


def fields_in_path(http: web.Request) -> Json:
    return {"model": http.match_info["model"], "stream": True} if "model" in http.match_info else {}


def is_signed_for_bedrock(http: web.Request) -> bool:
    """Only the signature's scope is checked."""
    return "/bedrock/aws4_request" in http.headers.get("authorization", "")


def bedrock_stream(events: Iterable[Json]) -> web.Response:
    return web.Response(
        body=b"".join(map(_frame, events)), content_type="application/vnd.amazon.eventstream"
    )


def _frame(event: Json) -> bytes:
    """One message of an AWS event stream."""
    named = {":content-type": "application/json"}
    if event["type"] == "error":
        named |= {":message-type": "exception", ":exception-type": event["error"]["type"]}
        body = {"message": event["error"]["message"]}
    else:
        named |= {":message-type": "event", ":event-type": "chunk"}
        body = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    headers = b""
    for name, value in named.items():
        headers += bytes([len(name)]) + name.encode()
        headers += struct.pack(">BH", 7, len(value)) + value.encode()  # 7 is the type of a string.
    payload = json.dumps(body).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    return _checked(_checked(prelude) + headers + payload)


def _checked(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
