"""Hide what the operator gave a program, which may repeat it, in an error above all."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from guardrails.secrets import redact

SHORTEST = 6  # Hiding "1" or "true" would spoil the text.

# Not a URL parser: a value may hold several addresses, or one that is not well formed.
_IN_ADDRESS = re.compile(r"://(?:[^/\s:@]*:)?([^/\s]+)@|[?&][^=&\s]+=([^&\s#]+)")


def hide(text: str, values: Collection[str], addresses: Collection[str] = ()) -> str:
    """Redact each of `values` whole, and the passwords and query values of `addresses`."""
    secrets = set(values)
    for value in (*values, *addresses):
        for password, query_value in _IN_ADDRESS.findall(value):
            part = password or query_value
            secrets.update((part, unquote(part)))

    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST:
            text = text.replace(secret, "[redacted]")
    return redact(text)
