"""What every carrier of the executor's requests does alike."""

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
GRACE_SECONDS = (
    300  # Beyond a request's own time limit, for laying out a large tree or starting services.
)


class Carried(ABC):
    """The worker keeps the patch, so a sandbox that has died or been closed can always be laid out again."""

    def __init__(self, source: Source, patch: bytes, services: Sequence[RepoStep]) -> None:
        self._source, self._services = source, services
        self.patch = patch
        self._one_at_a_time = asyncio.Lock()

    async def call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        async with self._one_at_a_time:
            try:
                answer = await self._carry({"operation": operation, **arguments})
                self.patch = (
                    base64.b64decode(answer.pop("patch")) if "patch" in answer else self.patch
                )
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
    async def _carry(self, request: dict[str, Any]) -> dict[str, Any]:
        """Bring the request to an executor that has laid out the tree, starting one if need be."""

    def _lay(self, bundle: str) -> dict[str, Any]:
        services = [asdict(step) for step in self._services]
        patch = base64.b64encode(self.patch).decode()
        return {"operation": "lay", "bundle": bundle, "patch": patch, "services": services}


def limits(settings: Settings) -> dict[str, int]:
    return {
        name: getattr(settings, f"sandbox_{name}")
        for name in ("memory_mb", "processes", "disk_mb", "output_mb")
    }


def not_laid(error: object) -> Blocked:
    return Blocked(f"The sandbox could not lay out the repository.\n{error}")
