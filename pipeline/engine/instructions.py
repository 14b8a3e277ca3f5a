"""A repository's own instructions for agents."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from pipeline.engine.recipes import render
from pipeline.text.documents import as_text

ROOT_FILES = ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md")

# Bytes. A monorepo can have a hundred nested files, and a task needs few of them.
NESTED_BUDGET = 24_000

_NESTED = re.compile(r"(?!(.*/)?(node_modules|vendor|third_party)/).+/(AGENTS|CLAUDE)\.md")


class Instructions:
    def __init__(self, repo: Mapping[str, bytes]) -> None:
        self._repo = repo
        self._nested = sorted(filter(_is_nested, repo), key=_shallowest_first)

    def for_prompt(self) -> list[str]:
        """The root files and the nested ones that fit, each as a part of the system prompt."""
        paths = [path for path in ROOT_FILES if path in self._repo]
        paths += self._nested[: self._number_in_prompt]
        seen = set()
        parts = []
        for path in paths:
            content = (_folder(path), self._repo[path])
            if content not in seen:  # Often one file is a copy of the other.
                seen.add(content)
                parts.append(self._render(path))
        return parts

    def about(self, touched: Iterable[str]) -> dict[str, str]:
        """The nested files that did not fit the prompt and that govern one of the paths."""
        paths = [posixpath.normpath(path) + "/" for path in touched]
        found = {}
        for file in self._nested[self._number_in_prompt :]:
            folder = _folder(file)
            if any(path.startswith(folder) for path in paths):
                found[file] = self._render(file)
        return found

    @cached_property
    def _number_in_prompt(self) -> int:
        size = 0
        for count, path in enumerate(self._nested):
            size += len(self._repo[path])
            if size > NESTED_BUDGET:
                return count
        return len(self._nested)

    def _render(self, path: str) -> str:
        text = as_text(self._repo[path]).strip()
        return render("prompts/instructions.md", path=path, folder=_folder(path), text=text)


def is_instruction_file(path: str) -> bool:
    return path in ROOT_FILES or _is_nested(path)


def _is_nested(path: str) -> bool:
    return path.endswith(".md") and bool(_NESTED.fullmatch(path))


def _shallowest_first(path: str) -> tuple[int, str]:
    return path.count("/"), path


def _folder(path: str) -> str:
    """The folder that an instruction file governs. It is empty for the whole repository."""
    if path in ROOT_FILES:
        return ""
    return posixpath.dirname(path) + "/"
