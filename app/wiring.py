"""Join the ports to their adapters."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing
from functools import partial
from pathlib import Path

from app.claude import Claude
from app.github.auth import connected
from app.github.host import GitHubHost
from app.home import private_folder
from app.mcp_tools import mcp_tools
from app.retention import tidy_now_and_then
from app.sandbox.bubblewrap import Bubblewrap
from app.sandbox.executor.browser import find_chromium
from app.settings import Settings
from app.slack import slack_chat
from app.store.sqlite import SqliteStore
from app.web import PublicWeb
from pipeline.engine.config import Models, Timeouts
from pipeline.errors import UserError
from pipeline.ports.clock import Clock
from pipeline.ports.model import Usage
from pipeline.ports.pull_request import Host
from pipeline.ports.sandbox import Sandboxes
from pipeline.ports.store import Store
from pipeline.services import Services


@asynccontextmanager
async def github_host(settings: Settings) -> AsyncIterator[GitHubHost]:
    async with connected(settings) as github:
        yield GitHubHost(
            github,
            private_folder(settings.home / "clones"),
            settings.limits,
            settings.sandbox_allow,
        )


@asynccontextmanager
async def one_machine(
    settings: Settings, host: Host, clock: Clock, store_file: Path
) -> AsyncIterator[Services]:
    """The services with a SQLite store and bubblewrap sandboxes."""
    with closing(SqliteStore(store_file)) as store, closing(Bubblewrap(settings)) as sandboxes:
        sandboxes.self_test()
        async with joined(settings, host, clock, store, sandboxes) as services:
            yield services


@asynccontextmanager
async def at_terminal(
    settings: Settings, host: Host, clock: Clock, store_file: Path
) -> AsyncIterator[Services]:
    """The services for a command with its own store. It tidies up, as no server may ever run."""
    async with one_machine(settings, host, clock, store_file) as services:
        yield services
    await tidy_now_and_then(settings, clock.now())


@asynccontextmanager
async def joined(
    settings: Settings, host: Host, clock: Clock, store: Store, sandboxes: Sandboxes
) -> AsyncIterator[Services]:
    """The services, with the adapters that are the same on one machine and on Lambda."""
    refuse_keyless(settings)
    timeouts = Timeouts()
    async with aclosing(Claude(settings, timeouts.model)) as model:
        models = Models(settings.model, settings.fast_model)
        for name in (models.worker, models.fast, *settings.repo_models.values()):
            model.price(name, Usage())
        yield Services(
            store,
            host,
            model,
            sandboxes,
            clock,
            models,
            settings.library,
            timeouts,
            settings.lease_seconds,
            repo_models=settings.repo_models,
            setup_worker_dollars=settings.setup_worker_dollars,
            chat=slack_chat(settings),
            dashboard_url=settings.dashboard_url,
            tool_servers=partial(mcp_tools, settings.mcp_servers),
            web=PublicWeb(settings),
            has_browser=bool(find_chromium()),
        )


def refuse_keyless(settings: Settings) -> None:
    if settings.lacks_model_key:
        raise UserError(f"There is no model key. Set ANTHROPIC_API_KEY, in {settings.place}.")
