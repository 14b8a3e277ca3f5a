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

Fields = dict[str, Any]


class RepoTree:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._texts: dict[str, str] = {}
        self._tables: dict[tuple[str, object], Fields] = {}
        self.unreadable: dict[
            str, str
        ] = {}  # Why each file that was asked for could not be parsed.
        self.paths = sorted(files)
        self._paths = frozenset(self.paths)

    def __contains__(self, path: str) -> bool:
        return path in self._paths

    @cached_property
    def folders(self) -> frozenset[str]:
        return frozenset(
            folder for parent in set(map(folder_of, self.paths)) for folder in upwards(parent)
        )

    def first(self, folder: str, *names: str) -> str:
        """The path of the first of `names` that is in `folder`, or nothing."""
        return next((path for name in names if (path := join(folder, name)) in self), "")

    def under(self, folder: str) -> list[str]:
        """Paths relative to `folder`."""
        prefix = "" if folder == "." else folder + "/"
        return [path.removeprefix(prefix) for path in self.paths if path.startswith(prefix)]

    def text(self, path: str) -> str:
        if path not in self._texts:
            content = self._files[path] if path in self else b""
            self._texts[path] = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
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
        if (path, parse) not in self._tables:
            try:
                self._tables[path, parse] = table(parse(self.text(path)))
            except (
                ValueError,
                SyntaxError,
                RecursionError,
                yaml.YAMLError,
                configparser.Error,
            ) as error:
                self._tables[path, parse] = {}
                self.unreadable |= {path: _reason(error)[:300]} if path in self else {}
        return self._tables[path, parse]


def _reason(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        mark = error.problem_mark
        return f"{error.problem}, at line {mark.line + 1}, column {mark.column + 1}"
    return " ".join(str(error).split())


def yaml_strings(source: str) -> object:
    """Every scalar stays a string, so `on` is not True and 3.10 is not 3.1."""
    return yaml.load(source, yaml.BaseLoader)


def _ini(source: str) -> Fields:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(source)
    return {name: dict(parser[name]) for name in parser.sections()}


def dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: object, *keys: str) -> Fields:
    return found if isinstance(found := dig(value, *keys), dict) else {}


def string(value: object, *keys: str) -> str:
    return found if isinstance(found := dig(value, *keys), str) else ""


def items(value: object, *keys: str) -> list[object]:
    """A lone value counts as a list of one."""
    found = dig(value, *keys)
    return found if isinstance(found, list) else [found] if found else []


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
    return ("/".join(parts[:depth]) or "." for depth in range(len(parts), -1, -1))


def within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(folder + "/")
