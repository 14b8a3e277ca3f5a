"""Send the chat messages that a run owes. They are kept out of the outbox, so that an outage holds nothing up."""

import logging

from pipeline.errors import Blocked, Unavailable
from pipeline.hashing import digest
from pipeline.messages import chat as words
from pipeline.ports.chat import Chat
from pipeline.ports.store import Address
from pipeline.rules.followers import owed, told
from pipeline.run import Run

log = logging.getLogger(__name__)

RETRY_SECONDS = 120
PATIENCE_SECONDS = 86_400


async def tell(
    chat: Chat | None, address: Address, run: Run, now: float
) -> tuple[Run, float | None]:
    """Return the run without those who need no further try, and when to try the rest again."""
    for follower in owed(run):
        try:
            if chat:
                await chat.tell(
                    follower.reply_to,
                    address,
                    words.ended(run, follower),
                    digest(address.key, follower),
                )
        except (Unavailable, Blocked) as error:
            log.warning("The message to %s was not sent: %s", follower.reply_to, error)
            if (
                isinstance(error, Unavailable)
                and now < max(run.since, follower.asked_at) + PATIENCE_SECONDS
            ):
                return run, now + max(RETRY_SECONDS, error.retry_after)
        run = told(run, follower)
    return run, None
