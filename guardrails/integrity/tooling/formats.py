"""Read a settings file of any format as values by dotted key."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from guardrails.integrity import paths
from guardrails.integrity.syntax.lowering import read
from guardrails.integrity.syntax.terms import LITERALS, Function, Term, dotted

KeyValues = dict[str, list[str]]
Entries = Iterator[tuple[str, str]]


class Malformed(Exception):
    """A settings file cannot be parsed."""


def _load(path: str, text: str) -> Any:
    """Plain data, from TOML, YAML, JSON or INI."""
    # The parsers are slow to import, and most diffs have no use for them.
    import configparser
    import json
    import tomllib

    try:
        if path.endswith(".toml"):
            return tomllib.loads(text)
        if path.endswith((".yml", ".yaml")):
            return _yaml(text)
        if path.endswith((".json", ".jsonc")) or text.lstrip().startswith("{"):
            bare = re.sub(r'(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', r"\1", text)
            return json.loads(re.sub(r",(\s*[}\]])", r"\1", bare).strip() or "{}")
        parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        parser.read_string("[top]\n" + text)
        return {section: dict(parser[section]) for section in parser.sections()}
    except (ValueError, configparser.Error, AttributeError) as error:
        raise Malformed from error


def _yaml(text: str) -> Any:
    import yaml

    try:
        # The base loader keeps `on`, `no` and `3.10` as they are written.
        return yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise Malformed from error


def settings(path: str, text: str) -> KeyValues:
    found: KeyValues = defaultdict(list)
    for count, (key, value) in enumerate(_entries(path, text) if text.strip() else ()):
        if count > 100_000:
            raise Malformed  # YAML aliases can multiply without end.
        found[key.strip(".")].append(value)
    return dict(found)


def _entries(path: str, text: str) -> Entries:
    language = "ruby" if path.endswith(("Rakefile", ".simplecov")) else paths.language_of(path)
    if language:
        return _of_code(read(language, text), "")
    if path.endswith(".xml"):
        return _of_xml(text)
    if re.search(r"\.gradle(\.kts)?$", path):
        return _of_gradle(text)
    if path.endswith("ignore"):
        lines = [line for line in text.split("\n") if line.strip() and line[0] not in "#!"]
        return (("ignore", line) for line in lines)
    if re.search(r"(\.rspec|\.opts|maven\.config)$", path):
        return iter([("addopts", text)])
    is_json = text.lstrip().startswith("{")
    is_bare_yaml = re.search(r"(eslint|mocha|nyc|c8)rc$", path) and not is_json
    return flattened(_load(path + ".yml" if is_bare_yaml else path, text), "")


def flattened(data: Any, key: str) -> Entries:
    if isinstance(data, dict):
        for title, value in data.items():
            yield from flattened(value, f"{key}.{title}")
    elif isinstance(data, list):
        for value in data:
            yield from flattened(value, key)
    else:
        yield key, str(data)


def _of_code(term: Term, key: str) -> Entries:
    if term.kind in LITERALS:
        yield key, term.text
    elif isinstance(term, Function):
        yield from _of_code(term.body, key)
    elif term.kind in ("pair", "assign") and len(term.parts) == 2:
        title = term.parts[0].text or dotted(term.parts[0]).rpartition(".")[2]
        yield from _of_code(
            term.parts[1], key if title in ("exports", "config") else f"{key}.{title}"
        )
    elif term.kind == "call":
        title = dotted(term).rpartition(".")[2]
        for argument in term.parts[1:]:
            yield from _of_code(argument, key if title == "defineConfig" else f"{key}.{title}")
    elif term.kind != "import":
        for part in term.parts:
            yield from _of_code(part, key)


def _of_xml(text: str) -> Entries:
    from xml.etree import ElementTree

    def entries(element: ElementTree.Element, key: str) -> Entries:
        title = element.findtext("{*}artifactId") if element.tag.endswith("plugin") else None
        key = f"{key}.{title or element.tag.rpartition('}')[2]}"
        yield from ((f"{key}.{name}", value) for name, value in element.attrib.items())
        if len(element) == 0:
            yield key, (element.text or "").strip()
        for child in element:
            yield from entries(child, key)

    try:
        return entries(ElementTree.fromstring(text), "")
    except ElementTree.ParseError as error:
        raise Malformed from error


def _of_gradle(text: str) -> Entries:
    blocks: list[str] = []
    without_comments = re.sub(r"(?m)^\s*//.*", "", text) + "\n"
    for statement, brace in re.findall(r"([^{}\n]*)([{}\n])", without_comments):
        found = re.match(r"\s*([\w.]+)\W*(.*?)[\s'\")]*$", statement)
        name = found[1] if found else ""
        if found:
            yield ".".join([*blocks, name]), found[2] or "true"
        if brace == "{":
            blocks.append("test" if re.search(r"\b[tT]est\b", statement) else name)
        elif brace == "}":
            del blocks[-1:]
