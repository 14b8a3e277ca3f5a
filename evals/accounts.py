"""What a simulated world takes from the operator: the way to a real model, and nothing else."""

import os
from typing import Any

from app.settings import Settings

_ACCOUNT = (
    "anthropic_api_key",
    "anthropic_base_url",
    "provider",
    "provider_region",
    "vertex_project",
    "fast_model",
)


def model_account(operator: Settings) -> dict[str, Any]:
    return {name: getattr(operator, name) for name in _ACCOUNT}


def keep_to_loopback(scripted: bool) -> None:
    """No proxy may come between Frankie and the simulator, and no account is needed for a script."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, [exempt, "127.0.0.1"]))
    for name in [
        name for name in os.environ if scripted and name.startswith(("ANTHROPIC_", "AWS_"))
    ]:
        del os.environ[name]
