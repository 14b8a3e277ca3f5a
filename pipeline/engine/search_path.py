"""Where recipes, manuals and skills are kept, and the one way to find and read them."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from pipeline.errors import UserError
from pipeline.text.documents import FileModel, as_text, read_yaml

D = TypeVar("D", bound=FileModel)

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


class Folder(Mapping[str, bytes]):
    """The files under a folder on disk, each read when it is asked for."""

    def __init__(self, root: Path) -> None:
        self._files = {str(path): path for path in sorted(root.rglob("*")) if path.is_file()}

    def __getitem__(self, path: str) -> bytes:
        try:
            return self._files[path].read_bytes()
        except OSError as error:
            raise UserError(f"{path} cannot be read: {error.strerror}.") from error

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


@dataclass(frozen=True)
class SearchRoot:
    """One folder of a repository or of the disk."""

    source: Mapping[str, bytes]
    prefix: str
    paths: tuple[str, ...]  # Without the prefix.

    @classmethod
    def within(cls, source: Mapping[str, bytes], prefix: str, only: str = "") -> Self:
        """The folder `prefix` of `source`, or just its sub-folder `only`."""
        wanted = prefix + only
        paths = [path.removeprefix(prefix) for path in source if path.startswith(wanted)]
        return cls(source, prefix, tuple(paths))

    @classmethod
    def on_disk(cls, root: Path) -> Self:
        return cls.within(Folder(root), f"{root}/")


@dataclass(frozen=True)
class LibraryFile:
    root: SearchRoot
    path: str  # In full, as errors show it.

    @property
    def text(self) -> str:
        try:
            return as_text(self.root.source[self.path], "strict")
        except UnicodeDecodeError as error:
            raise UserError(f"{self.path} is not UTF-8 text. Save it as UTF-8.") from error

    def markdown(self, head: type[D]) -> tuple[D, str]:
        """The front matter, which is optional, and the text after it."""
        text = self.text
        found = _FRONT_MATTER.match(text)
        if found:
            front_matter, body = found.groups()
            # The blank line stands for `---`, so that errors give the right line numbers.
            return read_yaml(head, f"\n{front_matter}", self.path), body.strip()
        if text.startswith("---\n"):
            raise UserError(f"{self.path}: the front matter has no closing `---` line.")
        return head(), text.strip()


def find(roots: Iterable[SearchRoot], pattern: str) -> dict[str, list[LibraryFile]]:
    """The files that match, by the name that the pattern captures, each list in look-up order."""
    compiled = re.compile(pattern)
    found: dict[str, list[LibraryFile]] = {}
    for root in roots:
        for path in root.paths:
            match = compiled.fullmatch(path)
            if match:
                file = LibraryFile(root, root.prefix + path)
                found.setdefault(match[1], []).append(file)
    return found


def missing(kind: str, name: str, known: Collection[str]) -> str:
    """The message for an unknown name, with the nearest known one or else all of them."""
    close = difflib.get_close_matches(name, known, 1)
    if close:
        return f"There is no {kind} {name!r}. Did you mean {close[0]}?"
    listed = ", ".join(sorted(known)) or "none"
    return f"There is no {kind} {name!r}. Known: {listed}."
