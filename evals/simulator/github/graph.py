"""Answer GraphQL from the simulator's state. A field that `nodes.py` lacks is never guessed."""

import time
from functools import cache
from typing import Any

from aiohttp import web
from graphql import FieldNode, InlineFragmentNode, OperationDefinitionNode, SelectionSetNode, parse
from graphql.utilities import value_from_ast_untyped

from evals.simulator.github import access, nodes
from evals.simulator.github.connections import FieldRefused, GraphNode
from evals.simulator.github.state import HUB

_Path = list[str | int]


async def answer(request: web.Request) -> web.Response:
    github = request.app[HUB]
    token = access.as_installation(github, request)
    seconds_to_reset = github.graphql_spent_until - github.clock.now()
    if seconds_to_reset > 0:
        return _quota_spent(seconds_to_reset)
    asked = await request.json()
    execution = _Execution(asked.get("variables") or {})
    root = nodes.Nodes(github, token).root()
    body = {"data": execution.select(root, _operation(asked["query"]).selection_set, [])}
    if execution.errors:
        body["errors"] = execution.errors
    return web.json_response(body)


def _quota_spent(seconds: float) -> web.Response:
    error = {
        "type": "RATE_LIMIT",
        "code": "graphql_rate_limit",
        "message": "API rate limit already exceeded for installation.",
    }
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": f"{time.time() + seconds:.0f}"}
    return web.json_response({"errors": [error]}, headers=headers)


class _Execution:
    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables = variables
        self.errors: list[dict[str, Any]] = []

    def select(self, value: Any, selections: SelectionSetNode | None, path: _Path) -> Any:
        if value is None or selections is None:
            return value
        if isinstance(value, list):
            return [self.select(item, selections, [*path, i]) for i, item in enumerate(value)]
        result = {}
        for part in selections.selections:
            if isinstance(part, FieldNode):
                name = (part.alias or part.name).value
                found = self._resolve(value, part, [*path, name])
                result[name] = self.select(found, part.selection_set, [*path, name])
            elif isinstance(part, InlineFragmentNode) and _applies(part, value):
                result |= self.select(value, part.selection_set, path)
        return result

    def _resolve(self, value: GraphNode, field: FieldNode, path: _Path) -> Any:
        if field.name.value == "__typename":
            return value.get("__typename", "Object")  # Only a union's members need their own.
        found = value[field.name.value]
        if not callable(found):
            return found
        arguments = {
            argument.name.value: value_from_ast_untyped(argument.value, self.variables)
            for argument in field.arguments or ()
        }
        try:
            return found(**arguments)
        except FieldRefused as refused:
            self.errors.append({"type": refused.kind, "path": path, "message": str(refused)})
            return None


def _applies(fragment: InlineFragmentNode, value: GraphNode) -> bool:
    condition = fragment.type_condition
    return condition is None or bool(condition.name.value == value["__typename"])


@cache
def _operation(query: str) -> OperationDefinitionNode:
    [operation] = parse(query).definitions
    assert isinstance(operation, OperationDefinitionNode)
    return operation
