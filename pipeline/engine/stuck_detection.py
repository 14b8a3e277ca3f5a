"""The safety nets, which no recipe can change."""

from pipeline.engine.journal import Process, Stop
from pipeline.ports.model import Message

WALL_CLOCK_SECONDS = 3600
REPEATS = 5
LONGEST_CYCLE = 3


def safety_net(process: Process, now: float) -> tuple[Stop, str] | None:
    if now - process.began > WALL_CLOCK_SECONDS:
        return (
            Stop.WALL_CLOCK,
            f"The worker did not finish within {WALL_CLOCK_SECONDS // 60} minutes.",
        )
    turns = [_turn(*pair) for pair in process.recent]
    batches = [calls for calls, _ in turns[-REPEATS:]]
    if len(batches) == REPEATS and all(batch == batches[0] for batch in batches):
        return (
            Stop.STUCK,
            f"The worker is stuck: it made the same call {REPEATS} times: {str(batches[0])[:300]}",
        )
    for period in range(2, LONGEST_CYCLE + 1):
        if (
            len(turns) >= REPEATS + period
            and turns[-REPEATS:] == turns[-REPEATS - period : -period]
        ):
            cycle = str(batches[-period:])[:300]
            return (
                Stop.STUCK,
                f"The worker is stuck: it repeats {period} calls in turn, with the same results: {cycle}",
            )
    return None


def _turn(reply: Message, answer: Message) -> tuple[list[object], list[object]]:
    calls: list[object] = [
        (block["name"], block["input"]) for block in reply["content"] if block["type"] == "tool_use"
    ]
    return calls, [
        block["content"] for block in answer["content"] if block["type"] == "tool_result"
    ]
