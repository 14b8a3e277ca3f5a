"""The repository's copy in the sandbox, and how it differs from the tree that it was made from."""

import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from . import MB, Refusal
from .checkout import Checkout
from .layout import Layout

PATCH_LIMIT = 20 * MB
CACHES = (
    "__pycache__/ *.pyc .*_cache/ .hypothesis/ .coverage .coverage.* htmlcov/ .tox/ .nox/ "
    "*.egg-info/ node_modules/ .nyc_output/ .eslintcache *.tsbuildinfo .turbo/ .gradle/ dump.rdb"
)


class WorkTree:
    _checkout: Checkout

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.work = layout.work
        self.base = ""  # The commit that was checked out.
        self._refresh_at = math.inf

    def check_out(self, bundle: str, patch: bytes) -> None:
        """Fill the folder with what set-up left in its tree, the bundle's files, and the patch."""
        products = self._layout.installed / "products"
        is_overlaid = any(self.work.iterdir())
        if products.is_dir() and not is_overlaid:
            subprocess.run(["cp", "-a", "--reflink=auto", f"{products}/.", self.work], check=False)
        self._checkout = Checkout(bundle, self.work, self.git)
        self.base = self._checkout.head
        self._checkout.write_files()
        self.refresh_index_soon()

        excluded = CACHES.encode().split() + [_as_pattern(path) for path in self.untracked()]
        (self.work / ".git/info/exclude").write_bytes(b"\n".join(excluded))
        if patch:
            self._apply(patch)
        self._checkout.place_large_files()

    def restore(self) -> None:
        """Undo what a command did to the tracked files."""
        self.git("checkout-index", "-afq")
        self._checkout.place_large_files()

    def remove_checkout(self) -> None:
        """Remove all that came from the bundle, and leave what commands have added."""
        for folder in (*reversed(self._checkout.submodules), "."):
            commit = self.base if folder == "." else "HEAD"
            tracked = self.git("-C", folder, "ls-tree", "-rz", "--name-only", commit)
            for path in tracked.split(b"\0"):
                file = self.work / folder / os.fsdecode(path)
                with suppress(OSError):
                    file.unlink()
                    os.removedirs(file.parent)
            shutil.rmtree(self.work / folder / ".git")

    def resolve(self, path: str) -> Path:
        """The real path of a file that may be written: in the repository, and not in .git."""
        file = Path(os.path.realpath(self.work / path))  # Path.resolve raises on a loop of links.
        if not file.is_relative_to(self.work) or ".git" in file.relative_to(self.work).parts:
            raise Refusal(f"{path} is outside the repository. Use a path from its root.")
        return file

    def track(self, file: Path) -> None:
        """Add the file to the index, or refuse with the reason.

        Plain `git add` would pass silently over a file in a nested repository.
        """
        path = bytes(file.relative_to(self.work))
        tracked = self.git("--literal-pathspecs", "ls-files", "-z", "--", path)
        if path in tracked.split(b"\0"):
            return
        if self._ignored([path]):
            raise Refusal("Git ignores it.")
        self.git("update-index", "--add", "--replace", "--", path)

    def untracked(self, paths: Iterable[bytes] = ()) -> list[bytes]:
        return self._others("--no-empty-directory", "--", *paths)

    def ignored_folders(self) -> set[bytes]:
        # Git also lists a folder that only happens to hold nothing but ignored files.
        listed = [path for path in self._others("--ignored") if path.endswith(b"/")]
        return self._ignored(listed)

    def refresh_index_soon(self) -> None:
        """Have the index written again in the next second.

        Until it is written in a later second than the files, git reads them all for every diff.
        """
        next_second = math.floor(time.time()) + 1.05
        self._refresh_at = min(self._refresh_at, next_second)

    def diff(self, paths: Iterable[bytes]) -> tuple[set[bytes], bytes]:
        """Which of the paths may differ from the base, and the patch. No paths means all."""
        self._checkout.notice_changed_large_files()
        self._refresh_index_if_due()
        options = ("-z", "--patch-with-raw", "--binary", "--full-index", "--ignore-submodules")
        output = self._query("diff-index", *options, self.base, "--", *paths)
        listing, _, patch = output.partition(b"\0\0")
        if len(patch) > PATCH_LIMIT:
            limit = PATCH_LIMIT // MB
            raise Refusal(
                f"Your change is past the limit of {limit} MB and was not saved. Make it smaller."
            )
        differing = listing.split(b"\0")[1::2]
        return set(differing), patch

    def git(self, *arguments: str | bytes, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        done = subprocess.run(
            (self._layout.git, "-c", "core.quotePath=false", *arguments),
            cwd=self.work,
            env=self._layout.env,
            input=stdin,
            capture_output=True,
        )
        if done.returncode not in ok:
            raise Refusal(done.stderr.decode(errors="replace")[:2000])
        return done.stdout

    def _apply(self, patch: bytes) -> None:
        """Apply by way of a tree, as `git apply` will not write over a file that set-up left."""
        self.git("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        patched = self.git("write-tree").strip()
        self.git("read-tree", "--reset", self.base)
        self.git("read-tree", "--reset", "-u", patched)

    def _ignored(self, paths: list[bytes]) -> set[bytes]:
        if not paths:
            return set()
        # After `./`, a leading colon is no pathspec magic.
        asked = b"".join(b"./" + path + b"\0" for path in paths)
        output = self.git("check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1))
        return {path.removeprefix(b"./") for path in output.split(b"\0")[:-1]}

    def _others(self, *options: str | bytes) -> list[bytes]:
        output = self._query("ls-files", "-oz", "--directory", "--exclude-standard", *options)
        return output.split(b"\0")[:-1]

    def _query(self, *arguments: str | bytes) -> bytes:
        """Run git on literal paths, and end the executor if a command has destroyed .git."""
        try:
            return self.git("--literal-pathspecs", *arguments)
        except Refusal:
            if self.git("cat-file", "-t", self.base, ok=(0, 128)):
                raise
            raise SystemExit from None  # Nothing could be saved again, so a new sandbox must start.

    def _refresh_index_if_due(self) -> None:
        if time.time() > self._refresh_at:
            self._refresh_at = math.inf
            with suppress(Refusal):
                self.git("update-index", "-q", "--refresh")


def _as_pattern(path: bytes) -> bytes:
    """A gitignore pattern for that path alone."""
    escaped = re.sub(rb"[][*?\\ ]", rb"\\\g<0>", path)
    return b"/" + escaped.replace(b"\n", b"?")
