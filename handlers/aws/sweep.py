"""The function `sweep`: find the news whose webhooks were lost, and start the due runs."""

import asyncio
import json
import logging
import os
from typing import Any

from app.aws.metrics import emit
from app.aws.parameters import APP, some_parameters
from app.aws.settings import deployed_settings
from app.aws.stack import Stack
from app.clock import SystemClock
from app.log_format import start_logging
from app.settings import Settings
from app.store.dynamodb import DynamoStore
from app.store.dynamodb_pruning import prune_table
from app.wiring import github_host
from pipeline.errors import Blocked, Unavailable, UserError
from pipeline.orchestrator.fair_share import in_fair_order
from pipeline.orchestrator.step import DAY
from pipeline.orchestrator.sweep import sweep_since_last

log = logging.getLogger(__name__)

SPARE_SECONDS = 30

start_logging("info")
_stack = Stack.of_this_function()
_store = DynamoStore(_stack)
_clock = SystemClock()


def handle(event: dict[str, Any], context: Any) -> None:
    asyncio.run(_sweep(context.get_remaining_time_in_millis() / 1000 - SPARE_SECONDS))


async def _sweep(seconds: float) -> None:
    try:
        parameters = some_parameters(_stack.account, _stack.name, *APP, "FRANKIE_RETENTION_DAYS")
        with deployed_settings(parameters, _stack.name) as settings:
            async with asyncio.timeout(seconds):
                await _survey(settings)
    except (Unavailable, Blocked, UserError, TimeoutError) as error:
        log.warning("The sweep is put off: %s", str(error) or "it ran out of time")
        emit(_stack.name, SweepsPutOff=1)
    finally:
        await _start_due()


async def _survey(settings: Settings) -> None:
    began = _clock.now()
    previous = await _store.swept_at() or 0
    async with github_host(settings) as host:
        refusals = await sweep_since_last(host, _store, _clock)
    if refusals:
        emit(_stack.name, Refusals=refusals)
    if previous // DAY != began // DAY:
        await prune_table(_stack, _store, began - settings.retention_days * DAY)


async def _start_due() -> None:
    """Start as many runs directly as there is room for, so that none depends on the queue."""
    now = _clock.now()
    due = in_fair_order(await _store.due(now))
    room = max(0, int(os.environ["CONCURRENCY"]) - await _store.busy(now))
    for key in due[:room]:
        _stack.start("step", {"Records": [{"body": json.dumps(key)}]})
    for key in due[room:]:
        _stack.wake(key)
    if due[room:]:
        emit(_stack.name, RunsWaiting=len(due) - room)
