"""The sandbox function under AWS's runtime emulator, with a bubblewrap for each tenant's VM.

It lacks what Lambda lacks or may lack: the subreaper call, `pidfd_open`, /dev/shm and /dev/fd.
"""

import errno
import platform
import struct
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from uv import find_uv_bin

from evals.world import until
from tests.aws.emulator import ROOT, free_port, listens, make, process_group

_MACHINE = platform.machine().replace("aarch64", "arm64")
RIE = ROOT / f".cache/rie/samcli/local/rapid/aws-lambda-rie-{_MACHINE}"


class Tenants:
    def __init__(self, folder):
        make(".cache/rie/ready")
        self._folder = folder
        self._ports = {}
        self._running = ExitStack()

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
        port = free_port()
        disk = tempfile.mkdtemp(prefix="tenant-", dir=self._folder)
        machine = ["bwrap", "--unshare-user", "--unshare-pid", "--uid", "993", "--die-with-parent"]
        machine += ["--ro-bind", "/", "/", "--proc", "/proc", "--tmpfs", "/dev"]
        for device in ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"):
            machine += ["--dev-bind", device, device]
        machine += ["--remount-ro", "/dev", "--bind", disk, "/tmp", "--ro-bind", ROOT, ROOT]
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
        with tempfile.TemporaryFile() as rules:
            rules.write(_seccomp_rules())
            rules.seek(0)
            command = [*machine, "--seccomp", str(rules.fileno()), emulator, *ports, *runtime]
            self._running.enter_context(
                process_group(command, env=env, cwd=ROOT, pass_fds=[rules.fileno()], **quiet)
            )
        return port


def _seccomp_rules():
    """A BPF program that answers EPERM to `pidfd_open` and to `prctl(PR_SET_CHILD_SUBREAPER)`."""
    load = 0x20
    jump_if_equal = 0x15
    give = 0x06
    prctl = {"x86_64": 157, "aarch64": 167}[platform.machine()]
    program = [  # The operation, how far to jump if true and if false, and the operand.
        (load, 0, 0, 0),  # The call's number.
        (jump_if_equal, 3, 0, 434),  # pidfd_open
        (jump_if_equal, 0, 3, prctl),
        (load, 0, 0, 16),  # Its first argument.
        (jump_if_equal, 0, 1, 36),  # PR_SET_CHILD_SUBREAPER
        (give, 0, 0, 0x0005_0000 | errno.EPERM),
        (give, 0, 0, 0x7FFF_0000),  # Allow.
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def is_running(name):
    def command(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return any(
        command(process).startswith(name.encode()) for process in Path("/proc").glob("[0-9]*")
    )
