"""Find lines of instructions for agents that name things which are gone."""

import re
from collections.abc import Mapping

_NOTES = re.compile(r"(^|/)(AGENTS|CLAUDE|SKILL)\.md$|^\.github/copilot-instructions\.md$")
_PATH = re.compile(r"`((?:[\w.-]+/)+[\w-]+\.\w+)`")


def stale_notes(files: Mapping[str, bytes]) -> tuple[str, ...]:
    return tuple(
        f"{note}:{number} names `{path}`, which is not in the repository"
        for note in sorted(filter(_NOTES.search, files))
        for number, line in enumerate(files[note].decode("utf-8-sig", "replace").splitlines(), 1)
        for path in _PATH.findall(line)
        if not any(known.endswith(path) for known in files)
    )
