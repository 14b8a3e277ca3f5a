"""What a bubblewrap sandbox sees of this machine: system programs and toolchains, read-only."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from uv import find_uv_bin

from app.sandbox.executor.browser import DRIVER
from app.settings import Settings, default_home

# The interpreter itself, and not Frankie's own environment.
PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
EXECUTOR = "/opt/frankie/executor"

_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64")
_ETC = (  # Not all of /etc, which holds keys and the operator's own registry settings.
    "alternatives ca-certificates chromium.d crypto-policies fonts java* ld.so.* localtime maven "
    "mime.types os-release perl pki/ca-trust pki/tls/certs protocols python3* services "
    "ssl/cert.pem ssl/certs ssl/openssl.cnf"
)
_OWN_ETC = {
    "passwd": "root:x:0:0::/root:/bin/sh\nfrankie:x:1000:1000::/sandbox/home:/bin/bash\n",
    "group": "root:x:0:\nfrankie:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    # DNS libraries need a server's address. A sandbox has no route to this one, which is reserved
    # for documentation, so they fail at once where on loopback they would wait.
    "resolv.conf": "nameserver 192.0.2.1\n",
}


@dataclass(frozen=True)
class Mounts:
    arguments: list[str]  # For bwrap.
    path: str  # The PATH inside.


def mounts(settings: Settings, etc: Path) -> Mounts:
    """`etc` is a folder in which to keep the sandbox's own files for /etc."""
    python = Path(sys.base_prefix).resolve()
    toolchains = [*settings.sandbox_toolchains, *_managed_versions()]
    visible = [*_system_paths(), python, *toolchains]

    binds = {str(path): str(path) for path in visible}
    binds[EXECUTOR] = str(Path(__file__).with_name("executor"))
    binds[str(DRIVER)] = str(_playwright_driver())
    binds["/opt/frankie/bin/uv"] = find_uv_bin()
    binds["/opt/frankie/bin/uvx"] = f"{find_uv_bin()}x"
    for name, content in _OWN_ETC.items():
        (etc / name).write_text(content)
        binds[f"/etc/{name}"] = str(etc / name)

    arguments = []
    for inside, outside in binds.items():
        arguments += ["--ro-bind-try", outside, inside]
    arguments += _hide_secrets(settings, visible)
    return Mounts(arguments, _search_path(python, toolchains))


def _playwright_driver() -> Path:
    """Found without importing Playwright, which only a sandbox runs."""
    spec = find_spec("playwright")
    assert spec and spec.origin
    return Path(spec.origin).with_name("driver")


def _system_paths() -> Iterator[Path]:
    for name in _SYSTEM:
        yield Path("/", name)
    yield Path("/sys/devices/system/cpu/possible")  # MongoDB does not start without it.
    for pattern in _ETC.split():
        yield from Path("/etc").glob(pattern)


def _hide_secrets(settings: Settings, visible: list[Path]) -> list[str]:
    """Arguments that cover Frankie's home and key, if they lie in a visible folder."""
    # An evaluation works in a home of its own, while the keys are still in the operator's.
    secrets = dict.fromkeys((default_home(), settings.home, settings.private_key_file))
    arguments = []
    for secret in secrets:
        if not secret or not secret.exists():
            continue
        real = secret.resolve()
        if any(real.is_relative_to(path) for path in visible):
            arguments += ["--tmpfs"] if real.is_dir() else ["--ro-bind", os.devnull]
            arguments.append(str(real))
    return arguments


def _search_path(python: Path, toolchains: list[Path]) -> str:
    """The PATH inside. Toolchains that are on the operator's own come first."""
    path = ["/opt/frankie/bin"]
    for entry in os.get_exec_path():
        if any(Path(entry).is_relative_to(folder) for folder in toolchains):
            path.append(entry)
    path += [f"{folder}/bin" for folder in (python, *toolchains)]
    path += ["/usr/local/bin", "/usr/bin", "/bin", "/usr/local/go/bin"]
    return ":".join(dict.fromkeys(path))


def _managed_versions() -> Iterator[Path]:
    """The versions that pyenv, nvm, rustup and rbenv have installed, newest first.

    The managers' own folders are left out, as they hold credentials.
    """
    managers = (
        ("PYENV_ROOT", ".pyenv", "versions"),
        ("NVM_DIR", ".nvm", "versions/node"),
        ("RUSTUP_HOME", ".rustup", "toolchains"),
        ("RBENV_ROOT", ".rbenv", "versions"),
    )
    for variable, default, versions in managers:
        folder = Path(os.environ.get(variable, Path.home() / default), versions)
        if os.access(folder, os.R_OK):
            yield from sorted(folder.iterdir(), key=_version, reverse=True)


def _version(folder: Path) -> tuple[bool, list[int]]:
    numbers = [int(number) for number in re.findall(r"\d+", folder.name)]
    return folder.name.startswith("stable"), numbers
