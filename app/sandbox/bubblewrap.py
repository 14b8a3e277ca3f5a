"""Run the executor in a bubblewrap sandbox on this machine."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from app.home import private_folder
from app.redaction import hide
from app.sandbox import executor
from app.sandbox.capacity import checks_at_once
from app.sandbox.mounts import EXECUTOR, PYTHON, mounts
from app.sandbox.packages import PACKAGE_SECONDS, order_for, rattler_folder
from app.sandbox.proxy import proxy
from app.sandbox.setup_env import CA_VARIABLES, passwords_in, variables_for
from app.sandbox.shared_disk import SharedDisk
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
from pipeline.errors import Blocked, UserError
from pipeline.ports.sandbox import PackagesFailed, SetUp, SetUpFailed, Source
from pipeline.profile.model import RepoStep

_ISOLATION = (
    "--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --hostname sandbox "
    "--uid 1000 --gid 1000 --cap-drop ALL --clearenv --new-session --die-with-parent --as-pid-1 "
    "--proc /proc --dev /dev"
)
_LIBRARY = "/opt/frankie/lib"
_READ_ONLY = "--remount-ro /dev --remount-ro /"


class Bubblewrap:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._environments = private_folder(settings.home / "environments")
        scratches = private_folder(settings.home / "scratch")
        _remove_abandoned(scratches)
        self.scratch = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=scratches))
        self.mounts = mounts(settings, self.scratch)
        self.disk = SharedDisk(scratches)
        self.turns = asyncio.Semaphore(checks_at_once(settings))
        self._toolchains = fingerprint(self.mounts.path)

    def close(self) -> None:
        remove(self.scratch)

    def self_test(self) -> None:
        if not shutil.which("bwrap"):
            raise UserError(
                "The sandbox needs bubblewrap. "
                "Install it, for example with `apt install bubblewrap`."
            )
        command = self.command([], "git", "--version")
        done = subprocess.run(command, capture_output=True, text=True, env={})
        if done.returncode:
            raise UserError(
                f"The sandbox does not start: {done.stderr.strip()}\n"
                "It needs git, and unprivileged user namespaces. On Ubuntu 24.04 and later, "
                "allow them for bwrap with an AppArmor profile; in Docker, run with "
                "`--security-opt seccomp=unconfined --security-opt systempaths=unconfined`."
            )

    def command(self, binds: Sequence[str], *program: str) -> list[str]:
        """The command line that runs a program in a sandbox."""
        return [
            shutil.which("bwrap") or "bwrap",
            *_ISOLATION.split(),
            *binds,
            *self.mounts.arguments,
            *("--setenv", "PATH", self.mounts.path),
            *_READ_ONLY.split(),
            *program,
        ]

    @cached_property
    def has_overlays(self) -> bool:
        """Whether a sandbox can see a folder through an overlay, and so needs no copy of it.

        That takes bubblewrap 0.10, Linux 5.11, and a disk that is no overlay itself.
        """
        probe = Path(tempfile.mkdtemp(dir=self.scratch))
        lower = private_folder(probe / "lower")
        (lower / "folder").mkdir()
        command = self.command(_overlay(lower, probe, "/probe"), "rmdir", "/probe/folder")
        done = subprocess.run(command, capture_output=True, env={})
        remove(probe)
        return done.returncode == 0

    def folder_of(self, environment: str) -> Path:
        return self._environments / f"{environment}-{self._toolchains}"

    async def has(self, environment: str) -> bool:
        with suppress(FileNotFoundError):
            os.utime(self.folder_of(environment))  # Its age is the time since its last use.
            return True
        return False

    async def set_up(self, plan: SetUp) -> list[str] | None:
        packages = await self._packages(plan)
        binds = ["--ro-bind", str(packages), "/sandbox/env/packages"] if packages else []
        variables = variables_for(plan, self.settings)
        steps = [asdict(step) for step in plan.steps]
        request = {"operation": "set_up", "steps": steps, "variables": dict(plan.env)}
        async with aclosing(_Sandbox(self, plan.source, binds)) as sandbox:
            answer = await self._call_online(sandbox, request, plan.seconds, variables)
            if "error" in answer:
                raise SetUpFailed(hide(answer["error"], variables.values()))
            await sandbox.keep_environment(self.folder_of(plan.id), packages)
        return inputs_in(answer)

    async def _packages(self, plan: SetUp) -> Path | None:
        """The folder with the plan's conda packages, if it needs any.

        All repositories share it, so it is built in a sandbox that runs none of their code.
        """
        channel = self.settings.sandbox_conda_channel
        order = await asyncio.to_thread(order_for, plan.packages, self.mounts.path, channel)
        if not order:
            return None
        if not await self.has(order.id):
            binds = ["--ro-bind", str(rattler_folder()), f"{_LIBRARY}/rattler"]
            request = {"operation": "install_packages", **order.arguments(_LIBRARY)}
            async with aclosing(_Sandbox(self, plan.source, binds)) as sandbox:
                answer = await self._call_online(sandbox, request, PACKAGE_SECONDS, {})
                if "error" in answer:
                    raise PackagesFailed(hide(answer["error"], passwords_in(channel)))
                await sandbox.keep_environment(self.folder_of(order.id))
        return self.folder_of(order.id) / "packages"

    async def _call_online(
        self, sandbox: "_Sandbox", request: dict[str, Any], seconds: float, env: dict[str, str]
    ) -> dict[str, Any]:
        """Make a sandbox's first call, with a way to the network."""
        if self.settings.sandbox_ca_bundle:
            sandbox.binds += ["--ro-bind", str(self.settings.sandbox_ca_bundle), "/run/ca.pem"]
            env = dict.fromkeys(CA_VARIABLES, "/run/ca.pem") | env
        with tempfile.TemporaryDirectory() as short:  # A socket's path must be short.
            socket_file = Path(short, "proxy")
            sandbox.binds += ["--bind", str(socket_file), "/run/proxy"]
            async with proxy(socket_file, self.settings.sandbox_allow) as refused:
                answer = await sandbox.call(**request, seconds=seconds, env=env, proxy="/run/proxy")
        if "error" in answer:
            answer["error"] = str(answer["error"]) + _refusals(refused)
        return answer

    def open(
        self,
        source: Source,
        environment: str | None,
        patch: bytes = b"",
        services: tuple[RepoStep, ...] = (),
    ) -> "_Sandbox":
        if not environment:
            return _Sandbox(self, source, [], patch, services)
        folder = self.folder_of(environment)
        binds = ["--ro-bind", str(folder), "/sandbox/env"]
        return _Sandbox(self, source, binds, patch, services, folder / "products")


