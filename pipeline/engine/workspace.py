"""The sandbox in which a worker and its sub-workers make their change."""

from collections.abc import Callable

from pipeline.ports.sandbox import Sandbox

OpenSandbox = Callable[[bytes], Sandbox]  # Takes the patch to start from.


class Workspace:
    """Holds the current sandbox, which is replaced on a resume or when dependencies change."""

    def __init__(self, open_sandbox: OpenSandbox, patch: bytes) -> None:
        self.open_sandbox = open_sandbox
        self.sandbox = open_sandbox(patch)
        self.has_processes = False  # Whether a tool has left any running in this sandbox.

    @property
    def patch(self) -> bytes:
        return self.sandbox.patch

    async def reopen(self, patch: bytes, open_sandbox: OpenSandbox | None = None) -> None:
        """Go on in a fresh sandbox that holds `patch`, from now on opened in the given way."""
        await self.sandbox.aclose()
        if open_sandbox:
            self.open_sandbox = open_sandbox
        self.sandbox = self.open_sandbox(patch)
        self.has_processes = False

    async def aclose(self) -> None:
        await self.sandbox.aclose()
