"""Run the executor in the two sandbox functions: set-up, with a network, and work, without."""

import asyncio
import json
import os
import tempfile
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from app.aws.account import Refused
from app.aws.stack import Stack
from app.home import private_folder
from app.redaction import hide
from app.sandbox.lambda_guest import BUNDLE, INLINE
from app.sandbox.packages import PACKAGE_SECONDS, order_for, rattler_folder
from app.sandbox.setup_env import CA_VARIABLES, passwords_in, variables_for
from app.sandbox.toolchains import fingerprint
from app.sandbox.transport import (
    ANSWER_LIMIT,
    ExecutorClient,
    checkout_failed,
    inputs_in,
    limits,
    time_limit,
)
from app.settings import Settings
from pipeline.errors import Unavailable
from pipeline.ports.sandbox import PackagesFailed, SetUp, SetUpFailed, Source
from pipeline.profile.model import RepoStep

URL_SECONDS = 960  # A function's longest life, and a little.
AFRESH = (
    "\n[The sandbox was laid out afresh before this call. "
    "Files that were not part of your change are gone.]"
)

_TOOLCHAINS = fingerprint(os.environ["PATH"])  # A step runs from the same image as its sandboxes.
# Not the loop's own pool, or a step's end would wait for a cancelled call.
_invoke_pool = ThreadPoolExecutor(64, "sandbox")


class LambdaSandboxes:
    def __init__(self, stack: Stack, settings: Settings) -> None:
        self.stack = stack
        self.settings = settings

    async def has(self, environment: str) -> bool:
        try:
            await self.s3("head_object", _environment_key(environment))
        except Refused as error:
            if error.code == "404":
                return False
            raise
        return True

    async def set_up(self, plan: SetUp) -> list[str] | None:
        packages = await self._packages(plan)
        variables = variables_for(plan, self.settings)
        async with aclosing(_Sandbox(self, plan.source, packages, keep=plan.id)) as sandbox:
            answer = await sandbox.call(
                "set_up",
                steps=[asdict(step) for step in plan.steps],
                seconds=plan.seconds,
                env=self._trust() | variables,
                variables=dict(plan.env),
            )
        if "error" in answer:
            raise SetUpFailed(hide(str(answer["error"]), variables.values()))
        return inputs_in(answer)

    async def _packages(self, plan: SetUp) -> str | None:
        """The environment with the plan's conda packages, from which its set-up starts.

        All repositories share it, so it is built in a sandbox that runs none of their code.
        """
        channel = self.settings.sandbox_conda_channel
        order = await asyncio.to_thread(order_for, plan.packages, os.environ["PATH"], channel)
        if not order:
            return None
        if not await self.has(order.id):
            arguments = order.arguments(str(rattler_folder().parent))
            async with aclosing(_Sandbox(self, plan.source, keep=order.id)) as sandbox:
                answer = await sandbox.call(
                    "install_packages", seconds=PACKAGE_SECONDS, env=self._trust(), **arguments
                )
            if "error" in answer:
                raise PackagesFailed(hide(str(answer["error"]), passwords_in(channel)))
        return order.id

    def _trust(self) -> dict[str, str]:
        bundle = self.settings.sandbox_ca_bundle  # A file in the image, as the step sees it.
        return dict.fromkeys(CA_VARIABLES, str(bundle)) if bundle else {}

    def open(
        self,
        source: Source,
        environment: str | None,
        patch: bytes = b"",
        services: tuple[RepoStep, ...] = (),
    ) -> "_Sandbox":
        return _Sandbox(self, source, environment, patch, services)

    async def s3(self, operation: str, key: str, **parameters: Any) -> dict[str, Any]:
        call = self.stack.account.call
        return await asyncio.to_thread(
            call, "s3", operation, Bucket=self.stack.bucket, Key=key, **parameters
        )

    def presign(self, operation: str, key: str, **parameters: Any) -> str:
        parameters |= {"Bucket": self.stack.bucket, "Key": key}
        s3 = self.stack.account.client("s3")
        return str(s3.generate_presigned_url(operation, parameters, URL_SECONDS))


