"""A way to reach a person who gave a command away from the pull request."""

from typing import Protocol

from pipeline.ports.store import Address


class Chat(Protocol):
    async def tell(self, to: str, about: Address, text: str, id: str) -> None:
        """Say it, unless the message with this id has been sent.

        Raise `Unavailable` if it is worth trying again, and `Blocked` if not.
        """
