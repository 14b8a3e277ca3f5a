"""Stop a worker that takes too long, costs too much or repeats itself."""

from dataclasses import dataclass

from guardrails.budgets import Limits
from pipeline.engine.journal import Process, Stop, blocks_of_type
from pipeline.ports.model import Message

LONGEST_CYCLE = 3


@dataclass(frozen=True)
class ForcedStop:
    stop: Stop
    reason: str


@dataclass(frozen=True)
class _Turn:
    calls: list[tuple[str, object]]
    results: list[object]


def forced_stop(process: Process, limits: Limits, max_dollars: float) -> ForcedStop | None:
    """Why the worker must be stopped, if it must."""
    if process.seconds_worked > limits.worker_minutes * 60:
        reason = f"The worker did not finish within {limits.worker_minutes:g} minutes of work."
        return ForcedStop(Stop.WALL_CLOCK, reason)
    if process.cost >= max_dollars:
        reason = f"The worker did not finish within its cap of ${max_dollars:.2f}."
        return ForcedStop(Stop.DOLLARS, reason)

    repeats = limits.stuck_repeats
    latest = process.recent_turns(repeats + LONGEST_CYCLE)
    turns = [_turn(reply, answer) for reply, answer in latest]
    repetition = _same_calls(turns, repeats) or _cycle(turns, repeats)
    if repetition:
        return ForcedStop(Stop.STUCK, f"The worker is stuck: {repetition}")
    return None


def _same_calls(turns: list[_Turn], repeats: int) -> str:
    """Describe the calls that the latest turns all made, whatever their results."""
    latest = turns[-repeats:]
    if len(latest) < repeats:
        return ""
    calls = latest[0].calls
    if any(turn.calls != calls for turn in latest):
        return ""
    return f"it made the same call {repeats} times: {str(calls)[:300]}"


def _cycle(turns: list[_Turn], repeats: int) -> str:
    """Describe a short cycle of calls that keeps giving the same results."""
    latest = turns[-repeats:]
    for period in range(2, LONGEST_CYCLE + 1):
        if len(turns) < repeats + period:
            break
        one_period_earlier = turns[-repeats - period : -period]
        if latest == one_period_earlier:
            calls = [turn.calls for turn in turns[-period:]]
            return f"it repeats {period} calls in turn, with the same results: {str(calls)[:300]}"
    return ""


def _turn(reply: Message, answer: Message) -> _Turn:
    calls = blocks_of_type("tool_use", reply["content"])
    results = blocks_of_type("tool_result", answer["content"])
    return _Turn(
        calls=[(call["name"], call["input"]) for call in calls],
        results=[result["content"] for result in results],
    )
