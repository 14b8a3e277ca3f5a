"""Keep the patch up to date, and tell the model of files that are left out of it.

Git is asked only about the paths that were touched, so that a turn's time does not grow with the
repository.
"""

import base64
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from . import JsonReply
from .tree import WorkTree
from .watch import ANYTHING, Watch

MOST_PATHS = 200  # With more, it is quicker for git to look at all.
MOST_NAMED = 20

_INDEX = b".git/index"


class Changes:
    def __init__(self, tree: WorkTree, patch: bytes) -> None:
        self._tree = tree
        self._patch = patch
        self._watch = Watch(bytes(tree.work))
        self._unseen = {ANYTHING}  # Touched since git last looked.
        self._differing: set[bytes] = set()  # May differ from the base.
        self._mentioned: set[bytes] = set()  # Untracked, and the model has been told.

    def after(self, output: str, written: Path | None = None) -> JsonReply:
        """The reply to an operation that may have changed the tree, with the patch if it is new."""
        self._note_touched(written)
        if not self._unseen:
            return {"output": output}
        patch, untracked = self._ask_git()
        parts = [output, self._mention(untracked)]
        reply: JsonReply = {"output": "\n".join(filter(None, parts))}
        if patch != self._patch:
            self._patch = patch
            reply["patch"] = base64.b64encode(patch).decode()
        return reply

    def _note_touched(self, written: Path | None) -> None:
        touched = self._watch.changed()
        if written and bytes(written.relative_to(self._tree.work)) in touched:
            touched.discard(_INDEX)  # It has changed by that file alone.
        for path in touched:
            if not path.startswith(b".git/") or _affects_other_paths(path):
                self._unseen.add(path)

    def _ask_git(self) -> tuple[bytes, list[bytes]]:
        """The patch, and the untracked files among the paths that were looked at."""
        paths = self._unseen | self._differing
        if any(map(_affects_other_paths, self._unseen)):
            self._watch.add([b".git/", b".git/info/"])
            self._watch.add(self._folders(self._tree.ignored_folders()))
            paths = set()
        elif len(paths) > MOST_PATHS:
            paths = set()

        self._differing, patch = self._tree.diff(paths)
        if len(self._differing) > MOST_PATHS:
            self._tree.refresh_index_soon()  # A formatter may have rewritten every file as it was.

        others = paths - self._differing
        untracked = []
        if others or not paths:
            untracked = self._as_mentioned(self._tree.untracked(others))
        looked_at = paths or self._mentioned
        self._forget(looked_at - set(untracked))
        self._unseen = set()  # Only now, so that git is asked again if it has failed.
        return patch, untracked

    def _as_mentioned(self, untracked: list[bytes]) -> list[bytes]:
        """Keep an untouched folder as the files that were named in it, so that it is no news.

        Git names only the folder when it looks at everything, as it does after an index refresh.
        """
        listed = []
        for path in untracked:
            known = []
            if path.endswith(b"/") and not self._is_touched(path):
                known = [one for one in self._mentioned if one.startswith(path)]
            listed += known or [path]
        return listed

    def _is_touched(self, folder: bytes) -> bool:
        return ANYTHING in self._unseen or any(path.startswith(folder) for path in self._unseen)

    def _forget(self, gone: set[bytes]) -> None:
        """Forget mentions of what was removed or added, so it is news if it is left out again."""
        self._mentioned -= gone
        for path in self._differing:
            self._mentioned.difference_update(_parents(path))

    def _folders(self, ignored: set[bytes]) -> Iterator[bytes]:
        """Every folder that git does not ignore.

        Each is yielded, and so watched, before it is listed. Nothing can be made in it unseen.
        """
        waiting = [b""]
        while waiting:
            folder = waiting.pop()
            yield folder
            waiting += self._subfolders(folder) - ignored

    def _subfolders(self, folder: bytes) -> set[bytes]:
        found = set()
        with suppress(OSError), os.scandir(bytes(self._tree.work) + b"/" + folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name != b".git":
                    found.add(folder + entry.name + b"/")
        return found

    def _mention(self, untracked: list[bytes]) -> str:
        """A note that names the untracked files of which the model has not been told yet."""
        folders = tuple(path for path in self._mentioned if path.endswith(b"/"))
        outside_folders = {path for path in untracked if not path.startswith(folders)}
        new = sorted(outside_folders - self._mentioned)
        if not new:
            return ""
        self._mentioned.update(new)
        names = b" ".join(new[:MOST_NAMED]).decode(errors="replace")
        if len(new) > MOST_NAMED:
            names += f" and {len(new) - MOST_NAMED} more"
        return f"[Not part of your change unless you `git add` them: {names}]"


def _parents(path: bytes) -> Iterator[bytes]:
    folders = path.split(b"/")[:-1]
    return accumulate(name + b"/" for name in folders)


def _affects_other_paths(path: bytes) -> bool:
    """Whether a change to this path can change what git makes of other paths."""
    return path in (_INDEX, b".git/info/exclude") or path.endswith((b"/", b".gitignore"))
