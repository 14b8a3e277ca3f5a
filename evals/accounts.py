"""What a simulated world takes from the operator: the way to a real model, and the sandbox."""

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


def sandbox_settings(operator: Settings) -> dict[str, Any]:
    return {name: value for name, value in operator if name.startswith("sandbox_")}


def loopback_exemption() -> dict[str, str]:
    """The variables that keep a proxy from standing between Frankie and the simulator."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    exempt = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
    return {"no_proxy": exempt, "NO_PROXY": exempt}


def keep_to_loopback(scripted: bool) -> None:
    """Exempt the simulator from any proxy, and drop the accounts that a script does not need."""
    os.environ.update(loopback_exemption())
    if not scripted:
        return
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "AWS_")) and name != "AWS_EC2_METADATA_DISABLED":
            del os.environ[name]
