"""Keep the patch up to date, and tell the model of files that are left out of it. Git sees only the paths touched."""

import base64
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from . import Answer
from .tree import Tree
from .watch import ANYTHING, Watch

MOST_PATHS = 200  # With more, it is quicker for git to look at all.
MOST_NAMED = 20

_INDEX = b".git/index"


class Changes:
    def __init__(self, tree: Tree, patch: bytes) -> None:
        self._tree, self._patch, self._watch = tree, patch, Watch(bytes(tree.work))
        self._unseen = {ANYTHING}  # Touched since git last looked.
        self._differing: set[bytes] = set()
        self._mentioned: set[bytes] = set()

    def after(self, output: str, written: Path | None = None) -> Answer:
        """The answer to an operation that may have changed the tree."""
        touched = self._watch.changed()
        if written and bytes(written.relative_to(self._tree.work)) in touched:
            touched.discard(_INDEX)  # It has changed by that file alone.
        self._unseen |= {
            path for path in touched if not path.startswith(b".git/") or _sways_git(path)
        }
        if not self._unseen:
            return {"output": output}
        patch, untracked = self._look()
        answer: Answer = {"output": "\n".join(filter(None, (output, self._note(untracked))))}
        if patch != self._patch:
            answer["patch"], self._patch = base64.b64encode(patch).decode(), patch
        return answer

    def _look(self) -> tuple[bytes, list[bytes]]:
        paths = self._unseen | self._differing
        if any(map(_sways_git, self._unseen)):
            self._watch.add([b".git/", b".git/info/"])
            self._watch.add(self._folders(self._tree.ignored_folders()))
            paths = set()
        elif len(paths) > MOST_PATHS:
            paths = set()
        self._differing, patch = self._tree.diff(paths)
        if (
            len(self._differing) > MOST_PATHS
        ):  # A formatter may have rewritten every file as it was.
            self._tree.settle_soon()
        others = paths - self._differing
        untracked = self._tree.untracked(others) if others or not paths else []
        self._forget((paths or self._mentioned) - set(untracked))
        self._unseen = set()  # Only now, so that a look which fails is made again.
        return patch, untracked

    def _forget(self, gone: set[bytes]) -> None:
        """What was left out and then removed or added is news when it is left out again."""
        self._mentioned -= gone | {folder for path in self._differing for folder in _parents(path)}

    def _folders(self, ignored: set[bytes]) -> Iterator[bytes]:
        """Each is watched before it is listed, so nothing can be made in it unseen."""
        waiting = [b""]
        while waiting:
            yield (folder := waiting.pop())
            with suppress(OSError), os.scandir(bytes(self._tree.work) + b"/" + folder) as entries:
                inner = (
                    e.name for e in entries if e.is_dir(follow_symlinks=False) and e.name != b".git"
                )
                waiting += {folder + name + b"/" for name in inner} - ignored

    def _note(self, untracked: list[bytes]) -> str:
        folders = tuple(path for path in self._mentioned if path.endswith(b"/"))
        new = sorted(
            path
            for path in untracked
            if path not in self._mentioned and not path.startswith(folders)
        )
        self._mentioned.update(new)
        names = b" ".join(new[:MOST_NAMED]).decode(errors="replace")
        more = f" and {len(new) - MOST_NAMED} more" * (len(new) > MOST_NAMED)
        return f"[Not part of your change unless you `git add` them: {names}{more}]" * bool(new)


def _parents(path: bytes) -> Iterator[bytes]:
    return accumulate(name + b"/" for name in path.split(b"/")[:-1])


def _sways_git(path: bytes) -> bool:
    """Whether it can change what git makes of other paths."""
    return path in (_INDEX, b".git/info/exclude") or path.endswith((b"/", b".gitignore"))
