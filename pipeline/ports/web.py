"""The public web, for what a writer has linked. No model ever chooses an address."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Download:
    media_type: str
    content: bytes
    charset: str = "utf-8"


class DownloadFailed(Exception):
    """The message completes "It could not be read, as"."""


class Web(Protocol):
    async def get(self, url: str, max_bytes: int) -> Download:
        """Fetch without credentials, under set-up's rule on addresses."""


class NoWeb:
    async def get(self, url: str, max_bytes: int) -> Download:
        raise DownloadFailed("links are not fetched here")
