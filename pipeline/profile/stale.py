"""Find lines of instructions for agents that name things which are gone. In doubt, say nothing."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from guardrails.ci.runners import make, npm
from guardrails.ci.tree import RepoTree, folder_of, join, upwards

_NOTES = re.compile(r"(?:^|/)(?:AGENTS|CLAUDE|SKILL)\.md$|^\.github/copilot-instructions\.md$")
_NOT_IN_USE = re.compile(
    r"(?:^|/)(?:node_modules|vendor|tests?|testdata|fixtures|examples?|templates?)/"
)
_CODE_OR_LINK = re.compile(r"`([^`]+)`|\]\(([^)#\s]+)[^)]*\)")
_PATH = re.compile(r"(?:\.{0,2}[\w-][\w.-]*/|\.\.?/)+(?:[\w.-]+\.[a-z]{1,5})?")
_COMMAND = r"(?:^(?:\$ )?|&& |; )"
_MAKE = re.compile(rf"{_COMMAND}make ([a-z][\w-]*)(?= *$| +#| &&| [A-Z_]+=)")
_SCRIPT = re.compile(
    rf"{_COMMAND}(?:(?:npm|pnpm|yarn|bun) run ([a-z][\w:-]*)|(?:pnpm|yarn) ([\w-]+:[\w:-]+))(?= |$)"
)
_PLACEHOLDER = re.compile(
    r"(?i)(?<![a-z])(?:foo|bar|my|your|some|x+|xyz|name|example|path/to|new)(?![a-z])"
)
_NEED_NOT_EXIST = re.compile(
    r"(?i)\b(?:e\.g|for example|such as|creat\w+|generat\w+|writes?|written|outputs?|sav(?:e|es|ed)|add|if|never"
    r"|not|don't|no|removed|deleted|former\w*|instead of|optional\w*|\w*ignored?)\b"
)
_MOST = 20


def stale_notes(files: Mapping[str, bytes]) -> tuple[str, ...]:
    tree = RepoTree(files)
    known = _Known(tree)
    notes = [path for path in tree.paths if _NOTES.search(path) and not _NOT_IN_USE.search(path)]
    found = (
        f"{note}:{number} names {gone}, which is not in the repository"
        for note in notes
        for number, code in _code_in(tree.text(note))
        for gone in known.missing_from(code, folder_of(note))
    )
    return tuple(dict.fromkeys(found))[:_MOST]


def _code_in(markdown: str) -> Iterator[tuple[int, str]]:
    """Code spans, link targets, and the lines of shell blocks."""
    language: str | None = None
    for number, line in enumerate(markdown.split("\n"), 1):
        if fence := re.match(r"\s*(?:```|~~~)(\w*)", line):
            language = fence[1] if language is None else None
        elif language in ("", "sh", "bash", "shell", "console"):
            yield number, line.strip()
        elif language is None and not _NEED_NOT_EXIST.search(_CODE_OR_LINK.sub("", line)):
            yield from ((number, span or link) for span, link in _CODE_OR_LINK.findall(line))


class _Known:
    def __init__(self, tree: RepoTree) -> None:
        self._tree = tree

    def missing_from(self, code: str, folder: str) -> Iterator[str]:
        yield from (
            f"the make target `{name}`" for name in _MAKE.findall(code) if self._lacks_target(name)
        )
        scripts = ["".join(groups) for groups in _SCRIPT.findall(code)]
        yield from (
            f"the script `{name}`"
            for name in scripts
            if self._scripts and name not in self._scripts
        )
        words = code.split()
        runs_a_file = len(words) > 1 and words[0] in (
            "python",
            "python3",
            "node",
            "bash",
            "sh",
            "ruby",
            "pytest",
        )
        paths = (
            words[1:2]
            if runs_a_file
            else words[:1]
            if len(words) == 1 or code.startswith("./")
            else []
        )
        yield from (
            f"`{path}`"
            for path in paths
            if _PATH.fullmatch(path) and self._lacks_path(path, folder)
        )

    def _lacks_target(self, name: str) -> bool:
        readable = bool(self._makefiles) and all(makefile.complete for makefile in self._makefiles)
        return readable and not any(makefile.rule_for(name) for makefile in self._makefiles)

    def _lacks_path(self, path: str, folder: str) -> bool:
        """Notes often leave out leading folders, and also name build products and other repositories' files."""
        bare = join(".", path).lstrip("./") if path.startswith("../") else join(".", path)
        if (
            _PLACEHOLDER.search(path)
            or f"/{bare}\n" in self._listing
            or self._ignored & set(bare.split("/"))
        ):
            return False
        is_ours = any(
            join(base, bare.partition("/")[0]) in self._tree.folders for base in upwards(folder)
        )
        return is_ours or (path.startswith("./") and "/" not in bare and "." in bare.strip("."))

    @cached_property
    def _listing(self) -> str:
        return "".join(f"/{path}\n" for path in (*self._tree.paths, *self._tree.folders))

    @cached_property
    def _ignored(self) -> set[str]:
        lines = [
            line.strip()
            for path in self._named(".gitignore")
            for line in self._tree.text(path).split("\n")
        ]
        return {
            line.rstrip("/*").rpartition("/")[2]
            for line in lines
            if not line.startswith(("!", "#"))
        }

    @cached_property
    def _makefiles(self) -> list[make.Makefile]:
        return [make.read(self._tree, path) for path in self._named(*make.NAMES)]

    @cached_property
    def _scripts(self) -> set[str]:
        return {
            name
            for path in self._named("package.json")
            for name in npm.scripts_in(self._tree, folder_of(path))
        }

    def _named(self, *names: str) -> list[str]:
        return [path for path in self._tree.paths if path.rpartition("/")[2] in names]
