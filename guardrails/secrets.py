"""Redact credentials by their shape, in logs and in what a model reads.

This is on the webhook's path, so it imports no library. The guard uses these shapes as well as a
library's: see `guardrails.integrity.credentials`.
"""

import re

from guardrails.regexes import regex

_SECRET = regex(
    r"""
    -----BEGIN\ [A-Z ]*PRIVATE\ KEY(?:\ BLOCK)?-----\s[\w+/=\s:,.-]{40,}?
        -----END\ [A-Z ]*PRIVATE\ KEY(?:\ BLOCK)?-----
    | \bgh[pousr]_[A-Za-z0-9][\w.-]{34,}\w
    | \bgithub_pat_\w{60,}
    | \bsk-(?:ant|proj)-[\w-]{32,}
    | \b(?:AKIA|ASIA)(?![A-Z0-9]*EXAMPLE)[A-Z0-9]{16}\b
    | \bxox[abprs]-\d[\w-]{20,}
    | \b[sr]k_live_[A-Za-z0-9]{20,}
    | \bAIza[\w-]{35}
    | \bnpm_[A-Za-z0-9]{36}
    | \bpypi-AgE[\w-]{50,}
    | \bglpat-[\w-]{20,}
    """,
    re.VERBOSE | re.ASCII,
)


def redact(text: str) -> str:
    return _SECRET.sub("[redacted]", text)


def find_secrets(text: str) -> dict[str, int]:
    """Each secret in `text`, with its line."""
    return {found[0]: text.count("\n", 0, found.start()) + 1 for found in _SECRET.finditer(text)}
