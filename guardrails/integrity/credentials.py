"""Find the credentials that an edit adds, with the detectors of `detect-secrets`.

Only their patterns are used. The library can also try a secret against its service, which the
guard must never do.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from guardrails.integrity.diff import FileEdit
from guardrails.regexes import regex
from guardrails.secrets import find_secrets

# Those that know a secret by its shape. The others guess from entropy or from a variable's name,
# and would refuse hashes and test data.
_DETECTORS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "basic_auth": "BasicAuthDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "mailchimp": "MailchimpDetector",
    "npm": "NpmDetector",
    "openai": "OpenAIDetector",
    "private_key": "PrivateKeyDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
}
# The library is slow to import, and most changes hold nothing that it could find.
_WORTH_A_LOOK = regex(r"\d[\w+/-]{15}|[\w+/-]{15}\d|[A-Z]{20}|://[^\s/@]{1,300}@|PRIVATE KEY|PuTTY")
_KEY_MATERIAL = regex(r"[A-Za-z0-9+/]{40,}")
_SAMPLE = regex(r"EXAMPLE|([xX0*])\1{7}")
_SAMPLE_PASSWORD = regex(
    r"(?ix) \w{0,8}?[-_]?(pass(word|wd)?|pwd?|secret|token|key)\d{0,4} | .{0,3} | [<{%].* | x+"
    r"| change-?me | postgres | root | admin | guest | test | example"
)
_LOCAL_HOST = regex(r"(127\.0\.0\.1|[\w-]+)(?![\w.-])")
_PIECE = 2000  # Some of the patterns take quadratic time in the length of a line.
_OVERLAP = 500


def new_credentials(edit: FileEdit) -> dict[str, int]:
    """Each credential that the file did not hold before, with its line."""
    if not _WORTH_A_LOOK.search(edit.added):
        return {}
    found = find_secrets(edit.after)
    own_shapes = list(found)
    old_lines = set(edit.before.split("\n"))
    lines = edit.after.split("\n")
    for index, line in enumerate(lines):
        # A key may be replaced between lines that stay, so those are read again.
        if line not in old_lines or "PRIVATE KEY" in line:
            for secret in _in_line(line, lines[index + 1 : index + 9]):
                if not any(secret in known for known in own_shapes):
                    found.setdefault(secret, index + 1)
    return {secret: line for secret, line in found.items() if secret not in edit.before}


def _in_line(line: str, following: list[str]) -> Iterator[str]:
    for start in range(0, len(line), _PIECE - _OVERLAP):
        piece = line[start : start + _PIECE]
        if _WORTH_A_LOOK.search(piece):
            for detector, pattern in _patterns():
                for match in pattern.finditer(piece):
                    yield from _secret(detector, match, following)


def _secret(detector: str, match: re.Match[str], following: list[str]) -> list[str]:
    """The secret that a detector found, unless it is a placeholder."""
    rest = match.string[match.end() :]
    if detector == "private_key":  # Code that reads keys holds the header too.
        return _KEY_MATERIAL.findall("\n".join([rest, *following]))[:1]
    if detector == "basic_auth":
        password = match[1]
        is_for_development = _LOCAL_HOST.match(rest) and len(password) < 12
        if is_for_development or _SAMPLE_PASSWORD.fullmatch(password):
            return []
    return [] if _SAMPLE.search(match[0]) else [match[0]]


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    patterns = []
    for module, name in _DETECTORS.items():
        detector = getattr(import_module(f"detect_secrets.plugins.{module}"), name)
        patterns += [(module, pattern) for pattern in detector.denylist]
    return patterns
