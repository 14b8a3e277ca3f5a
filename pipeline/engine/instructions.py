"""A repository's own instructions for agents."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from pipeline.engine.recipes import render
from pipeline.text.documents import as_text

ROOT_FILES = ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md")
NESTED_BUDGET = (
    24_000  # Bytes. A monorepo can have a hundred such files, and a task needs few of them.
)

_NESTED = re.compile(r"(?!(.*/)?(node_modules|vendor|third_party)/).+/(AGENTS|CLAUDE)\.md")


class Instructions:
    def __init__(self, repo: Mapping[str, bytes]) -> None:
        self._repo = repo
        nested = (path for path in repo if path.endswith(".md") and _NESTED.fullmatch(path))
        self._nested = sorted(nested, key=lambda path: (path.count("/"), path))

    def for_prompt(self) -> list[str]:
        paths = [
            *(path for path in ROOT_FILES if path in self._repo),
            *self._nested[: self._fitting],
        ]
        distinct = {
            (_folder(path), self._repo[path]): path for path in reversed(paths)
        }  # Often one is a copy.
        return [self._block(path) for path in paths if path in distinct.values()]

    def about(self, touched: Iterable[str]) -> dict[str, str]:
        """The nested files that did not fit the prompt and that govern one of the paths."""
        paths = [posixpath.normpath(path) + "/" for path in touched]
        later = self._nested[self._fitting :]
        return {
            file: self._block(file)
            for file in later
            if any(path.startswith(_folder(file)) for path in paths)
        }

    @cached_property
    def _fitting(self) -> int:
        room = NESTED_BUDGET
        for count, path in enumerate(self._nested):
            if (room := room - len(self._repo[path])) < 0:
                return count
        return len(self._nested)

    def _block(self, path: str) -> str:
        text = as_text(self._repo[path]).strip()
        return render("prompts/instructions.md", path=path, folder=_folder(path), text=text)


def _folder(path: str) -> str:
    return "" if path in ROOT_FILES else posixpath.dirname(path) + "/"
