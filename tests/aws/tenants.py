"""The sandbox function under AWS's runtime emulator. A bubblewrap with its own /tmp stands in for each tenant's VM."""

import platform
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from uv import find_uv_bin

from evals.world import until
from tests.aws.emulator import ROOT, free_port, listens, make, process_group

RIE = (
    ROOT
    / f".cache/rie/samcli/local/rapid/aws-lambda-rie-{platform.machine().replace('aarch64', 'arm64')}"
)


class Tenants:
    def __init__(self, folder):
        make(".cache/rie/ready")
        self._folder, self._ports, self._running = folder, {}, ExitStack()

    async def url(self, function, tenant):
        if (function, tenant) not in self._ports:
            self._ports[function, tenant] = self._start()
        port = self._ports[function, tenant]
        await until(lambda: listens(port))
        return f"http://127.0.0.1:{port}/2015-03-31/functions/function/invocations"

    def recycle(self):
        """As Lambda may, at any time."""
        self._running.close()
        self._ports.clear()

    def _start(self):
        port, disk = free_port(), tempfile.mkdtemp(prefix="tenant-", dir=self._folder)
        machine = [
            "bwrap",
            "--unshare-user",
            "--unshare-pid",
            "--uid",
            "993",
            "--die-with-parent",
            "--ro-bind",
            "/",
            "/",
        ]
        machine += [
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--bind",
            disk,
            "/tmp",
            "--ro-bind",
            ROOT,
            ROOT,
        ]
        emulator = RIE.resolve()  # The cache may be a link into /tmp, which the tenant's hides.
        machine += ["--ro-bind", emulator, emulator]
        ports = ["--runtime-interface-emulator-address", f"127.0.0.1:{port}"]
        ports += ["--runtime-api-address", f"127.0.0.1:{free_port()}"]
        runtime = [sys.executable, "-m", "awslambdaric", "handlers.aws.sandbox.handle"]
        env = {
            "PATH": f"{sys.base_prefix}/bin:/usr/bin:/bin:{Path(find_uv_bin()).parent}",
            "AWS_SECRET_ACCESS_KEY": "the-roles-own",
        }
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._running.enter_context(
            process_group([*machine, emulator, *ports, *runtime], env=env, cwd=ROOT, **quiet)
        )
        return port


def is_running(name):
    def command(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return any(
        command(process).startswith(name.encode()) for process in Path("/proc").glob("[0-9]*")
    )
