"""Build the webhook function's zip for this Python and processor, and print their osls params."""

import compileall
import platform
import py_compile
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
PACKAGES = ("guardrails", "pipeline", "app", "handlers")
IS_ARM = platform.machine() in ("arm64", "aarch64")


def build(archive: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _install(folder)
        for package in PACKAGES:
            shutil.copytree(
                ROOT / package, Path(folder, package), ignore=shutil.ignore_patterns("__pycache__")
            )
        # Lambda cannot keep bytecode, and a zip's times are too coarse to check it by.
        unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
        compileall.compile_dir(folder, quiet=2, invalidation_mode=unchecked, stripdir=folder)
        shutil.make_archive(str(archive.with_suffix("")), "zip", folder)


def _install(folder: str) -> None:
    machine = "aarch64" if IS_ARM else "x86_64"
    glibc = "2_17" if sys.version_info < (3, 12) else "2_34"  # That of Lambda's runtime.
    linux = f"{machine}-manylinux_{glibc}"
    options = [
        "--python",
        sys.executable,
        "--python-platform",
        linux,
        "--only-binary",
        ":all:",
        "--link-mode",
        "copy",
    ]
    wanted = ["--group", "aws-webhook", "--constraint", "requirements.lock"]
    subprocess.run(
        [find_uv_bin(), "pip", "install", "-q", "--target", folder, *options, *wanted],
        cwd=ROOT,
        check=True,
    )


if __name__ == "__main__":
    build(Path(sys.argv[1]))
    runtime = "python{}.{}".format(*sys.version_info)
    print(f"--param runtime={runtime} --param architecture={'arm64' if IS_ARM else 'x86_64'}")
