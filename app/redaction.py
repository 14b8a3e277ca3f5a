"""Hide what the operator gave a program, which may repeat it, in an error above all."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from guardrails.secrets import redact

SHORTEST = 6  # Hiding "1" or "true" would spoil the text.

# Not a URL parser: a value may hold several addresses, or one that is not well formed.
_IN_ADDRESS = re.compile(r"://(?:[^/\s:@]*:)?([^/\s]+)@|[?&][^=&\s]+=([^&\s#]+)")


def hide(text: str, values: Collection[str], addresses: Collection[str] = ()) -> str:
    """Each of `values` goes whole. Of `addresses`, only the passwords and the query's values do."""
    within = [
        password or item
        for value in (*values, *addresses)
        for password, item in _IN_ADDRESS.findall(value)
    ]
    for secret in sorted({*values, *within, *map(unquote, within)}, key=len, reverse=True):
        text = text.replace(secret, "[redacted]") if len(secret) >= SHORTEST else text
    return redact(text)
