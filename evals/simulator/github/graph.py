"""Answer GraphQL from the simulator's state. A field that `nodes.py` lacks is an error, never a guess."""

from functools import cache
from typing import Any

from aiohttp import web
from graphql import FieldNode, InlineFragmentNode, OperationDefinitionNode, SelectionSetNode, parse
from graphql.utilities import value_from_ast_untyped

from evals.simulator.github import access, nodes
from evals.simulator.github.connections import Refused
from evals.simulator.github.routing import HUB


async def answer(request: web.Request) -> web.Response:
    github = request.app[HUB]
    token, asked = access.as_installation(github, request), await request.json()
    errors: list[dict[str, Any]] = []

    def select(value: Any, selections: SelectionSetNode | None, path: list[str | int]) -> Any:
        if value is None or selections is None:
            return value
        if isinstance(value, list):
            return [select(item, selections, [*path, index]) for index, item in enumerate(value)]
        result = {}
        for part in selections.selections:
            if isinstance(part, FieldNode):
                name = (part.alias or part.name).value
                result[name] = select(
                    resolve(value, part, [*path, name]), part.selection_set, [*path, name]
                )
            elif isinstance(part, InlineFragmentNode) and part.type_condition:
                applies = part.type_condition.name.value == value["__typename"]
                result |= select(value, part.selection_set, path) if applies else {}
        return result

    def resolve(value: dict[str, Any], field: FieldNode, path: list[str | int]) -> Any:
        if not callable(found := value[field.name.value]):
            return found
        variables = asked.get("variables") or {}
        arguments = {
            one.name.value: value_from_ast_untyped(one.value, variables)
            for one in field.arguments or ()
        }
        try:
            return found(**arguments)
        except Refused as refused:
            errors.append({"type": refused.args[0], "path": path, "message": refused.args[1]})
            return None

    data = select(nodes.Nodes(github, token).root(), _operation(asked["query"]).selection_set, [])
    return web.json_response({"data": data} | ({"errors": errors} if errors else {}))


@cache
def _operation(query: str) -> OperationDefinitionNode:
    [operation] = parse(query).definitions
    assert isinstance(operation, OperationDefinitionNode)
    return operation
