"""The function `step`: one bounded step of the run that a queue message, or the sweep, names."""

import asyncio
import json
from dataclasses import replace
from typing import Any

from app.aws.metrics import emit
from app.aws.parameters import all_parameters
from app.aws.settings import deployed_settings, remove_abandoned_homes
from app.aws.stack import Stack
from app.clock import SystemClock
from app.log_format import start_logging
from app.sandbox.lambda_transport import LambdaSandboxes
from app.store.dynamodb import DynamoStore
from app.wiring import github_host, joined
from pipeline.orchestrator.step import step
from pipeline.ports.store import Row, RunKey
from pipeline.run import State

SPARE_SECONDS = 60  # To lay out a cold sandbox before the last command, and to save after it.
POLL_SECONDS = 0.5  # Each poll is a paid read.

remove_abandoned_homes()
_stack = Stack.of_this_function()
_store = DynamoStore(_stack)
_clock = SystemClock()


def handle(event: dict[str, Any], context: Any) -> None:
    """Run the step. An error leaves its message queued, and the fifth sounds the alarm."""
    for record in event["Records"]:
        asyncio.run(_step(RunKey(*json.loads(record["body"])), context))


async def _step(key: RunKey, context: Any) -> None:
    began = _clock.now()
    before = await _store.row(key, if_due_by=began)
    if before:  # Most messages come while a step already has the run.
        await _run(key, context)
        _measure(before, await _store.row(key) or before, _clock.now() - began)


async def _run(key: RunKey, context: Any) -> None:
    with deployed_settings(all_parameters(_stack.account, _stack.name), _stack.name) as settings:
        start_logging(settings.log_level)
        async with (
            github_host(settings) as host,
            joined(settings, host, _clock, _store, LambdaSandboxes(_stack, settings)) as services,
        ):
            seconds_left = context.get_remaining_time_in_millis() / 1000 - SPARE_SECONDS
            seconds = min(settings.step_seconds, seconds_left)
            await step(
                replace(services, poll_seconds=POLL_SECONDS, shares_environments=False),
                key,
                seconds,
            )


def _measure(before: Row, after: Row, seconds: float) -> None:
    ends = {
        State.READY: "Ready",
        State.NEEDS_HUMAN: "NeedsHuman",
        State.SPEC_INCOMPLETE: "SpecIncomplete",
    }
    ended = {}
    if after.state in ends and after.state is not before.state:
        ended[ends[after.state]] = 1
    emit(_stack.name, StepSeconds=seconds, Dollars=after.spent - before.spent, **ended)
