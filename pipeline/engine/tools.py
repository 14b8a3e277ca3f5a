"""A tool is a typed function, and a verdict a typed record. Their schemas come from their types."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from pipeline.engine.journal import WorkerVerdict
from pipeline.engine.pictures import Picture
from pipeline.engine.tool_context import ToolContext
from pipeline.ports.tool_servers import RemoteTool

__all__ = [
    "Arguments",
    "Decision",
    "HandOffDecision",
    "Illustrated",
    "LineNumber",
    "Tool",
    "ToolContext",
    "ToolError",
    "ToolOutput",
    "delegates",
    "lasting",
    "reads",
    "remote",
    "tool",
    "verdict",
]

LineNumber = Annotated[int, Field(ge=1)]


@dataclass(frozen=True)
class Illustrated:
    """A tool's result with pictures."""

    text: str
    pictures: Sequence[Picture]


ToolOutput = str | Illustrated | WorkerVerdict


class ToolError(Exception):
    """Goes back to the model, so it should say what to do instead."""


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Decision(Arguments):
    """The arguments of a tool that ends the work. The docstring is the tool's description."""

    tool: ClassVar[str]


class HandOffDecision(Decision):
    """Stop and ask for a person, when the task cannot be done honestly with what you have.
    Say what you tried, what is in the way, and what you need. This is a good outcome, not a
    failure."""

    tool = "hand_off"
    reason: str


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Callable[[], dict[str, Any]]
    call: Callable[[ToolContext, dict[str, Any]], Awaitable[ToolOutput]]
    read_only: bool = False  # Such calls run side by side.
    resumable: bool = False  # It keeps its own journal, so it can go on after a crash.
    lasting: bool = False  # It leaves a process running, which ends with the sandbox.

    @property
    def definition(self) -> dict[str, Any]:
        """The tool as the model API wants it."""
        return {"name": self.name, "description": self.description, "input_schema": self.schema()}


def tool(function: Callable[..., Awaitable[ToolOutput]]) -> Tool:
    """Make a tool of a function that takes a `ToolContext` and then the model's arguments."""
    _, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {}
    for parameter in parameters:
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[parameter.name] = (parameter.annotation, default)
    arguments = create_model(function.__name__, __base__=Arguments, **fields)

    async def call(context: ToolContext, given: Arguments) -> ToolOutput:
        return await function(context, **dict(given))

    return _validating_tool(function.__name__, _description(function), arguments, call)


def reads(function: Callable[..., Awaitable[ToolOutput]]) -> Tool:
    """Like `tool`, for one that changes nothing."""
    return replace(tool(function), read_only=True)


def delegates(function: Callable[..., Awaitable[ToolOutput]]) -> Tool:
    """Like `tool`, for one that runs a sub-worker."""
    return replace(tool(function), resumable=True)


def lasting(function: Callable[..., Awaitable[ToolOutput]]) -> Tool:
    """Like `tool`, for one that leaves a process running."""
    return replace(tool(function), lasting=True)


def remote(offered: RemoteTool) -> Tool:
    """Make a tool of one that an MCP server offers."""

    async def call(context: ToolContext, arguments: dict[str, Any]) -> str:
        context.deadline.need(offered.seconds)
        text, failed = await offered.call(arguments)
        if failed:
            raise ToolError(text)
        return text

    return Tool(offered.name, offered.description, lambda: offered.schema, call, offered.read_only)


D = TypeVar("D", bound=Decision)


def verdict(
    kind: type[D],
    check: Callable[[ToolContext, D], Awaitable[None] | None] = lambda context, decision: None,
) -> Tool:
    """Make a tool that ends the work.

    `check`, which may be async, can send the model back with a `ToolError`.
    """

    async def decide(context: ToolContext, decision: D) -> WorkerVerdict:
        pending = check(context, decision)
        if pending is not None:
            await pending
        return WorkerVerdict(kind.tool, decision.model_dump(mode="json"))

    return _validating_tool(kind.tool, _description(kind), kind, decide)


def _validating_tool(
    name: str,
    description: str,
    kind: type[Arguments],
    function: Callable[[ToolContext, Any], Awaitable[ToolOutput]],
) -> Tool:
    async def call(context: ToolContext, arguments: dict[str, Any]) -> ToolOutput:
        try:
            parsed = kind.model_validate(arguments)
        except ValidationError as error:
            raise ToolError(f"Wrong arguments for {name}. {_problems(error)}") from error
        return await function(context, parsed)

    return Tool(name, description, partial(_schema, kind), call)


@lru_cache(maxsize=128)  # Each worker makes its verdicts' tools anew.
def _schema(kind: type[Arguments]) -> dict[str, Any]:
    generated = kind.model_json_schema(schema_generator=_Terse)
    generated.pop("description", None)
    return generated


def _problems(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        place = ".".join(map(str, problem["loc"]))
        problems.append(f"{place}: {problem['msg']}")
    return "; ".join(problems)


def _description(documented: object) -> str:
    """The docstring on one line."""
    docstring = documented.__doc__ or ""
    return " ".join(docstring.split())


class _Terse(GenerateJsonSchema):
    """Leaves out titles and empty defaults. They tell nothing, and every request would pay."""

    def default_schema(self, schema: Any) -> dict[str, Any]:
        generated = super().default_schema(schema)
        if generated.get("default") in ("", [], {}, None):
            generated.pop("default", None)
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        generated = super().model_schema(schema)
        generated.pop("title", None)
        return generated
