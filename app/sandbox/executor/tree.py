"""The repository's copy in the sandbox, and how it differs from the tree that it was made from."""

import math
import os
import re
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from . import MB, Refusal
from .layout import Layout

PATCH_LIMIT = 20 * MB
CACHES = (
    "__pycache__/ *.pyc .*_cache/ .hypothesis/ .coverage .coverage.* htmlcov/ .tox/ .nox/ *.egg-info/ node_modules/ "
    ".nyc_output/ .eslintcache *.tsbuildinfo .turbo/ .gradle/ dump.rdb"
)


class Tree:
    def __init__(self, place: Layout) -> None:
        self._place, self.work = place, place.work
        self.base, self._index_settles = "", math.inf

    def lay(self, bundle: str, patch: bytes) -> None:
        if (products := self._place.installed / "products").is_dir():
            subprocess.run(["cp", "-a", "--reflink=auto", f"{products}/.", self.work], check=False)
        self.git("init", "-q", "--template=", "-b", "work")
        (info := self.work / ".git/info").mkdir()
        (info / "attributes").write_text(
            "* -text -eol -filter -ident -working-tree-encoding\n"
        )  # Bytes as stored.
        self.base = self.git("bundle", "unbundle", bundle).split()[0].decode()
        self.git("-c", "checkout.workers=0", "reset", "-q", "--hard", self.base)
        self.settle_soon()
        (info / "exclude").write_bytes(
            b"\n".join([*CACHES.encode().split(), *map(_as_pattern, self.untracked())])
        )
        if patch:
            self._apply(patch)

    def own(self, path: str) -> Path:
        file = Path(os.path.realpath(self.work / path))  # `resolve` raises on a loop of links.
        if not file.is_relative_to(self.work) or ".git" in file.relative_to(self.work).parts:
            raise Refusal(f"{path} is outside the repository. Use a path from its root.")
        return file

    def track(self, file: Path) -> None:
        """Or refuse, with the reason. Plain `git add` passes silently over a file in a nested repository."""
        path = bytes(file.relative_to(self.work))
        if path in self.git("--literal-pathspecs", "ls-files", "-z", "--", path).split(b"\0"):
            return
        if self._ignored([path]):
            raise Refusal("Git ignores it.")
        self.git("update-index", "--add", "--replace", "--", path)

    def untracked(self, paths: Iterable[bytes] = ()) -> list[bytes]:
        return self._others("--no-empty-directory", "--", *paths)

    def ignored_folders(self) -> set[bytes]:
        """Git also lists a folder that only happens to hold nothing but ignored files."""
        return self._ignored([path for path in self._others("--ignored") if path.endswith(b"/")])

    def settle_soon(self) -> None:
        """Until its index is written in a later second than the files, git reads them all for every diff."""
        self._index_settles = min(self._index_settles, math.floor(time.time()) + 1.05)

    def diff(self, paths: Iterable[bytes]) -> tuple[set[bytes], bytes]:
        """Which of the paths may differ from the base, and the patch. No paths means all."""
        self._settle_index()
        options = ("-z", "--patch-with-raw", "--binary", "--full-index", "--ignore-submodules")
        said = self._look("diff-index", *options, self.base, "--", *paths)
        listing, _, patch = said.partition(b"\0\0")
        if len(patch) > PATCH_LIMIT:
            limit = PATCH_LIMIT // MB
            raise Refusal(
                f"Your change is past the limit of {limit} MB and was not saved. Make it smaller."
            )
        return set(listing.split(b"\0")[1::2]), patch

    def git(self, *arguments: str | bytes, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        command = (self._place.git, "-c", "core.quotePath=false", *arguments)
        done = subprocess.run(
            command, cwd=self.work, env=self._place.env, input=stdin, capture_output=True
        )
        if done.returncode not in ok:
            raise Refusal(done.stderr.decode(errors="replace")[:2000])
        return done.stdout

    def _apply(self, patch: bytes) -> None:
        """By way of a tree, as `git apply` will not write over a file that set-up has left."""
        self.git("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        patched = self.git("write-tree").strip()
        self.git("read-tree", "--reset", self.base)
        self.git("read-tree", "--reset", "-u", patched)

    def _ignored(self, paths: list[bytes]) -> set[bytes]:
        asked = b"".join(
            b"./" + path + b"\0" for path in paths
        )  # So that a leading colon is no magic.
        said = self.git("check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1)) if paths else b""
        return {path.removeprefix(b"./") for path in said.split(b"\0")[:-1]}

    def _others(self, *options: str | bytes) -> list[bytes]:
        return self._look("ls-files", "-oz", "--directory", "--exclude-standard", *options).split(
            b"\0"
        )[:-1]

    def _look(self, *arguments: str | bytes) -> bytes:
        try:
            return self.git("--literal-pathspecs", *arguments)
        except Refusal:
            if self.git("cat-file", "-t", self.base, ok=(0, 128)):
                raise
            raise SystemExit from None  # With `.git` gone nothing could be saved again, so the worker must start anew.

    def _settle_index(self) -> None:
        if time.time() > self._index_settles:
            self._index_settles = math.inf
            with suppress(Refusal):
                self.git("update-index", "-q", "--refresh")


def _as_pattern(path: bytes) -> bytes:
    return b"/" + re.sub(rb"[][*?\\ ]", rb"\\\g<0>", path).replace(b"\n", b"?")
