"""The little that a bubblewrap sandbox sees of this machine: system programs and toolchains, read-only."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from app.settings import Settings, default_home

PYTHON = Path(
    getattr(sys, "_base_executable", sys.executable)
).resolve()  # Not Frankie's own environment.
EXECUTOR = "/opt/frankie/executor"

_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64")
_ETC = (  # Not all of /etc, which holds keys and the operator's own registry settings.
    "alternatives ca-certificates crypto-policies fonts java* ld.so.* localtime maven mime.types os-release perl "
    "pki/ca-trust pki/tls/certs protocols python3* services ssl/cert.pem ssl/certs ssl/openssl.cnf"
)
_OWN_ETC = {
    "passwd": "root:x:0:0::/root:/bin/sh\nfrankie:x:1000:1000::/sandbox/home:/bin/bash\n",
    "group": "root:x:0:\nfrankie:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
}


@dataclass(frozen=True)
class Mounts:
    arguments: list[str]
    path: str


def mounts(settings: Settings, etc: Path) -> Mounts:
    """`etc` is a folder in which to keep the sandbox's own files for /etc."""
    folders = [Path(sys.base_prefix).resolve(), *settings.sandbox_toolchains, *_managed_versions()]
    visible = [
        *(Path("/", name) for name in _SYSTEM),
        *(path for pattern in _ETC.split() for path in Path("/etc").glob(pattern)),
        *folders,
    ]
    binds = {str(path): str(path) for path in visible}
    binds |= {
        EXECUTOR: str(Path(__file__).with_name("executor")),
        "/opt/frankie/bin/uv": find_uv_bin(),
    }
    for name, content in _OWN_ETC.items():
        (etc / name).write_text(content)
        binds[f"/etc/{name}"] = str(etc / name)
    arguments = [
        word for inside, outside in binds.items() for word in ("--ro-bind-try", outside, inside)
    ]
    # An evaluation works in a home of its own, while the keys are still in the operator's.
    for secret in filter(
        None, dict.fromkeys((default_home(), settings.home, settings.private_key_file))
    ):
        if secret.exists() and any(secret.resolve().is_relative_to(path) for path in visible):
            cover = ["--tmpfs"] if secret.is_dir() else ["--ro-bind", os.devnull]
            arguments += [*cover, str(secret.resolve())]
    chosen = [
        entry
        for entry in os.get_exec_path()
        if any(Path(entry).is_relative_to(f) for f in folders[1:])
    ]
    path = [
        "/opt/frankie/bin",
        *chosen,
        *(f"{folder}/bin" for folder in folders),
        "/usr/local/bin:/usr/bin:/bin",
    ]
    return Mounts(arguments, ":".join(dict.fromkeys([*path, "/usr/local/go/bin"])))


def _managed_versions() -> Iterator[Path]:
    """Newest first. Only the versions: their managers' own folders hold credentials."""
    home, env = Path.home(), os.environ
    for folder in (
        Path(env.get("PYENV_ROOT", home / ".pyenv"), "versions"),
        Path(env.get("NVM_DIR", home / ".nvm"), "versions/node"),
        Path(env.get("RUSTUP_HOME", home / ".rustup"), "toolchains"),
        Path(env.get("RBENV_ROOT", home / ".rbenv"), "versions"),
    ):
        if os.access(folder, os.R_OK):
            yield from sorted(folder.iterdir(), key=_version, reverse=True)


def _version(folder: Path) -> tuple[bool, list[int]]:
    return folder.name.startswith("stable"), [
        int(number) for number in re.findall(r"\d+", folder.name)
    ]
