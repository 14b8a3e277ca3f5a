"""Tell whether two excerpts show the same failure."""

import hashlib
import re

_FAILURE = re.compile(r"(?i)error|fail|panic|exception|assert")
_VOLATILE = re.compile(r"\b[0-9a-f]{7,}\b|0x[0-9a-f]+|\d+")


def fingerprint(excerpt: str) -> str:
    lines = excerpt.splitlines()
    telling = [line for line in lines if _FAILURE.search(line)] or lines[-5:]
    stable = sorted({" ".join(_VOLATILE.sub("", line).split()) for line in telling})
    return hashlib.sha256("\n".join(stable).encode()).hexdigest()[:12]
