"""A tool is one typed function, and a verdict is one typed record. Their schemas come from their types."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from pipeline.engine.journal import Verdict

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent


class ToolError(Exception):
    """Goes back to the model, so it should say what to do instead."""


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Decision(Arguments):
    """The arguments of a tool that ends the work. The docstring is the tool's description."""

    tool: ClassVar[str]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[Arguments]
    function: Callable[["Agent", Any], Awaitable[str | Verdict]]

    @property
    def definition(self) -> dict[str, Any]:
        schema = self.arguments.model_json_schema(schema_generator=_Untitled)
        schema.pop("description", None)
        return {"name": self.name, "description": self.description, "input_schema": schema}

    async def call(self, agent: "Agent", arguments: dict[str, Any]) -> str | Verdict:
        try:
            parsed = self.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
            raise ToolError(f"Wrong arguments for {self.name}. " + "; ".join(problems)) from error
        return await self.function(agent, parsed)


def tool(function: Callable[..., Awaitable[str]]) -> Tool:
    """The function takes the agent, then the model's arguments."""
    _, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters}
    arguments = create_model(function.__name__, __base__=Arguments, **fields)
    return Tool(function.__name__, _describe(function), arguments, lambda agent, given: function(agent, **dict(given)))


D = TypeVar("D", bound=Decision)


def verdict(kind: type[D], check: Callable[["Agent", D], None] = lambda agent, decision: None) -> Tool:
    """`check` can send the model back with a `ToolError`."""

    async def decide(agent: "Agent", decision: D) -> Verdict:
        check(agent, decision)
        return Verdict(kind.tool, decision.model_dump(mode="json"))

    return Tool(kind.tool, _describe(kind), kind, decide)


class HandOff(Decision):
    """Stop and ask for a person, when the task cannot be done honestly with what you have.
    Say what you tried, what is in the way, and what you need. This is a good outcome, not a failure."""

    tool = "hand_off"
    reason: str


def _describe(thing: object) -> str:
    return " ".join((thing.__doc__ or "").split())


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and every request would pay for them."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}
