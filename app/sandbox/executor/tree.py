"""The repository's copy in the sandbox, and how it differs from the tree that it was made from."""

import math
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from . import MB, Refusal
from .place import Place

PATCH_LIMIT = 20 * MB
CACHES = (
    "__pycache__/ *.pyc .*_cache/ .hypothesis/ .coverage .coverage.* htmlcov/ .tox/ .nox/ *.egg-info/ node_modules/ "
    ".nyc_output/ .eslintcache *.tsbuildinfo .turbo/ .gradle/ dump.rdb"
)


class Tree:
    def __init__(self, place: Place) -> None:
        self._place, self.work = place, place.work
        self.base, self._index_settles = "", math.inf

    def lay(self, bundle: str, patch: bytes) -> None:
        if (products := self._place.installed / "products").is_dir():
            subprocess.run(["cp", "-a", "--reflink=auto", f"{products}/.", self.work], check=False)
        self.git("init", "-q", "--template=", "-b", "work")
        (info := self.work / ".git/info").mkdir()
        (info / "attributes").write_text("* -text -eol -filter -ident -working-tree-encoding\n")  # Bytes as stored.
        self.base = self.git("bundle", "unbundle", bundle).split()[0].decode()
        self.git("-c", "checkout.workers=0", "reset", "-q", "--hard", self.base)
        self._index_settles = math.floor(time.time()) + 1.05
        (info / "exclude").write_bytes(b"\n".join([*CACHES.encode().split(), *(b"/" + p for p in self.untracked())]))
        if patch:
            self.git("apply", "--index", "--whitespace=nowarn", stdin=patch)

    def own(self, path: str) -> Path:
        file = (self.work / path).resolve()
        if not file.is_relative_to(self.work) or ".git" in file.relative_to(self.work).parts:
            raise Refusal(f"{path} is outside the repository. Use a path from its root.")
        return file

    def track(self, file: Path) -> bool:
        """False if git ignores it."""
        try:
            if not self.git("--literal-pathspecs", "ls-files", "--", str(file)):
                self.git("--literal-pathspecs", "add", "--", str(file))
        except Refusal:
            return False
        return True

    def untracked(self, paths: Iterable[bytes] = ()) -> list[bytes]:
        return self._others("--no-empty-directory", "--", *paths)

    def ignored(self) -> list[bytes]:
        return self._others("--ignored")

    def diff(self, paths: Iterable[bytes]) -> tuple[set[bytes], bytes]:
        """Which of the paths may differ from the base, and the patch. No paths means all."""
        self._settle_index()
        options = ("-z", "--patch-with-raw", "--binary", "--full-index", "--ignore-submodules")
        said = self.git("--literal-pathspecs", "diff-index", *options, self.base, "--", *paths)
        listing, _, patch = said.partition(b"\0\0")
        if len(patch) > PATCH_LIMIT:
            limit = PATCH_LIMIT // MB
            raise Refusal(f"Your change is past the limit of {limit} MB and was not saved. Make it smaller.")
        return set(listing.split(b"\0")[1::2]), patch

    def git(self, *arguments: str | bytes, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        command = (self._place.git, "-c", "core.quotePath=false", *arguments)
        done = subprocess.run(command, cwd=self.work, env=self._place.env, input=stdin, capture_output=True)
        if done.returncode not in ok:
            raise Refusal(done.stderr.decode(errors="replace")[:2000])
        return done.stdout

    def _others(self, *options: str | bytes) -> list[bytes]:
        listing = self.git("--literal-pathspecs", "ls-files", "-oz", "--directory", "--exclude-standard", *options)
        return listing.split(b"\0")[:-1]

    def _settle_index(self) -> None:
        """Until its index is written in a later second than the files, git reads them all for every diff."""
        if time.time() > self._index_settles:
            self._index_settles = math.inf
            with suppress(Refusal):
                self.git("update-index", "-q", "--refresh")
