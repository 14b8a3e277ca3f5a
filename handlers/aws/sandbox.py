"""The functions `setup` and `work`. They differ only in their network."""

from typing import Any

from app.sandbox.lambda_guest import Guest

_guest = Guest()


def handle(event: dict[str, Any], context: Any) -> dict[str, Any]:
    return _guest.serve(event, int(context.memory_limit_in_mb))
