"""Record GitHub's answers in a vcrpy cassette that holds no credential."""

import json
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import vcr
from yarl import URL

from guardrails.secrets import redact

LOG_BYTES_KEPT = 20_000

# Only these are kept, so that a header or a parameter that is new cannot carry a secret out.
_HEADERS = ("content-type", "etag", "link", "location", "retry-after")
_HEADER_PREFIXES = ("x-ratelimit-", "x-accepted-", "x-github-")
_PARAMETERS = ("page", "per_page", "state", "sort", "direction")
_SECRET_FIELDS = ("token", "temp_clone_token", "client_secret", "webhook_secret", "pem")


def recording(file: Path) -> AbstractContextManager[Any]:
    """Record the calls made within it. The cassette is written even if they end in an error."""
    return _cassette(file, "all")


def replaying(file: Path) -> AbstractContextManager[Any]:
    """Answer the calls made within it from a cassette, and refuse any other."""
    return _cassette(file, "none")


def _cassette(file: Path, mode: str) -> AbstractContextManager[Any]:
    cassette: AbstractContextManager[Any] = vcr.use_cassette(
        str(file),
        record_mode=mode,
        match_on=("method", "path", "query", "body"),
        allow_playback_repeats=True,
        before_record_request=_clean_request,
        before_record_response=_clean_response,
    )
    return cassette


def _clean_request(request: Any) -> Any:
    request.headers = {name: value for name, value in request.headers.items() if _is_kept(name)}
    request.uri = _clean_url(request.uri)
    return request


def _clean_response(response: dict[str, Any]) -> dict[str, Any]:
    headers = {}
    for name, values in response["headers"].items():
        if name.lower() == "location":
            headers[name] = [_clean_url(value) for value in values]
        elif _is_kept(name):
            headers[name] = values
    body = {"string": _clean_body(response["body"].get("string") or b"").encode()}
    return {"status": response["status"], "headers": headers, "body": body}


def _is_kept(header: str) -> bool:
    return header.lower() in _HEADERS or header.lower().startswith(_HEADER_PREFIXES)


def _clean_url(address: str) -> str:
    """The address without its signature, which a log's has in its query."""
    url = URL(address)
    query = {name: value for name, value in url.query.items() if name in _PARAMETERS}
    return str(url.with_query(query))


def _clean_body(body: bytes | str) -> str:
    text = body if isinstance(body, str) else body.decode(errors="replace")
    with suppress(ValueError):
        return json.dumps(_clean_json(json.loads(text)))
    # A log is redacted before it is cut, so that no cut leaves half of a secret unrecognised.
    return redact(text)[-LOG_BYTES_KEPT:]


def _clean_json(value: Any) -> Any:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list):
        return [_clean_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: "redacted" if name in _SECRET_FIELDS else _clean_json(item)
        for name, item in value.items()
    }
