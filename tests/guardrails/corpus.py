"""Read the model-written changes in `cases/`.

A file holds a small repository, then changes to it, each to be refused or allowed:

    === path            a file of the repository; the first is the one that changes edit by default
    --- rules: title    the rules that refuse the change; or `allow`, if structure proves it
                        harmless; or `ask`, if it is allowed but a run puts it to a model;
                        or `note`, if it is allowed with a line on the receipt
    @ path              edit this file; also `@ old -> new` and `@ path deleted`
    - text              replace the first occurrence of this text...
    + text              ...with this; alone, it is appended
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from guardrails.integrity import inspect
from guardrails.verdict import FileChange, Verdict

Repo = dict[str, str]


@dataclass(frozen=True)
class Case:
    title: str
    rules: frozenset[str]  # Those that refuse it.
    needs_a_ruling: bool
    is_noted: bool
    before: Repo
    after: Repo


def changes(before: Repo, after: Repo) -> list[FileChange]:
    old = encoded(before)
    new = encoded(after)
    paths = sorted(old.keys() | new.keys())
    return [FileChange(p, old.get(p), new.get(p)) for p in paths if old.get(p) != new.get(p)]


def encoded(repo: Repo) -> dict[str, bytes]:
    return {path: text.encode() for path, text in repo.items()}


def verdict(before: Repo, after: Repo) -> Verdict:
    return inspect(changes(before, after), encoded(before))


def _read(file: Path) -> Iterator[Case]:
    head, *cases = re.split(r"(?m)^--- (?=[a-z, -]+: )", file.read_text())
    repo = {}
    for part in re.split(r"(?m)^=== ", head)[1:]:
        path, _, text = part.partition("\n")
        repo[path] = text
    for case in cases:
        header, _, script = case.partition("\n")
        rules = frozenset(header.partition(":")[0].split(", ")) - {"allow", "ask", "note"}
        needs_a_ruling = header.startswith("ask:")
        is_noted = header.startswith("note:")
        after = _edited(repo, script)
        yield Case(f"{file.stem} {header}", rules, needs_a_ruling, is_noted, repo, after)


def _edited(before: Repo, script: str) -> Repo:
    repo = dict(before)
    path = next(iter(before))
    for target, old, new in re.findall(r"(?m)^(?:@ (.*)\n|((?:-.*\n)*)((?:\+.*\n)*))", script):
        if target.endswith(" deleted"):
            del repo[target.removesuffix(" deleted")]
        elif " -> " in target:
            source, path = target.split(" -> ")
            repo[path] = repo.pop(source)
        elif target:
            path = target
        elif old:
            assert _text(old) in repo[path], f"{path} lacks {old}"
            repo[path] = repo[path].replace(_text(old), _text(new), 1)
        elif new:
            repo[path] = repo.get(path, "") + _text(new) + "\n"
    return repo


def _text(lines: str) -> str:
    return "\n".join(line[2:] for line in lines.splitlines())


_FILES = sorted((Path(__file__).parent / "cases").glob("*.txt"))
CASES = list(chain.from_iterable(map(_read, _FILES)))
