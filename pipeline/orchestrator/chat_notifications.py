"""Send the chat messages that a run owes. An outage of the chat service holds nothing else up."""

import logging

from pipeline.errors import Blocked, Unavailable
from pipeline.hashing import digest
from pipeline.messages import chat as messages
from pipeline.ports.chat import Chat
from pipeline.ports.store import Address
from pipeline.run import Follower, Run, State

log = logging.getLogger(__name__)

RETRY_SECONDS = 120
PATIENCE_SECONDS = 86_400


async def tell(
    chat: Chat | None, address: Address, run: Run, now: float
) -> tuple[tuple[Follower, ...], float | None]:
    """Return the followers who need no further try, and when to try the rest again."""
    done: list[Follower] = []
    for follower in run.outbox.followers:
        if run.state is State.BUILDING and not follower.refused:
            continue  # They wait for the end.
        try:
            if chat:
                message_id = digest(address.key, follower)
                await chat.tell(
                    follower.reply_to, address, messages.ended(run, follower), message_id
                )
        except (Unavailable, Blocked) as error:
            log.warning("The message to %s was not sent: %s", follower.reply_to, error)
            give_up_at = max(run.lifecycle.since, follower.asked_at) + PATIENCE_SECONDS
            if isinstance(error, Unavailable) and now < give_up_at:
                return tuple(done), now + max(RETRY_SECONDS, error.retry_after)
        done.append(follower)
    return tuple(done), None
