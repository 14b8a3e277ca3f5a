"""A tool is one typed function, and a verdict is one typed record. Their schemas come from their types."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from pipeline.engine.journal import Verdict
from pipeline.ports.tool_servers import RemoteTool

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent

Line = Annotated[int, Field(ge=1)]


class ToolError(Exception):
    """Goes back to the model, so it should say what to do instead."""


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Decision(Arguments):
    """The arguments of a tool that ends the work. The docstring is the tool's description."""

    tool: ClassVar[str]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Callable[[], dict[str, Any]]
    call: Callable[["Agent", dict[str, Any]], Awaitable[str | Verdict]]
    read_only: bool = False  # Such calls run side by side.
    resumable: bool = (
        False  # It keeps a journal of its own, so after a crash it goes on from where it was.
    )

    @property
    def definition(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "input_schema": self.schema()}


def tool(function: Callable[..., Awaitable[str]]) -> Tool:
    """The function takes the agent, then the model's arguments."""
    _, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {
        p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
    }
    arguments = create_model(function.__name__, __base__=Arguments, **fields)
    return _typed(
        function.__name__, function, arguments, lambda agent, given: function(agent, **dict(given))
    )


def reads(function: Callable[..., Awaitable[str]]) -> Tool:
    return replace(tool(function), read_only=True)


def delegates(function: Callable[..., Awaitable[str]]) -> Tool:
    return replace(tool(function), resumable=True)


def remote(offered: RemoteTool) -> Tool:
    async def call(agent: "Agent", arguments: dict[str, Any]) -> str:
        agent.engine.deadline.need(offered.seconds)
        text, failed = await offered.call(arguments)
        if failed:
            raise ToolError(text)
        return text

    return Tool(offered.name, offered.description, lambda: offered.schema, call, offered.read_only)


D = TypeVar("D", bound=Decision)


def verdict(
    kind: type[D], check: Callable[["Agent", D], None] = lambda agent, decision: None
) -> Tool:
    """`check` can send the model back with a `ToolError`."""

    async def decide(agent: "Agent", decision: D) -> Verdict:
        check(agent, decision)
        return Verdict(kind.tool, decision.model_dump(mode="json"))

    return _typed(kind.tool, kind, kind, decide)


def _typed(
    name: str,
    documented: object,
    kind: type[Arguments],
    function: Callable[["Agent", Any], Awaitable[str | Verdict]],
) -> Tool:
    async def call(agent: "Agent", arguments: dict[str, Any]) -> str | Verdict:
        try:
            parsed = kind.model_validate(arguments)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
                for problem in error.errors()
            )
            raise ToolError(f"Wrong arguments for {name}. " + "; ".join(problems)) from error
        return await function(agent, parsed)

    def schema() -> dict[str, Any]:
        return {
            k: v
            for k, v in kind.model_json_schema(schema_generator=_Untitled).items()
            if k != "description"
        }

    return Tool(name, _describe(documented), cache(schema), call)


class HandOffDecision(Decision):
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
