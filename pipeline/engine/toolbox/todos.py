"""The tools that keep the plan. Each answers with what is left of it."""

from typing import Annotated

from pydantic import Field

from pipeline.engine.todo_list import Progress, TodoList
from pipeline.engine.tools import Arguments, ToolContext, ToolError, tool

MAX_STEPS = 30

Words = Annotated[str, Field(max_length=300)]


class NewTodo(Arguments):
    content: Words = ""
    active_form: Words = Field("", description="Shown while in progress.")


class TodoChange(Arguments):
    id: int
    status: Progress | None = None
    content: Words = ""
    active_form: Words = ""


@tool
async def todo_create(context: ToolContext, items: list[NewTodo]) -> str:
    """Add steps to your plan, which people can see. Their ids come back."""
    plan = context.plan.add((item.content, item.active_form) for item in items)
    if len(plan.items) > MAX_STEPS:
        raise ToolError(
            f"A plan holds at most {MAX_STEPS} steps. Use larger ones, or remove finished ones."
        )
    return _keep(context, plan)


@tool
async def todo_update(context: ToolContext, items: list[TodoChange]) -> str:
    """Change steps; fields left out stay as they are. The plan clears once all steps are
    completed."""
    changes = {}
    for item in items:
        changes[item.id] = {key: value for key, value in item if value}
    return _keep(context, context.plan.update(changes))


@tool
async def todo_remove(context: ToolContext, ids: list[int]) -> str:
    """Drop steps that are no longer needed."""
    return _keep(context, context.plan.remove(ids))


def _keep(context: ToolContext, plan: TodoList) -> str:
    context.plan = plan
    return plan.for_model()
