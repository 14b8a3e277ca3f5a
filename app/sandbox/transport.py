"""What every transport to the executor does alike."""

import asyncio
import base64
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from app.settings import Settings
from pipeline.errors import Blocked
from pipeline.ports.sandbox import LOST, Source
from pipeline.profile.model import RepoStep

ANSWER_LIMIT = 128 << 20
# Beyond a request's own time limit, for checking out a large tree or starting services.
GRACE_SECONDS = 300


class ExecutorClient(ABC):
    """One sandbox, as seen from outside.

    It keeps the patch, so a sandbox that has died or been closed can always be started again.
    """

    def __init__(self, source: Source, patch: bytes, services: Sequence[RepoStep]) -> None:
        self.patch = patch
        self._source = source
        self._services = services
        self._one_at_a_time = asyncio.Lock()

    async def call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        async with self._one_at_a_time:
            try:
                answer = await self._send({"operation": operation, **arguments})
                if "patch" in answer:
                    self.patch = base64.b64decode(answer.pop("patch"))
                return answer
            except (ConnectionError, TimeoutError, ValueError, TypeError):
                await self.aclose()
                return {"error": LOST}
            except BaseException:
                await self.aclose()
                raise

    @abstractmethod
    async def aclose(self) -> None: ...

    @abstractmethod
    async def _send(self, request: dict[str, Any]) -> dict[str, Any]:
        """Bring the request to an executor that has the tree, starting one if need be."""

    def _check_out_request(self, bundle: str) -> dict[str, Any]:
        return {
            "operation": "check_out",
            "bundle": bundle,
            "patch": base64.b64encode(self.patch).decode(),
            "services": [asdict(step) for step in self._services],
        }


def limits(settings: Settings) -> dict[str, int]:
    return {
        "memory_mb": settings.sandbox_memory_mb,
        "processes": settings.sandbox_processes,
        "disk_mb": settings.sandbox_disk_mb,
        "output_mb": settings.sandbox_output_mb,
    }


def time_limit(request: dict[str, Any]) -> float:
    """The seconds after which a sandbox that has not replied is taken to hang."""
    return float(request.get("seconds", 0) + GRACE_SECONDS)


def checkout_failed(error: object) -> Blocked:
    return Blocked(f"The sandbox could not lay out the repository.\n{error}")


def inputs_in(answer: dict[str, Any]) -> list[str] | None:
    """The files that set-up says it rests on, or None if its answer does not tell."""
    inputs = answer.get("inputs")
    return list(map(str, inputs)) if isinstance(inputs, list) else None