class _Sandbox(ExecutorClient):
    def __init__(
        self,
        host: Bubblewrap,
        source: Source,
        binds: list[str],
        patch: bytes = b"",
        services: Sequence[RepoStep] = (),
        products: Path | None = None,
    ) -> None:
        super().__init__(source, patch, services)
        self._host = host
        self.binds = binds
        self._products = products  # What set-up left in its tree, such as node_modules.
        self._folder: Path | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._has_turn = False

    async def keep_environment(self, destination: Path, packages: Path | None = None) -> None:
        """End the sandbox, and move what it installed to the destination.

        The packages join it as hard links, so it costs no disk and outlives their own folder.
        """
        await self._kill()
        if not self._folder:
            return
        built = self._folder / "env"
        if built.is_symlink():
            return
        if packages:
            await asyncio.to_thread(_link_copy, packages, built / "packages")
        if not destination.exists():
            built.rename(destination)

    async def aclose(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._host.turns.release()
        await self._kill()
        folder = self._folder
        if folder:
            self._folder = None
            with self._host.disk.making_room():
                await asyncio.to_thread(remove, _layers_of(folder))
                await asyncio.to_thread(remove, folder)

    async def _send(self, request: dict[str, Any]) -> dict[str, Any]:
        if not self._process:
            await self._start()
        # A model's commands must not wait for a whole suite. The turn is kept to the end, or other
        # runs would push in between the linter and the tests.
        if request["operation"] == "check" and not self._has_turn:
            self._has_turn = await self._host.turns.acquire()
        return await self._ask(request)

    async def _start(self) -> None:
        folder = Path(tempfile.mkdtemp(dir=self._host.scratch))
        self._folder = folder
        for name in ("work", "env", "home", "tmp"):
            (folder / name).mkdir()
        await self._source.bundle(folder / "source.bundle")
        self._process = await self._spawn(folder)

        env = {"PATH": self._host.mounts.path}
        self._write({"root": "/sandbox", "env": env, **limits(self._host.settings)})
        try:
            answer = await self._ask(self._check_out_request("/sandbox/source.bundle"))
        except (ValueError, ConnectionError) as error:
            raise Blocked(
                "The sandbox does not start. `frankie doctor` can tell the operator why."
            ) from error
        if "error" in answer:
            raise checkout_failed(answer["error"])

    async def _spawn(self, folder: Path) -> asyncio.subprocess.Process:
        binds = [
            *("--bind", str(folder), "/sandbox"),
            *("--bind", f"{folder}/tmp", "/tmp"),
            *self.binds,
            *await asyncio.to_thread(self._overlay_of_products, folder),
            *("--bind", f"{folder}/tmp", "/dev/shm"),  # Else it is memory that no limit counts.
        ]
        return await asyncio.create_subprocess_exec(
            *self._host.command(binds, *executor.command(str(PYTHON), EXECUTOR)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={},  # Bubblewrap's own variables would be readable from inside.
            limit=ANSWER_LIMIT,
            start_new_session=True,
        )

    def _overlay_of_products(self, folder: Path) -> list[str]:
        products = self._products
        # Set-up could have made it a link to any folder of this machine.
        if not products or products.is_symlink() or not products.is_dir():
            return []
        if not any(products.iterdir()) or not self._host.has_overlays:
            return []
        return _overlay(products, _layers_of(folder), "/sandbox/work")

    def _write(self, message: dict[str, Any]) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self._process and self._process.stdout and self._folder
        folder = self._folder
        began = time.monotonic()
        self._write(request)
        async with asyncio.timeout(time_limit(request)):
            line = await self._process.stdout.readline()
        await self._host.disk.raise_if_spoilt([folder, _layers_of(folder)], began, line)
        return dict(json.loads(line))

    async def _kill(self) -> None:
        process = self._process
        if not process:
            return
        self._process = None
        # At first, bubblewrap's child would outlive its parent. It is then either still in the
        # group, or ends with its input.
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        if process.stdin:
            process.stdin.close()
        await process.communicate()  # The pipe closes once all in the sandbox is dead.


def remove(folder: Path) -> None:
    """Delete a folder, with the read-only ones that package managers leave. No link is followed."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        shutil.rmtree(folder, ignore_errors=True)


def _layers_of(folder: Path) -> Path:
    """Where a sandbox's overlay keeps its changes. The sandbox itself must not reach in there."""
    return folder.with_name(f"{folder.name}-layers")


def _overlay(lower: Path, layers: Path, mount_point: str) -> list[str]:
    upper = private_folder(layers / "upper")
    work = private_folder(layers / "work")
    return ["--overlay-src", str(lower), "--overlay", str(upper), str(work), mount_point]


def _link_copy(folder: Path, mount_point: Path) -> None:
    try:
        mount_point.rmdir()  # This follows no link that set-up may have put there.
    except OSError as error:
        raise SetUpFailed("Set-up has moved the folder of the installed packages.") from error
    shutil.copytree(folder, mount_point, symlinks=True, copy_function=os.link)


def _remove_abandoned(scratches: Path) -> None:
    """Delete the scratch folders of Frankie processes that were killed."""
    for folder in scratches.iterdir():
        pid = folder.name.partition("-")[0]
        if not Path("/proc", pid).exists():
            remove(folder)


def _refusals(hosts: set[str]) -> str:
    if not hosts:
        return ""
    return f"\nRefused as not public: {', '.join(hosts)}. See FRANKIE_SANDBOX_ALLOW."
