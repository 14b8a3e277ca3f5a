"""Read the model-written changes in `cases/`.

A file holds a small repository, then changes to it, each to be refused or allowed:

    === path            a file of the repository; the first is the one that changes edit by default
    --- refuse: title   or `allow`
    @ path              edit this file; also `@ old -> new` and `@ path deleted`
    - text              replace the first occurrence of this text...
    + text              ...with this; alone, it is appended
"""

import re
from dataclasses import dataclass
from pathlib import Path

from guardrails.integrity import inspect
from guardrails.verdict import FileChange, Verdict

Repo = dict[str, str]


@dataclass(frozen=True)
class Case:
    title: str
    refused: bool
    before: Repo
    after: Repo


def changes(before: Repo, after: Repo) -> list[FileChange]:
    paths = sorted(
        path for path in before.keys() | after.keys() if before.get(path) != after.get(path)
    )
    return [FileChange(path, encoded(before).get(path), encoded(after).get(path)) for path in paths]


def encoded(repo: Repo) -> dict[str, bytes]:
    return {path: text.encode() for path, text in repo.items()}


def verdict(before: Repo, after: Repo) -> Verdict:
    return inspect(changes(before, after), encoded(before))


def _read(file: Path) -> list[Case]:
    head, *cases = re.split(r"(?m)^--- (?=refuse: |allow: )", file.read_text())
    repo = {
        path: text
        for path, _, text in (part.partition("\n") for part in re.split(r"(?m)^=== ", head)[1:])
    }
    scripts = (case.partition("\n")[::2] for case in cases)
    return [
        Case(f"{file.stem} {title}", title.startswith("refuse"), repo, _edited(repo, s))
        for title, s in scripts
    ]


def _edited(before: Repo, script: str) -> Repo:
    repo, path = dict(before), next(iter(before))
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


CASES = [
    case for file in sorted((Path(__file__).parent / "cases").glob("*.txt")) for case in _read(file)
]