class _Sandbox(ExecutorClient):
    """A tenant of its own, and so a virtual machine that nothing else has used or will."""

    def __init__(
        self,
        host: LambdaSandboxes,
        source: Source,
        environment: str | None = None,
        patch: bytes = b"",
        services: Sequence[RepoStep] = (),
        keep: str | None = None,
    ) -> None:
        super().__init__(source, patch, services)
        self._host = host
        self._environment = environment
        self._keep = keep  # The id under which to store what set-up installs.
        self._forget_tenant()

    def _forget_tenant(self) -> None:
        self._tenant = ""
        self._calls = 0
        self._busy = False

    async def aclose(self) -> None:
        stop = self._key("stop")
        was_busy = self._busy
        self._forget_tenant()
        if was_busy:
            with suppress(Unavailable):  # Then the command ends at its own limit.
                await self._host.s3("put_object", stop)

    async def _send(self, request: dict[str, Any]) -> dict[str, Any]:
        if not self._tenant:
            self._tenant = uuid.uuid4().hex
            await self._upload_source()
        async with asyncio.timeout(time_limit(request)):
            event = await self._event(request)
            reply = await self._invoke(event)
        text = reply.get("answer") or await self._stored_answer()
        answer = dict(json.loads(text))
        if self._calls == 1 or reply.get("was_warm"):
            return answer
        return _after_recycling(answer)

    async def _upload_source(self) -> None:
        scratch = private_folder(self._host.settings.home / "scratch")
        with tempfile.NamedTemporaryFile(dir=scratch) as bundle:
            await self._source.bundle(Path(bundle.name))
            await self._host.s3("put_object", self._key("source"), Body=bundle.file)

    async def _event(self, request: dict[str, Any]) -> dict[str, Any]:
        """The function's input. It has all that a new machine needs, as Lambda may use one."""
        self._calls += 1
        order = json.dumps(
            {
                "limits": limits(self._host.settings),
                "check_out": self._check_out_request(BUNDLE),
                "request": request,
            }
        )
        event = {
            "after": self._key(self._calls - 1),
            "call": self._key(self._calls),
            "urls": self._urls(),
        }
        if len(order) <= INLINE:
            return event | {"order": order}
        await self._host.s3("put_object", self._key("order"), Body=order.encode())
        return event

    def _urls(self) -> dict[str, str]:
        presign = self._host.presign
        urls = {
            name: presign("get_object", self._key(name)) for name in ("source", "order", "stop")
        }
        urls["answer"] = presign("put_object", self._key("answer"))
        if self._environment:
            urls["environment"] = presign("get_object", _environment_key(self._environment))
        if self._keep:  # The condition is signed, so the holder of the URL cannot leave it out.
            urls["keep"] = presign("put_object", _environment_key(self._keep), IfNoneMatch="*")
        return urls

    async def _invoke(self, event: dict[str, Any]) -> dict[str, Any]:
        stack = self._host.stack
        self._busy = True
        function = stack.function("setup" if self._keep else "work")
        options = {"FunctionName": function, "TenantId": self._tenant, "Payload": json.dumps(event)}
        invoke = partial(stack.account.call, "lambda", "invoke", **options)
        response = await asyncio.get_running_loop().run_in_executor(_invoke_pool, invoke)
        if "FunctionError" in response:
            raise ConnectionError
        reply = dict(json.loads(response["Payload"]))
        if "died" in reply:
            raise ConnectionError
        self._busy = False
        if "checkout_failed" in reply:
            raise checkout_failed(reply["checkout_failed"])
        if "transfer_failed" in reply:
            # Such as an environment that has just expired, which the next try builds again.
            reason = str(reply["transfer_failed"])[:200]
            raise Unavailable(f"the sandbox could not move its files: {reason}")
        return reply

    async def _stored_answer(self) -> bytes:
        key = self._key("answer")
        try:
            stored = await self._host.s3("get_object", key, Range=f"bytes=0-{ANSWER_LIMIT}")
        except Refused as error:
            raise ValueError from error
        return bytes(stored["Body"])

    def _key(self, name: object) -> str:
        return f"sandboxes/{self._tenant}/{name}"


def _after_recycling(answer: dict[str, Any]) -> dict[str, Any]:
    if answer.get("exit"):  # A check may have failed only for want of what an earlier one built.
        raise Unavailable("Lambda replaced the sandbox between two checks")
    if "output" in answer:
        return answer | {"output": f"{answer['output']}{AFRESH}"}
    return answer


def _environment_key(environment: str) -> str:
    return f"environments/{environment}-{_TOOLCHAINS}.tar.gz"
