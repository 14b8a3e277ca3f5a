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
    named = {
        b":event-type": b"chunk",
        b":content-type": b"application/json",
        b":message-type": b"event",
    }
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(v)) + v for name, v in named.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    return _checked(
        _checked(struct.pack(">II", 16 + len(headers) + len(payload), len(headers)))
        + headers
        + payload
    )


def _checked(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
