"""What the run of an issue knows of the pull request that it has opened."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from pipeline.snapshot import Request


@dataclass(frozen=True)
class OpenedPullRequest:
    number: int
    to_forward: tuple[Request, ...] = ()  # Commands on the issue that its run has yet to get.

    def with_request(self, request: Request) -> Self:
        return replace(self, to_forward=(*self.to_forward, request))

    def without_requests(self, ids: Collection[str]) -> Self:
        left = tuple(request for request in self.to_forward if request.id not in ids)
        return replace(self, to_forward=left)
