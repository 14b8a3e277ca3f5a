"""Clients for one AWS account, and AWS's errors in Frankie's terms."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    ConnectionError,
    HTTPClientError,
    IncompleteReadError,
)

from pipeline.errors import Unavailable, UserError

_PASSING = (
    "Throttl",
    "TooManyRequests",
    "ThroughputExceeded",
    "RequestLimitExceeded",
    "SlowDown",
    "RequestTimeout",
    "TransactionInProgress",
    "ResourceNotReady",  # A function that has lain unused is being woken...
    "CodeArtifactUserPending",  # ...or its image is being unpacked again...
    "ResourceConflict",  # ...or a deployment is changing it.
)
_USUAL = Config(
    connect_timeout=3, read_timeout=10, retries={"mode": "standard", "total_max_attempts": 4}
)
_CONFIGS = {
    # Presigned URLs must name BUCKET.s3.REGION.amazonaws.com: `work` can look up no other host.
    "s3": _USUAL.merge(
        Config(
            signature_version="s3v4",
            s3={"addressing_style": "virtual", "us_east_1_regional_endpoint": "regional"},
        )
    ),
    # A second try would run the command again, and the answer can be a quarter of an hour away.
    "lambda": _USUAL.merge(
        Config(read_timeout=910, tcp_keepalive=True, retries={"total_max_attempts": 1})
    ),
}


class Refused(UserError):
    """AWS will not do it. Callers that expect a refusal tell it by `code`."""

    def __init__(self, service: str, error: ClientError) -> None:
        super().__init__(f"AWS {service}: {error}")
        self.code: str = error.response.get("Error", {}).get("Code", "")
        self.response: dict[str, Any] = error.response


class Account:
    """Credentials are found as the AWS CLI finds them. `options` are for each boto3 client."""

    def __init__(self, **options: Any) -> None:
        # The CLI and `make deploy` prefer AWS_REGION, which boto3 ignores.
        with _translating("profile"):
            self._session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        self._options = options
        self._clients: dict[str, Any] = {}
        self._making = threading.Lock()  # Clients can be shared by threads; a session cannot.

    def client(self, service: str) -> Any:
        with self._making:
            if service not in self._clients:
                config = _CONFIGS.get(service, _USUAL)
                self._clients[service] = self._session.client(
                    service, config=config, **self._options
                )
            return self._clients[service]

    def call(self, service: str, operation: str, **parameters: Any) -> dict[str, Any]:
        """Make one call, which blocks. A stream in the answer comes back as its bytes."""
        with _translating(service):
            answer = getattr(self.client(service), operation)(**parameters)
            return {
                name: value.read() if hasattr(value, "read") else value
                for name, value in answer.items()
            }

    def pages(self, service: str, operation: str, **parameters: Any) -> list[dict[str, Any]]:
        with _translating(service):
            return list(self.client(service).get_paginator(operation).paginate(**parameters))


@contextmanager
def _translating(service: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        refusal = Refused(service, error)
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        if status >= 500 or any(word in refusal.code for word in _PASSING):
            raise Unavailable(f"AWS {service} answers {refusal.code}") from error
        raise refusal from error
    except (ConnectionError, HTTPClientError, IncompleteReadError) as error:
        raise Unavailable(f"AWS {service} cannot be reached") from error
    except BotoCoreError as error:
        raise UserError(
            f"AWS {service}: {str(error).rstrip('.')}. Check AWS_PROFILE and AWS_REGION."
        ) from error
