"""Make a commit message safe, and keep it within the conventions that CI may enforce."""

import re
from collections.abc import Mapping, Sequence

from guardrails.secrets import redact
from pipeline.text.characters import without_invisible

LONGEST = 5000

_SKIP_CI = re.compile(
    r"\[(?:skip(?:[ -][a-z]+){1,2}|(?:[a-z]+[ -]){1,2}skip)\]"  # [skip azp], [CF-Pages-Skip]
    r"|\[(?:no[ _-]?ci|skip_?ci|ci_?skip)\]"
    r"|\*\*\*NO_CI\*\*\*|--skip-ci\b|--ci-skip\b"
    r"|^skip-checks:.*$",
    re.IGNORECASE | re.MULTILINE,
)
# A login is letters, digits and hyphens, so none of `me@example.com`, `@types/node`,
# `@pytest.fixture` and `@lru_cache` mentions anybody.
_CODE_OR_MENTION = re.compile(
    r"(?P<code>`[^`\n]+`)|(?<![\w\]/@])@+(?=[a-zA-Z0-9][a-zA-Z0-9-]*+(?![_(]|[./]\w))"
)
_CLOSING = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?=([\w./-]*#|GH-)\d|https?://)"
)
_SIGN_OFF = re.compile(r"(?im)^[ \t]*signed-off-by[ \t]*:.*\n?")
_CREDIT = re.compile(r"(?im)^[ \t]*(?!signed-off-by)(?:[a-z-]+-by|on-behalf-of)[ \t]*:.*\n?")
_TRAILER = re.compile(r"[A-Za-z-]+: \S.*")
_CONVENTIONAL = re.compile(
    r"(?i)(feat|fix|chore|docs|style|refactor|perf|tests?|build|ci|revert)(\([^)]+\))?!?: \S"
)

_DCO_SETTINGS = ".github/dco.yml"
_GUIDES = ("CONTRIBUTING.md", ".github/CONTRIBUTING.md", "AGENTS.md", "CLAUDE.md")
_ASKS_FOR_SIGN_OFF = re.compile(rb"Signed-off-by|git commit (-s|--signoff)\b")


def commit_message(text: str) -> str:
    """A message that closes no issue, names no person and cannot switch CI off."""
    text = without_invisible(text)[: 2 * LONGEST]
    while True:  # Taking one thing out can close up another around it.
        defused = _defused(redact(text)[:LONGEST])
        if defused == text:
            break
        text = defused
    return (text.strip() or "Apply the spec") + "\n"


def _defused(text: str) -> str:
    text = _CODE_OR_MENTION.sub(r"\g<code>", text)
    text = _SKIP_CI.sub("", text)
    text = _CREDIT.sub("", text)
    return _CLOSING.sub("See ", text)


def in_convention(message: str, subjects: Sequence[str]) -> str:
    """The message with a type, if it has none and two thirds of `subjects` have one.

    The builder is asked to follow the subjects. This is only the fallback, so it claims no more
    than `chore`.
    """
    conventional = [subject for subject in subjects if _CONVENTIONAL.match(subject)]
    is_the_rule = conventional and len(conventional) * 3 >= len(subjects) * 2
    if not is_the_rule or _CONVENTIONAL.match(message):
        return message
    if message[1:2].islower():  # An ordinary word, and not a name such as README.
        message = message[0].lower() + message[1:]
    return f"chore: {message}"


def needs_sign_off(message: str, recent: Sequence[str], files: Mapping[str, bytes]) -> bool:
    """Whether the builder signed off, half of the recent messages do, or the repository asks."""
    if _SIGN_OFF.search(message) or _DCO_SETTINGS in files:
        return True
    signed = [earlier for earlier in recent if _SIGN_OFF.search(earlier)]
    if signed and len(signed) * 2 >= len(recent):
        return True
    return any(_ASKS_FOR_SIGN_OFF.search(files.get(guide, b"")) for guide in _GUIDES)


def signed_off(message: str, author: str) -> str:
    """The message with one sign-off, by `author`. Frankie cannot certify for anyone else."""
    text = _SIGN_OFF.sub("", message).strip() or "Apply the spec"
    _, gap, last_paragraph = text.rpartition("\n\n")
    ends_in_trailers = gap and all(map(_TRAILER.fullmatch, last_paragraph.split("\n")))
    separator = "\n" if ends_in_trailers else "\n\n"
    return f"{text}{separator}Signed-off-by: {author}\n"
