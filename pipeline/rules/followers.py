"""Who is owed a message in chat when the run ends."""

from collections.abc import Iterable
from dataclasses import replace

from guardrails.trust import may_command
from pipeline.run import Follower, Run, State
from pipeline.snapshot import Request


def follow(run: Run, requests: Iterable[Request]) -> Run:
    """However often someone has asked, they get one message."""
    new = (
        Follower(asked.reply_to, asked.at, not may_command(asked.actor))
        for asked in requests
        if asked.reply_to
    )
    return replace(
        run, followers=tuple({one.reply_to: one for one in (*run.followers, *new)}.values())
    )


def owed(run: Run) -> list[Follower]:
    return [
        follower
        for follower in run.followers
        if follower.refused or run.state is not State.BUILDING
    ]


def told(run: Run, follower: Follower) -> Run:
    return replace(run, followers=tuple(other for other in run.followers if other != follower))
