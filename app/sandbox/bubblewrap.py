"""Carry the executor's requests into a bubblewrap sandbox on this machine."""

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
from pathlib import Path
from typing import Any

from app.home import private_folder
from app.redaction import hide
from app.sandbox import executor
from app.sandbox.mounts import EXECUTOR, PYTHON, mounts
from app.sandbox.proxy import proxy
from app.sandbox.setup_env import CA_VARIABLES, variables_for
from app.sandbox.shared_disk import SharedDisk
from app.sandbox.toolchains import fingerprint
from app.sandbox.transport import ANSWER_LIMIT, GRACE_SECONDS, Carried, limits, not_laid
from app.settings import Settings
from pipeline.errors import Blocked, UserError
from pipeline.ports.sandbox import SetUp, SetUpFailed, Source
from pipeline.profile.model import RepoStep

_ISOLATION = (
    "--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --hostname sandbox --uid 1000 --gid 1000 "
    "--cap-drop ALL --clearenv --new-session --die-with-parent --as-pid-1 --proc /proc --dev /dev"
)


class Bubblewrap:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._environments = private_folder(settings.home / "environments")
        scratches = private_folder(settings.home / "scratch")
        for folder in scratches.iterdir():
            if not Path(
                "/proc", folder.name.partition("-")[0]
            ).exists():  # Left by a Frankie that was killed.
                remove(folder)
        self.scratch = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=scratches))
        self.mounts = mounts(settings, self.scratch)
        self.disk = SharedDisk(self.scratch)
        self._toolchains = fingerprint(self.mounts.path)

    def close(self) -> None:
        remove(self.scratch)

    def self_test(self) -> None:
        if not shutil.which("bwrap"):
            raise UserError(
                "The sandbox needs bubblewrap. Install it, for example with `apt install bubblewrap`."
            )
        done = subprocess.run(
            self.command([], "git", "--version"), capture_output=True, text=True, env={}
        )
        if done.returncode:
            raise UserError(
                f"The sandbox does not start: {done.stderr.strip()}\nIt needs git, and unprivileged user namespaces. "
                "On Ubuntu 24.04 and later, allow them for bwrap with an AppArmor profile; in Docker, run with "
                "`--security-opt seccomp=unconfined --security-opt systempaths=unconfined`."
            )

    def command(self, binds: Sequence[str], *program: str) -> list[str]:
        options = [
            *_ISOLATION.split(),
            *binds,
            *self.mounts.arguments,
            "--setenv",
            "PATH",
            self.mounts.path,
        ]
        return [
            shutil.which("bwrap") or "bwrap",
            *options,
            "--remount-ro",
            "/dev",
            "--remount-ro",
            "/",
            *program,
        ]

    def folder_of(self, environment: str) -> Path:
        return self._environments / f"{environment}-{self._toolchains}"

    async def has(self, environment: str) -> bool:
        with suppress(FileNotFoundError):
            os.utime(self.folder_of(environment))  # Its age is the time since its last use.
            return True
        return False

    async def set_up(self, plan: SetUp) -> None:
        variables = variables_for(plan.repo, self.settings.sandbox_setup_env)
        with tempfile.TemporaryDirectory() as short:  # A socket's path must be short.
            binds, trust = ["--bind", f"{short}/proxy", "/run/proxy"], {}
            if bundle := self.settings.sandbox_ca_bundle:
                binds += ["--ro-bind", str(bundle), "/run/ca.pem"]
                trust = dict.fromkeys(CA_VARIABLES, "/run/ca.pem")
            sandbox = _Sandbox(self, plan.source, binds)
            async with (
                proxy(Path(short, "proxy"), self.settings.sandbox_allow) as refused,
                aclosing(sandbox),
            ):
                steps = [asdict(step) for step in plan.steps]
                answer = await sandbox.call(
                    "set_up",
                    steps=steps,
                    seconds=plan.seconds,
                    env=trust | variables,
                    proxy="/run/proxy",
                )
                if "error" in answer:
                    hint = (
                        f"\nRefused as not public: {', '.join(refused)}. See FRANKIE_SANDBOX_ALLOW."
                        * bool(refused)
                    )
                    raise SetUpFailed(hide(str(answer["error"]), variables.values()) + hint)
                await sandbox.keep_environment(self.folder_of(plan.id))

    def open(
        self,
        source: Source,
        environment: str | None,
        patch: bytes = b"",
        services: tuple[RepoStep, ...] = (),
    ) -> "_Sandbox":
        binds = (
            ["--ro-bind", str(self.folder_of(environment)), "/sandbox/env"] if environment else []
        )
        return _Sandbox(self, source, binds, patch, services)


class _Sandbox(Carried):
    def __init__(
        self,
        host: Bubblewrap,
        source: Source,
        binds: list[str],
        patch: bytes = b"",
        services: Sequence[RepoStep] = (),
    ) -> None:
        super().__init__(source, patch, services)
        self._host, self._binds = host, binds
        self._folder: Path | None = None
        self._process: asyncio.subprocess.Process | None = None

    async def _carry(self, request: dict[str, Any]) -> dict[str, Any]:
        if not self._process:
            await self._start()
        return await self._ask(request)

    async def keep_environment(self, place: Path) -> None:
        await self._kill()
        if self._folder and not (built := self._folder / "env").is_symlink() and not place.exists():
            built.rename(place)

    async def aclose(self) -> None:
        await self._kill()
        if folder := self._folder:
            self._folder = None
            await asyncio.to_thread(remove, folder)

    async def _start(self) -> None:
        settings = self._host.settings
        self._folder = folder = Path(tempfile.mkdtemp(dir=self._host.scratch))
        for name in ("work", "env", "home", "tmp"):
            (folder / name).mkdir()
        await self._source.bundle(folder / "source.bundle")
        binds = ["--bind", str(folder), "/sandbox", "--bind", f"{folder}/tmp", "/tmp", *self._binds]
        binds += [
            "--bind",
            f"{folder}/tmp",
            "/dev/shm",
        ]  # Else it would be memory that no limit counts.
        command = self._host.command(binds, *executor.command(str(PYTHON), EXECUTOR))
        # No environment: bubblewrap's own would be readable from inside.
        self._process = await asyncio.create_subprocess_exec(
            *command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={},
            limit=ANSWER_LIMIT,
            start_new_session=True,
        )
        self._send(
            {"root": "/sandbox", "env": {"PATH": self._host.mounts.path}, **limits(settings)}
        )
        try:
            answer = await self._ask(self._lay("/sandbox/source.bundle"))
        except (ValueError, ConnectionError) as error:
            raise Blocked(
                "The sandbox does not start. `frankie doctor` can tell the operator why."
            ) from error
        if "error" in answer:
            raise not_laid(answer["error"])

    def _send(self, message: dict[str, Any]) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self._process and self._process.stdout and self._folder
        folder, began = self._folder, time.monotonic()
        self._send(request)
        async with asyncio.timeout(request.get("seconds", 0) + GRACE_SECONDS):
            line = await self._process.stdout.readline()
        await self._host.disk.vouch_for(folder, began)
        return dict(json.loads(line))

    async def _kill(self) -> None:
        if process := self._process:
            self._process = None
            # At first bubblewrap's child would outlive its parent. It is still in the group, or ends with its input.
            with suppress(ProcessLookupError):
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
            if process.stdin:
                process.stdin.close()
            await process.communicate()  # The pipe closes once all in the sandbox is dead.


def remove(folder: Path) -> None:
    """Package managers leave read-only folders behind. Neither step follows a link."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        shutil.rmtree(folder, ignore_errors=True)
