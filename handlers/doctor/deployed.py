"""The sandbox and the store of a deployment on AWS, tried with the operator's credentials."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from yarl import URL

from app.aws.account import Account
from app.aws.parameters import all_parameters
from app.aws.settings import deployed_settings
from app.aws.stack import Stack
from app.sandbox.lambda_transport import LambdaSandboxes
from app.settings import Settings
from app.store.dynamodb import DynamoStore
from handlers.doctor.diagnostics import Diagnostic, Diagnostics
from handlers.doctor.sandbox import examine_repo, examine_sandbox, stored_plan

_SHUT_IT = "Run `make deploy`, and take any NAT or internet route out of the work function's VPC."


class Deployed:
    fix = "Check the stack in CloudFormation, and that your AWS credentials may use it."

    def __init__(self, settings: Settings, stack: Stack) -> None:
        self.settings = settings
        self._stack = stack
        self._sandboxes = LambdaSandboxes(stack, settings)

    async def store(self) -> Diagnostics:
        with closing(DynamoStore(self._stack)) as store:
            yield Diagnostic("store", "ok", f"{self._stack.table}; runs: {len(await store.rows())}")

    def sandbox(self) -> Diagnostics:
        return examine_sandbox(self._sandboxes, self._github(), _SHUT_IT)

    async def repo(self, folder: Path) -> Diagnostics:
        with closing(DynamoStore(self._stack)) as store:
            stored = await stored_plan(store, folder)
        async for finding in examine_repo(self._sandboxes, folder, self.settings.library, stored):
            yield finding

    def _github(self) -> Iterator[tuple[str, int | None]]:
        """GitHub's address, which no DNS firewall hides, and its name, as look-ups leak too."""
        url = URL(self.settings.github_api_url)
        address = socket.gethostbyname(url.host or "")
        yield address, url.port
        if url.host and url.host != address:
            yield url.host, None


@contextmanager
def deployed(name: str) -> Iterator[Deployed]:
    """The deployment, with the settings that its functions see and not this machine's."""
    stack = Stack.named(Account(), name)
    with deployed_settings(all_parameters(stack.account, name), name) as settings:
        yield Deployed(settings, stack)
