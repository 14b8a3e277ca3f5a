"""The webhook under load, beside Probot."""

import asyncio
import gc
import hmac
import json
import os
import re
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path
from statistics import median, quantiles
from urllib.parse import urlsplit
from uuid import uuid4

from app.store.sqlite import SqliteStore
from evals.bench.rig import PEERS, Measurement, Rig, cpu_of, rigged
from evals.bench.workload import SPEC, repository
from evals.processes import listener
from evals.simulator.github import payloads
from evals.simulator.github.pull import Pull
from evals.world import until
from pipeline.ports.store import Address, RunKey, Signal

CONNECTIONS = 32
BODY_BYTES = 25_000
WARM_UP = 3
ROUNDS = 5
EVENTS = 4000
PROBOTS = ("server", "middleware")


async def unconcerned() -> AsyncIterator[Measurement]:
    """Events that concern no run. The first rounds are a warm-up, as Node compiles its hot code."""
    async with rigged() as rig, rig.served() as server, AsyncExitStack() as peers:
        request = _request(rig, repository(rig).open_pr(SPEC))
        sides = [(server, rig.github.webhook_url)]
        program = str(Path(__file__).with_name("peers") / "probot.cjs")
        env = _probot_settings(rig)
        sides += [
            await peers.enter_async_context(listener("node", program, way, env=env))
            for way in PROBOTS
        ]
        rounds = []
        for _ in range(WARM_UP + ROUNDS):
            rounds.append([await _rate(url, side.pid, request) for side, url in sides])
    ours, *others = (sorted(side)[ROUNDS // 2] for side in zip(*rounds[WARM_UP:], strict=True))
    for way, theirs in zip(PROBOTS, others, strict=True):
        figure = "{:,.0f} ({:.0f} µs of CPU each) against {:,.0f} ({:.0f}): ".format(*ours, *theirs)
        yield Measurement(
            f"signed 25 KB events that concern no run, per second, beside Probot's {way}",
            f"{figure}{ours[0] / theirs[0]:.1f}x",
            "twice Probot's",
            ours[0] >= 2 * theirs[0],
        )


async def stored() -> AsyncIterator[Measurement]:
    """Events about 32 runs, which the workers look at meanwhile. The server is killed amid them."""
    async with rigged() as rig:
        repo = repository(rig)
        repo.ci.automatic = False
        async with rig.served() as server:
            pulls = [repo.open_pr(SPEC) for _ in range(CONNECTIONS)]
            for pull in pulls:
                pull.comment("/frankie status")
            await rig.rest(server)
            load = _Load(rig.github.webhook_url, [_request(rig, pull) for pull in pulls], 202)
            sending = asyncio.create_task(load.send(2 * EVENTS))
            await until(lambda: len(load.answered) >= EVENTS or sending.done(), 120)
            server.kill()
            await server.wait()
            with suppress(ConnectionError, asyncio.IncompleteReadError):
                await sending
        lost = await _lost(rig, pulls, load.answered)
    p99 = 1000 * quantiles(load.seconds, n=100)[-1]
    p50 = 1000 * median(load.seconds)
    figure = f"p50 {p50:.0f} ms, p99 {p99:.0f} ms; {lost} of {len(load.answered):,} lost"
    target = "p99 under 50 ms, none lost across `kill -9`"
    yield Measurement(
        f"events that must be stored first, {CONNECTIONS} connections",
        figure,
        target,
        p99 < 50 and not lost,
    )


async def _lost(rig: Rig, pulls: Sequence[Pull], answered: Iterable[tuple[int, str]]) -> int:
    """The store refuses a delivery that it has."""
    addresses = [
        Address(RunKey(p.repo.id, p.number), rig.github.installation, p.repo.name) for p in pulls
    ]
    with closing(SqliteStore(rig.settings().store_file)) as store:
        return sum(
            [
                await store.signal(Signal(addresses[which], id, creates=True), 0)
                for which, id in answered
            ]
        )


class _Load:
    """HTTP by hand, as a client library would cost more than the servers that it measures."""

    def __init__(self, url: str, requests: Sequence[tuple[bytes, bytes]], status: int) -> None:
        self._port = urlsplit(url).port
        self._requests = requests
        self._status = status
        self.answered: list[tuple[int, str]] = []  # Which request, with what delivery id.
        self.seconds: list[float] = []

    async def send(self, count: int) -> None:
        gc.freeze()  # This process must not pause, as its pauses would be charged to the server.
        numbers = iter(range(count))
        for ending in await asyncio.gather(
            *(self._on_one(numbers) for _ in range(CONNECTIONS)), return_exceptions=True
        ):
            if ending:
                raise ending

    async def _on_one(self, numbers: Iterator[int]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        with closing(writer):
            for number in numbers:
                which = number % len(self._requests)
                id = str(uuid4())
                began = time.perf_counter()
                before, after = self._requests[which]
                writer.write(before + id.encode() + after)
                head = await reader.readuntil(b"\r\n\r\n")
                assert int(head[9:12]) == self._status, head
                length = re.search(rb"(?i)content-length: (\d+)", head)
                await (
                    reader.readexactly(int(length[1])) if length else reader.readuntil(b"0\r\n\r\n")
                )
                self.seconds.append(time.perf_counter() - began)
                self.answered.append((which, id))


async def _rate(url: str, pid: int, request: tuple[bytes, bytes]) -> tuple[float, float]:
    """Events a second, and microseconds of the server's CPU an event."""
    began = time.perf_counter()
    cpu = cpu_of(pid)
    await _Load(url, [request], 200).send(EVENTS)
    return EVENTS / (time.perf_counter() - began), 1e6 * (cpu_of(pid) - cpu) / EVENTS


def _request(rig: Rig, pull: Pull) -> tuple[bytes, bytes]:
    """The bytes before the delivery id, and after. As in GitHub's own, the body is mostly URLs."""
    links = {
        f"link_{n}_url": f"{payloads.api_url(pull.repo, f'resource/{n}')}{{/id}}"
        for n in range(BODY_BYTES // 242)
    }
    repo = payloads.repository(pull.repo) | links
    about = payloads.pull_request(pull)
    event = {
        "action": "edited",
        "pull_request": about | {side: about[side] | {"repo": repo} for side in ("head", "base")},
        "repository": repo,
        "sender": payloads.user("maintainer"),
        "installation": {"id": rig.github.installation},
    }
    body = json.dumps(event, separators=(",", ":")).encode().ljust(BODY_BYTES)
    signature = hmac.digest(rig.github.webhook_secret.encode(), body, "sha256").hex()
    head = (
        "POST /webhook HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\nX-GitHub-Event: pull_request\r\n"
        f"X-Hub-Signature-256: sha256={signature}\r\nX-GitHub-Delivery: "
    )
    return head.encode(), b"\r\n\r\n" + body


def _probot_settings(rig: Rig) -> dict[str, str]:
    return {
        "PATH": os.environ["PATH"],
        "NODE_PATH": str(PEERS / "node_modules"),
        "NODE_ENV": "production",
        "LOG_LEVEL": "warn",
        "APP_ID": str(rig.github.app_id),
        "PRIVATE_KEY": rig.github.private_key.decode(),
        "WEBHOOK_SECRET": rig.github.webhook_secret,
        "GHE_HOST": urlsplit(rig.github.url).netloc,
        "GHE_PROTOCOL": "http",
    }
