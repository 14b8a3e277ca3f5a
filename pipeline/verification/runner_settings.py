"""Put back a test runner's settings in a file that the product's own settings share."""

import io
import json
from collections.abc import Callable, Iterable, MutableMapping
from configparser import ConfigParser
from configparser import Error as ConfigError
from functools import partial
from typing import Any

from guardrails.integrity.paths import name_of
from guardrails.verdict import FileChange


def is_shared(path: str) -> bool:
    return name_of(path) in _RESTORERS


def with_old_runner_settings(change: FileChange) -> bytes | None:
    """The new file with the old one's settings for runners, or None if either cannot be read."""
    if change.after is None:
        return None
    restore = _RESTORERS[name_of(change.path)]
    try:
        return restore((change.before or b"").decode(), change.after.decode()).encode()
    except (ValueError, TypeError, AttributeError, ConfigError):
        return None


def _pyproject(before: str, after: str) -> str:
    import tomlkit  # Few changes need it.

    old = tomlkit.parse(before).unwrap().get("tool", {})
    new = tomlkit.parse(after).unwrap()
    has_changed = _put_back(["pytest"], old, new.setdefault("tool", {}))
    return tomlkit.dumps(new) if has_changed else after


def _package(before: str, after: str) -> str:
    new = json.loads(after)
    has_changed = _put_back(["jest", "mocha", "ava"], json.loads(before or "{}"), new)
    return json.dumps(new, indent=2) if has_changed else after


def _ini(section: str, before: str, after: str) -> str:
    new = _sections(after)
    if not _put_back([section], _sections(before), new):
        return after
    parser = ConfigParser(interpolation=None)
    parser.read_dict(new)
    text = io.StringIO()
    parser.write(text)
    return text.getvalue()


def _sections(text: str) -> dict[str, dict[str, str]]:
    parser = ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _put_back(keys: Iterable[str], old: dict[str, Any], new: MutableMapping[str, Any]) -> bool:
    """Give `new` the old values of the keys, and say whether any differed."""
    differing = [key for key in keys if old.get(key) != new.get(key)]
    for key in differing:
        new.pop(key, None)
        if key in old:
            new[key] = old[key]
    return bool(differing)


_RESTORERS: dict[str, Callable[[str, str], str]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": partial(_ini, "tool:pytest"),
    "tox.ini": partial(_ini, "pytest"),
    "package.json": _package,
}
