"""A repository's files, parsed on demand. What is malformed reads as empty, and is noted."""

import configparser
import io
import json
import posixpath
import tomllib
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import yaml

Fields = dict[str, Any]  # A table of TOML, an object of JSON, a mapping of YAML.

_PARSE_ERRORS = (ValueError, SyntaxError, RecursionError, yaml.YAMLError, configparser.Error)


class RepoTree:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._texts: dict[str, str] = {}
        self._parsed: dict[tuple[str, object], Fields] = {}
        self.paths = sorted(files)
        self._paths = frozenset(self.paths)
        # Why each file that was asked for could not be parsed.
        self.unreadable: dict[str, str] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._paths

    @cached_property
    def folders(self) -> frozenset[str]:
        folders: set[str] = set()
        for parent in set(map(folder_of, self.paths)):
            folders.update(upwards(parent))
        return frozenset(folders)

    def first(self, folder: str, *names: str) -> str:
        """The path of the first of `names` that is in `folder`, or nothing."""
        for name in names:
            path = join(folder, name)
            if path in self:
                return path
        return ""

    def under(self, folder: str) -> list[str]:
        """The paths in `folder`, relative to it."""
        prefix = "" if folder == "." else folder + "/"
        return [path.removeprefix(prefix) for path in self.paths if path.startswith(prefix)]

    def text(self, path: str) -> str:
        """The file's text, without a byte-order mark and with one kind of line end."""
        if path not in self._texts:
            content = io.BytesIO(self._files[path] if path in self else b"")
            self._texts[path] = io.TextIOWrapper(content, "utf-8-sig", "replace").read()
        return self._texts[path]

    def toml(self, path: str) -> Fields:
        return self.parsed(path, tomllib.loads)

    def json(self, path: str) -> Fields:
        return self.parsed(path, json.loads)

    def yaml(self, path: str) -> Fields:
        return self.parsed(path, yaml_strings)

    def ini(self, path: str) -> Fields:
        return self.parsed(path, _ini)

    def parsed(self, path: str, parse: Callable[[str], object]) -> Fields:
        key = (path, parse)
        if key not in self._parsed:
            try:
                self._parsed[key] = table(parse(self.text(path)))
            except _PARSE_ERRORS as error:
                self._parsed[key] = {}
                if path in self:
                    self.unreadable[path] = _reason(error)[:300]
        return self._parsed[key]


def _reason(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        mark = error.problem_mark
        return f"{error.problem}, at line {mark.line + 1}, column {mark.column + 1}"
    return " ".join(str(error).split())


def yaml_strings(source: str) -> object:
    """Parse YAML with every scalar as a string, so that `on` is not True and 3.10 is not 3.1."""
    return yaml.load(source, yaml.BaseLoader)


def _ini(source: str) -> Fields:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(source)
    return {name: dict(parser[name]) for name in parser.sections()}


def dig(value: object, *keys: str) -> object:
    """The value under these nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: object, *keys: str) -> Fields:
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def string(value: object, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def items(value: object, *keys: str) -> list[object]:
    """The list under these keys. A lone value counts as a list of one."""
    found = dig(value, *keys)
    if isinstance(found, list):
        return found
    return [found] if found else []


def strings(value: object, *keys: str) -> list[str]:
    return [item for item in items(value, *keys) if isinstance(item, str)]


def string_table(value: object, *keys: str) -> dict[str, str]:
    return {name: item for name, item in table(value, *keys).items() if isinstance(item, str)}


def join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def upwards(folder: str) -> Iterator[str]:
    """The folder, then each that holds it."""
    parts = [] if folder == "." else folder.split("/")
    for depth in range(len(parts), -1, -1):
        yield "/".join(parts[:depth]) or "."


def within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(folder + "/")
