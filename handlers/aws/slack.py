"""The function `slack`: obey a slash command that `webhook` has verified.

Finding the pull request takes the App's key, which a function with a public URL must not have.
"""

import asyncio
import logging
from functools import partial
from typing import Any

from app.aws.parameters import APP, some_parameters
from app.aws.settings import deployed_settings
from app.aws.stack import Stack
from app.github.auth import connected
from app.github.lookup import locate
from app.log_format import start_logging
from app.slack import respond
from app.store.dynamodb import DynamoStore
from handlers.slack import Slack, SlashCommand
from pipeline.errors import Unavailable, UserError

log = logging.getLogger(__name__)

LOCATE_SECONDS = 30

start_logging("info")
_stack = Stack.of_this_function()
_store = DynamoStore(_stack)


def handle(event: dict[str, Any], context: Any) -> None:
    asyncio.run(_answer(SlashCommand(**event)))


async def _answer(command: SlashCommand) -> None:
    try:
        text = await _obey(command)
    except (Unavailable, UserError) as error:
        log.error("A command was not taken: %s", error)
        text = "I have done nothing. The log of the function `slack` says why."
    try:
        await respond(command.response_url, text)
    except Unavailable as error:
        log.warning("The answer to a command was lost: %s", error)


async def _obey(command: SlashCommand) -> str:
    parameters = some_parameters(_stack.account, _stack.name, *APP, "FRANKIE_SLACK_USERS")
    with deployed_settings(parameters, _stack.name) as settings:
        async with connected(settings) as github:
            find = partial(locate, github)
            slack = Slack(b"", settings.slack_users, settings.github_url, _store, find)
            return (await slack.obey(command, LOCATE_SECONDS)).text
