"""Unpack a bundle, and put in place what git does not check out by itself: LFS files."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from . import Refusal

_BYTES_AS_STORED = b"* -text -eol -filter -ident -working-tree-encoding\n"
_LONGEST_POINTER = 1024


class Checkout:
    """The git directories that `app/git/bundle.py` wrote, and its instructions."""

    def __init__(self, bundle: str, work: Path, git: Callable[..., bytes]) -> None:
        self._work = work
        self._git = git
        done = subprocess.run(["tar", "-xmof", bundle], cwd=work, capture_output=True)
        if done.returncode:
            raise Refusal(done.stderr.decode(errors="replace")[:2000])
        instructions = json.loads((work / ".git/checkout.json").read_bytes())
        self.head: str = instructions["head"]
        self.submodules: list[str] = instructions["submodules"]
        self._crlf: list[str] = instructions["crlf"]
        self._large: dict[str, str] = instructions["large"]
        self._placed: dict[str, tuple[int, int] | None] = {}

    def write_files(self) -> None:
        # With `auto`, a file that was committed with CRLF does not look changed.
        crlf_rules = [_quoted(path) + b" text=auto eol=crlf\n" for path in self._crlf]
        self._reset(".", _BYTES_AS_STORED + b"".join(crlf_rules))
        for submodule in self.submodules:
            self._reset(submodule, _BYTES_AS_STORED)
        if self.submodules:  # So that a script's `git submodule update` finds nothing to do.
            self._git("submodule", "init", "--", *self.submodules, ok=(0, 1, 128))
            self._git("submodule", "foreach", "--recursive", "git submodule init", ok=(0, 1, 128))

    def place_large_files(self) -> None:
        """Put content in place of each LFS pointer, and have git take that for no change."""
        placed = []
        for path, place in self._large.items():
            file = self._work / path
            if _points_to(file, Path(place).name):
                shutil.copyfile(self._work / ".git" / place, file)
                self._placed[path] = _stamp(file)
                placed.append(path)
        self._mark("--assume-unchanged", placed)

    def notice_changed_large_files(self) -> None:
        """Have git look again at those that were written or removed since they were placed."""
        changed = [
            path for path, stamp in self._placed.items() if _stamp(self._work / path) != stamp
        ]
        for path in changed:
            del self._placed[path]
        self._mark("--no-assume-unchanged", changed)

    def _reset(self, folder: str, attributes: bytes) -> None:
        info = self._work / folder / ".git/info"
        info.mkdir(exist_ok=True)
        (info / "attributes").write_bytes(attributes)
        self._git("-C", folder, "-c", "checkout.workers=0", "reset", "-q", "--hard")

    def _mark(self, flag: str, paths: Iterable[str]) -> None:
        wanted = {os.fsencode(path) for path in paths}
        if wanted:
            tracked = wanted.intersection(self._git("ls-files", "-z").split(b"\0"))
            self._git("update-index", flag, "-z", "--stdin", stdin=b"\0".join(tracked))


def _points_to(file: Path, oid: str) -> bool:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LONGEST_POINTER:
        return False
    return f"oid sha256:{oid}".encode() in file.read_bytes()


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.lstat()
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size


def _quoted(path: str) -> bytes:
    """A pattern of `.gitattributes` for that path alone."""
    pattern = re.sub(rb"[][*?\\]", rb"\\\g<0>", os.fsencode(path))
    escaped = re.sub(rb'["\\]', rb"\\\g<0>", pattern).replace(b"\n", rb"\n")
    return b'"/' + escaped + b'"'
