"""Stands before ministack. It lists each call, can spoil the queue, and adds tenant isolation."""

import json
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from tests.aws.emulator import free_port
from tests.aws.tenants import Tenants

PAYLOAD_LIMIT = 6 << 20


@dataclass(frozen=True)
class Call:
    caller: str
    what: str
    body: bytes
    status: int
    refused: bool


class Gateway:
    def __init__(self, behind, folder, port=None):
        self.behind = behind
        self.port = port or free_port()
        self.tenants = Tenants(folder)
        self.url = f"http://127.0.0.1:{self.port}"
        self.calls = []
        self.sandbox_calls = []
        self.copies = 1  # Of each queue message.
        self.refusal = None  # The status and the error that a sandbox function answers with.
        self.on_message = self.on_sandbox_call = lambda body: None
        self.function_url = self.checks_rights = None

    @asynccontextmanager
    async def running(self):
        application = web.Application(client_max_size=1 << 30)
        application.router.add_route("*", "/{path:.*}", self._answer)
        runner = web.AppRunner(
            application, access_log=None, shutdown_timeout=0.1, auto_decompress=False
        )
        await runner.setup()
        async with aiohttp.ClientSession(
            auto_decompress=False, skip_auto_headers=["Content-Type"]
        ) as self._session:
            try:
                await web.TCPSite(runner, "127.0.0.1", self.port).start()
                yield self
            finally:
                self.tenants.recycle()
                await runner.cleanup()

    async def _answer(self, request):
        body = await request.read()
        if request.path in ("/webhook", "/slack", "/healthz"):
            return await self._pass_on(request, body, {"Host": self.function_url})
        if "X-Amz-Tenant-Id" in request.headers:
            return await self._invoke(request, body)
        if request.headers.get("X-Amz-Target") != "AmazonSQS.SendMessage":
            return await self._pass_on(request, body)
        response = web.json_response({"MessageId": "dropped"})
        for _ in range(self.copies):
            response = await self._pass_on(request, body)
            self.on_message(json.loads(body))
        return response

    async def _invoke(self, request, body):
        function = request.path.split("/")[3].rpartition("-")[2]
        tenant = request.headers["X-Amz-Tenant-Id"]
        if self.refusal:
            return web.json_response(
                {}, status=self.refusal[0], headers={"x-amzn-ErrorType": self.refusal[1]}
            )
        if self.checks_rights:
            trial = await self._pass_on(request, body, _DRY_RUN)
            if trial.status != 204:
                return trial
        event = json.loads(body)
        self.sandbox_calls.append((function, tenant, event))
        url = await self.tenants.url(function, tenant)
        async with self._session.post(
            url, data=body, headers={"X-Amz-Tenant-Id": tenant}
        ) as response:
            answer = await response.read()
        assert max(len(body), len(answer)) < PAYLOAD_LIMIT
        self.on_sandbox_call(event)
        failed = (
            response.status != 200
            or not answer.startswith(b"{")
            or "errorType" in json.loads(answer)
        )
        return web.Response(
            body=answer, headers={"X-Amz-Function-Error": "Unhandled"} if failed else {}
        )

    async def _pass_on(self, request, body, headers=None):
        url = URL(self.behind + request.raw_path, encoded=True)
        sent = dict(request.headers) | (headers or {})
        async with self._session.request(request.method, url, data=body, headers=sent) as response:
            answer = await response.read()
        caller = re.search(r"app/(\w+)", request.headers.get("User-Agent", ""))
        what = request.headers.get("X-Amz-Target") or f"{request.method} {request.path}"
        refused = response.status == 403 or (response.status == 400 and b"AccessDenied" in answer)
        self.calls.append(Call(caller[1] if caller else "", what, body, response.status, refused))
        kept = {
            name: value
            for name, value in response.headers.items()
            if name.lower() != "transfer-encoding"
        }
        return web.Response(status=response.status, body=answer, headers=kept)


_DRY_RUN = {"X-Amz-Invocation-Type": "DryRun"}
