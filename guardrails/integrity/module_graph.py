"""Which of a repository's unchanged modules a test leads to, judged by the words in them."""

import re
from collections.abc import Collection
from functools import cached_property
from pathlib import PurePosixPath

from guardrails.integrity import paths
from guardrails.integrity.diff import RepoFiles, decode
from guardrails.integrity.syntax.terms import WORD
from guardrails.regexes import regex

_ENTRY_POINTS = ("__init__", "index", "lib", "mod")
_DECLARES = regex(
    r"\b(?:def|fn|func|function|class|module|struct|const|let|as)\s+(?=(?:self\.|\(.*?\) )?(\w+))"
    r"|\bpublic (?=([^=({\n]*))|exports\.(\w+)|\n(\w+) ="
)
_MOST_MODULES = 30


class ModuleGraph:
    def __init__(self, base: RepoFiles, changed: Collection[str]) -> None:
        self._base = base
        self._changed = changed
        self._vocabularies: dict[str, set[str]] = {}

    def leads_to(self, test_path: str, used: set[str], targets: set[str]) -> bool:
        """Whether the modules that give the test these names lead to one that names a target.

        A web of modules too large to follow is taken to lead everywhere.
        """
        modules = self._providers(used, test_path)
        for module in modules:
            if len(modules) > _MOST_MODULES or targets & self._words(module):
                return True
            modules += [other for other in self._mentioned_by(module) if other not in modules]
        return False

    def _providers(self, used: set[str], test_path: str) -> list[str]:
        near = self._mentioned_by(test_path)[:_MOST_MODULES]
        exported: list[str] = []
        for path in near:
            if paths.stem_of(path) in _ENTRY_POINTS:
                exported += self._mentioned_by(path)
        fixtures = [str(folder / "conftest.py") for folder in PurePosixPath(test_path).parents]
        return [
            path
            for path in (*near, *exported[:_MOST_MODULES], *fixtures)
            if used & self._words(path) and used & declared_in(decode(self._base[path]))
        ]

    def _mentioned_by(self, path: str) -> list[str]:
        """The modules that a file names. In Go, also its neighbours, which it sees unnamed."""
        mentioned = set(map(_plain, [*self._words(path), *re.findall(r"[A-Za-z0-9]+", path)]))
        package = path.rpartition("/")[0] if path.endswith(".go") else None
        return [
            module
            for module, name in self._module_names.items()
            if name in mentioned or module.rpartition("/")[0] == package
        ]

    @cached_property
    def _module_names(self) -> dict[str, str]:
        """The word with which other files refer to each unchanged source file."""
        names = {}
        for path in self._base:
            if paths.is_source(path) and path not in self._changed:
                stem = paths.stem_of(path)
                folder = path.split("/")[-2:][0]
                names[path] = _plain(folder if stem in _ENTRY_POINTS else stem)
        return names

    def _words(self, path: str) -> set[str]:
        if path not in self._vocabularies:
            self._vocabularies[path] = set(re.findall(r"[\w-]+", decode(self._base.get(path))))
        return self._vocabularies[path]


def declared_in(source: str) -> set[str]:
    """The names that a file seems to declare, found without parsing it."""
    declarations = map("".join, _DECLARES.findall(source))
    return set(WORD.findall(" ".join(declarations)))


def _plain(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")
