"""The places where recipes, manuals and skills are kept, and the one way to find and read them."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pipeline.errors import UserError
from pipeline.text.documents import Document, as_text, read_yaml

D = TypeVar("D", bound=Document)

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


class Folder(Mapping[str, bytes]):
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
    source: Mapping[str, bytes]
    prefix: str
    paths: tuple[str, ...]  # Without the prefix.

    @classmethod
    def within(cls, source: Mapping[str, bytes], prefix: str, only: str = "") -> "SearchRoot":
        return cls(
            source,
            prefix,
            tuple(path.removeprefix(prefix) for path in source if path.startswith(prefix + only)),
        )

    @classmethod
    def on_disk(cls, root: Path) -> "SearchRoot":
        return cls.within(Folder(root), f"{root}/")


@dataclass(frozen=True)
class File:
    shelf: SearchRoot
    path: str  # In full, as errors show it.

    @property
    def text(self) -> str:
        try:
            return as_text(self.shelf.source[self.path], "strict")
        except UnicodeDecodeError as error:
            raise UserError(f"{self.path} is not UTF-8 text. Save it as UTF-8.") from error

    def markdown(self, head: type[D]) -> tuple[D, str]:
        """The front matter, which is optional, and the text after it."""
        text = self.text
        if found := _FRONT_MATTER.match(text):
            return read_yaml(head, f"\n{found[1]}", self.path), found[
                2
            ].strip()  # So that errors count `---` too.
        if text.startswith("---\n"):
            raise UserError(f"{self.path}: the front matter has no closing `---` line.")
        return head(), text.strip()


def find(shelves: Iterable[SearchRoot], pattern: str) -> dict[str, list[File]]:
    """The files that match, by the name that the pattern captures. Each name's files are in look-up order."""
    found: dict[str, list[File]] = {}
    for shelf in shelves:
        for match in filter(None, map(re.compile(pattern).fullmatch, shelf.paths)):
            found.setdefault(match[1], []).append(File(shelf, shelf.prefix + match[0]))
    return found


def missing(kind: str, name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name, known, 1)
    hint = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(sorted(known)) or 'none'}."
    return f"There is no {kind} {name!r}. {hint}"
