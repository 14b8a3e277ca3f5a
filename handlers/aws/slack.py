"""Slack's commands, in the function `webhook`."""

import time
from functools import partial

from app.aws.parameters import APP, some_parameters
from app.aws.settings import deployed_settings
from app.aws.stack import Stack
from app.github.auth import connected
from app.github.lookup import locate
from handlers.slack import Slack
from handlers.webhook import Answer
from pipeline.ports.store import Store

SECRET = "FRANKIE_SLACK_SIGNING_SECRET"


async def receive(stack: Stack, store: Store, headers: dict[str, str], body: bytes) -> Answer:
    parameters = some_parameters(stack.account, stack.name, SECRET, "FRANKIE_SLACK_USERS")
    if not (secret := parameters.get(SECRET, "").strip()):
        return Answer(401, "Slack is not set up.")
    with deployed_settings(
        parameters | some_parameters(stack.account, stack.name, *APP), stack.name
    ) as settings:
        async with connected(settings) as github:
            slack = Slack(
                secret.encode(),
                settings.slack_users,
                settings.github_url,
                store,
                partial(locate, github),
            )
            return await slack.receive(headers, body, time.time())
