"""The ports and operator choices that one step works with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline.background import BackgroundWork
from pipeline.engine.config import Models, Timeouts
from pipeline.ports.chat import Chat
from pipeline.ports.clock import Clock
from pipeline.ports.model import Model
from pipeline.ports.pull_request import Host
from pipeline.ports.sandbox import Sandboxes
from pipeline.ports.store import RunKey, Store
from pipeline.ports.tool_servers import ToolServers, no_servers
from pipeline.ports.web import NoWeb, Web


@dataclass(frozen=True)
class Services:
    store: Store
    host: Host
    model: Model
    sandboxes: Sandboxes
    clock: Clock
    models: Models
    library: Path  # The operator's recipes, manuals and skills.
    timeouts: Timeouts = field(default_factory=Timeouts)
    lease_seconds: float = 30
    poll_seconds: float = 0.2  # How often a busy step asks the store for new signals.
    repo_models: Mapping[str, str] = field(
        default_factory=dict
    )  # Another worker model, by `owner/name`.
    shares_environments: bool = (
        True  # Between a repository's pull requests, when all that set-up sees is the same.
    )
    background: BackgroundWork = field(default_factory=BackgroundWork)
    setup_worker_dollars: float = 3  # The most that one search for a plan may spend.
    chat: Chat | None = None
    dashboard_url: str | None = None
    tool_servers: ToolServers = no_servers
    web: Web = field(default_factory=NoWeb)
    has_browser: bool = False

    def models_for(self, repo: str) -> Models:
        chosen = (model for name, model in self.repo_models.items() if name.lower() == repo.lower())
        return replace(self.models, worker=next(chosen, self.models.worker))

    def page_of(self, key: RunKey) -> str:
        """The address of a run on the dashboard, if the operator has given one."""
        if not self.dashboard_url:
            return ""
        return f"{self.dashboard_url}/runs/{key.repo_id}/{key.number}"
