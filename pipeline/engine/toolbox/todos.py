"""The tools that keep the plan. Each answers with what is left of it."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from pipeline.engine.plan import Plan, Progress
from pipeline.engine.tools import Arguments, ToolError, tool

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent

MOST_STEPS = 30

Words = Annotated[str, Field(max_length=300)]


class Step(Arguments):
    content: Words = ""
    active_form: Words = Field("", description="Shown while in progress.")


class Change(Arguments):
    id: int
    status: Progress | None = None
    content: Words = ""
    active_form: Words = ""


@tool
async def todo_create(agent: "Agent", items: list[Step]) -> str:
    """Add steps to your plan, which people can see. Their ids come back."""
    plan = agent.plan.add((step.content, step.active_form) for step in items)
    if len(plan.items) > MOST_STEPS:
        raise ToolError(
            f"A plan holds at most {MOST_STEPS} steps. Use larger ones, or remove finished ones."
        )
    return _keep(agent, plan)


@tool
async def todo_update(agent: "Agent", items: list[Change]) -> str:
    """Change steps; fields left out stay as they are. The plan clears once all steps are completed."""
    changes = {item.id: {key: value for key, value in item if value} for item in items}
    return _keep(agent, agent.plan.update(changes))


@tool
async def todo_remove(agent: "Agent", ids: list[int]) -> str:
    """Drop steps that are no longer needed."""
    return _keep(agent, agent.plan.remove(ids))


def _keep(agent: "Agent", plan: Plan) -> str:
    agent.plan = plan
    return plan.for_model()
