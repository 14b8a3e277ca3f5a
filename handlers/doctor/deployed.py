"""The sandbox and the store of a deployment on AWS, tried with the operator's own credentials."""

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
from handlers.doctor.findings import Finding, Findings
from handlers.doctor.sandbox import examine_repo, examine_sandbox

_SHUT_IT = "Run `make deploy`, and take any NAT or internet route out of the work function's VPC."


class Deployed:
    fix = "Check the stack in CloudFormation, and that your AWS credentials may use it."

    def __init__(self, settings: Settings, stack: Stack) -> None:
        self.settings, self._stack, self._sandboxes = (
            settings,
            stack,
            LambdaSandboxes(stack, settings),
        )

    async def store(self) -> Findings:
        with closing(DynamoStore(self._stack)) as store:
            yield Finding("store", "ok", f"{self._stack.table}; runs: {len(await store.rows())}")

    def sandbox(self) -> Findings:
        return examine_sandbox(self._sandboxes, self._github(), _SHUT_IT)

    def repo(self, folder: Path) -> Findings:
        return examine_repo(self._sandboxes, folder, self.settings.library)

    def _github(self) -> Iterator[tuple[str, int | None]]:
        """By its address, which the DNS firewall cannot hide; and its name, as look-ups alone can carry data out."""
        url = URL(self.settings.github_api_url)
        yield (address := socket.gethostbyname(url.host or "")), url.port
        if url.host and url.host != address:
            yield url.host, None


@contextmanager
def deployed(name: str) -> Iterator[Deployed]:
    """With the settings that its functions see, and not this machine's."""
    stack = Stack.named(Account(), name)
    with deployed_settings(all_parameters(stack.account, name), name) as settings:
        yield Deployed(settings, stack)
