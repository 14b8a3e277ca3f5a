"""Which of a plan's conda packages must be installed, as the machine has nothing that fits."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from pipeline.hashing import digest

# With set-up's own ten minutes, this still fits the longest life of a Lambda function.
PACKAGE_SECONDS = 180

# The packages that a machine may have of its own, each with a command that prints its version.
_VERSION_COMMANDS = {
    "python": ("python3", "--version"),
    "nodejs": ("node", "--version"),
    "go": ("go", "version"),
    "rust": ("rustc", "--version"),
    "ruby": ("ruby", "--version"),
    "openjdk": ("javac", "-version"),
    "maven": ("mvn", "--version"),
    "gradle": ("gradle", "--version"),
    "deno": ("deno", "--version"),
    "make": ("make", "--version"),
    "pkg-config": ("pkg-config", "--version"),
}
_NAME = re.compile(r"[\w.-]*")
_VERSION = re.compile(r"\d+(?:\.\d+)+|(?<=javac )\d+")


@dataclass(frozen=True)
class PackageOrder:
    """What to install. It names no repository, so all that ask for the same share the result."""

    specs: tuple[str, ...]
    # For what the machine has: if another package brings one of these, it must fit too.
    constraints: tuple[str, ...]
    channel: str

    @property
    def id(self) -> str:
        return f"packages-{digest(self.specs, self.constraints, self.channel)}"

    def arguments(self, library: str) -> dict[str, Any]:
        """For the executor. `library` is the folder in which it will find py-rattler."""
        return {
            "specs": self.specs,
            "constraints": self.constraints,
            "channel": self.channel,
            "library": library,
        }


def order_for(specs: Sequence[str], search_path: str, channel: str) -> PackageOrder | None:
    """The order for the specs that no program on the search path fits, if there are any."""
    lacking = {_name(spec) for spec in specs if not _machine_fits(spec, search_path)}
    if not lacking:
        return None
    wanted = {spec for spec in specs if _name(spec) in lacking}
    return PackageOrder(tuple(sorted(wanted)), tuple(sorted(set(specs) - wanted)), channel)


def rattler_folder() -> Path:
    """Where py-rattler is. It is large, so only a sandbox ever imports it."""
    spec = find_spec("rattler")
    assert spec and spec.origin
    return Path(spec.origin).parent


def fits(version: str, wanted: str) -> bool:
    """Whether a version meets a conda range, such as `>=3.10,<3.13` or `20.*|22.*`."""
    for alternative in wanted.split("|"):
        clauses = [_as_specifier(clause.strip()) for clause in alternative.split(",")]
        try:
            if SpecifierSet(",".join(clauses)).contains(version):
                return True
        except InvalidSpecifier:
            continue  # Conda's own solver will judge it.
    return False


def _as_specifier(clause: str) -> str:
    """Conda's `3.12.*` and `=3.12` in the form of Python's packages."""
    bare = re.fullmatch(r"=?(\d[\d.]*?)\.?\*?", clause)
    return f"=={bare[1]}.*" if bare else clause


def _name(spec: str) -> str:
    found = _NAME.match(spec)
    return found[0] if found else ""


def _machine_fits(spec: str, search_path: str) -> bool:
    name = _name(spec)
    if name not in _VERSION_COMMANDS:
        return False
    program, option = _VERSION_COMMANDS[name]
    file = shutil.which(program, path=search_path)
    wanted = spec.removeprefix(name).strip()
    if not file or not wanted:
        return bool(file)
    version = _version_of(file, option, search_path)
    return bool(version) and fits(version, wanted)


@cache
def _version_of(file: str, option: str, search_path: str) -> str:
    try:
        done = subprocess.run(
            [file, option], capture_output=True, cwd="/", env={"PATH": search_path}, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    found = _VERSION.search((done.stdout + done.stderr).decode(errors="replace"))
    return found[0] if found else ""
