"""Find lines of instructions for agents that name things which are gone. In doubt, say none."""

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
    r"(?i)\b(?:e\.g|for example|such as|creat\w+|generat\w+|writes?|written|outputs?"
    r"|sav(?:e|es|ed)|add|if|never|not|don't|no|removed|deleted|former\w*|instead of"
    r"|optional\w*|\w*ignored?)\b"
)
_RUNS_A_FILE = ("python", "python3", "node", "bash", "sh", "ruby", "pytest")
_MOST = 20


def stale_notes(files: Mapping[str, bytes]) -> tuple[str, ...]:
    tree = RepoTree(files)
    known = _Known(tree)
    notes = [path for path in tree.paths if _NOTES.search(path) and not _NOT_IN_USE.search(path)]
    found = []
    for note in notes:
        for number, code in _code_in(tree.text(note)):
            for gone in known.missing_from(code, folder_of(note)):
                found.append(f"{note}:{number} names {gone}, which is not in the repository")
    return tuple(dict.fromkeys(found))[:_MOST]


def _code_in(markdown: str) -> Iterator[tuple[int, str]]:
    """Code spans, link targets, and the lines of shell blocks."""
    language: str | None = None
    for number, line in enumerate(markdown.split("\n"), 1):
        fence = re.match(r"\s*(?:```|~~~)(\w*)", line)
        if fence:
            language = fence[1] if language is None else None
        elif language in ("", "sh", "bash", "shell", "console"):
            yield number, line.strip()
        elif language is None and not _NEED_NOT_EXIST.search(_CODE_OR_LINK.sub("", line)):
            yield from ((number, span or link) for span, link in _CODE_OR_LINK.findall(line))


def _path_in(code: str) -> str:
    """The word of a piece of code that may be a path, if there is one."""
    words = code.split()
    if len(words) > 1 and words[0] in _RUNS_A_FILE:
        return words[1]
    return words[0] if len(words) == 1 or code.startswith("./") else ""


class _Known:
    def __init__(self, tree: RepoTree) -> None:
        self._tree = tree

    def missing_from(self, code: str, folder: str) -> Iterator[str]:
        """The make targets, scripts and paths that the code names, and the repository lacks."""
        for name in _MAKE.findall(code):
            if self._lacks_target(name):
                yield f"the make target `{name}`"
        for groups in _SCRIPT.findall(code):
            name = "".join(groups)
            if self._scripts and name not in self._scripts:
                yield f"the script `{name}`"
        path = _path_in(code)
        if _PATH.fullmatch(path) and self._lacks_path(path, folder):
            yield f"`{path}`"

    def _lacks_target(self, name: str) -> bool:
        readable = bool(self._makefiles) and all(makefile.complete for makefile in self._makefiles)
        return readable and not any(makefile.rule_for(name) for makefile in self._makefiles)

    def _lacks_path(self, path: str, folder: str) -> bool:
        """Notes often leave out leading folders, and name build products and others' files."""
        bare = join(".", path)
        if path.startswith("../"):
            bare = bare.lstrip("./")
        parts = bare.split("/")
        if _PLACEHOLDER.search(path) or f"/{bare}\n" in self._listing or self._ignored & set(parts):
            return False
        if any(join(base, parts[0]) in self._tree.folders for base in upwards(folder)):
            return True
        return path.startswith("./") and len(parts) == 1 and "." in bare.strip(".")

    @cached_property
    def _listing(self) -> str:
        return "".join(f"/{path}\n" for path in (*self._tree.paths, *self._tree.folders))

    @cached_property
    def _ignored(self) -> set[str]:
        """The last part of each pattern in a .gitignore."""
        text = "\n".join(map(self._tree.text, self._named(".gitignore")))
        lines = [line.strip() for line in text.split("\n")]
        patterns = [line for line in lines if not line.startswith(("!", "#"))]
        return {pattern.rstrip("/*").rpartition("/")[2] for pattern in patterns}

    @cached_property
    def _makefiles(self) -> list[make.Makefile]:
        return [make.read(self._tree, path) for path in self._named(*make.NAMES)]

    @cached_property
    def _scripts(self) -> set[str]:
        names: set[str] = set()
        for path in self._named("package.json"):
            names.update(npm.scripts_in(self._tree, folder_of(path)))
        return names

    def _named(self, *names: str) -> list[str]:
        return [path for path in self._tree.paths if path.rpartition("/")[2] in names]
