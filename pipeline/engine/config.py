"""The operator's choices for the engine."""

from dataclasses import dataclass

# Bedrock and Vertex refuse the usual worker until an account agrees to have its data kept.
CLOUD_WORKER = "claude-opus-5-5"


@dataclass(frozen=True)
class Models:
    worker: str = "claude-opus-5-6"
    fast: str = "claude-haiku-5-5"


@dataclass(frozen=True)
class Timeouts:
    """The longest that each kind of operation may take, in seconds."""

    short: float = 30
    model: float = 600
    command: float = 600
    set_up: float = 600
