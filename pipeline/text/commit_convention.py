"""Keep a commit message within the repository's convention, which its CI may enforce."""

import re
from collections.abc import Sequence

_CONVENTIONAL = re.compile(
    r"(?i)(feat|fix|chore|docs|style|refactor|perf|tests?|build|ci|revert)(\([^)]+\))?!?: \S"
)


def in_convention(message: str, subjects: Sequence[str]) -> str:
    """The worker is shown `subjects` and asked to follow them. This is the net, so its type claims nothing."""
    followers = sum(bool(_CONVENTIONAL.match(subject)) for subject in subjects)
    if followers * 3 < len(subjects) * 2 or not subjects or _CONVENTIONAL.match(message):
        return message
    is_word = message[1:2].islower()
    return f"chore: {message[0].lower() + message[1:] if is_word else message}"
