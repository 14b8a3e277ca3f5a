"""Ask GraphQL so that a field which GitHub refuses costs that field, and not the whole answer."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from app.github.api import RepoApi, RequestRefused
from pipeline.errors import Blocked, Gone, Unavailable

M = TypeVar("M", bound=BaseModel)

MOST_RETRIES = 8  # For each, the query loses at least one field.

_PASSING = ("SERVICE_UNAVAILABLE", "INTERNAL", "RESOURCE_LIMITS_EXCEEDED", "TIMEOUT")
_SUBJECTS = (["repository", "pullRequest"], ["repository", "issue"])
_STATUSES = {"FORBIDDEN": 403, "UNPROCESSABLE": 422, "undefinedField": 422}


class MissingField(Blocked):
    """GitHub's answer lacks something that Frankie cannot do without."""


async def read(api: RepoApi, shape: type[M], query: str, *within: str, **variables: Any) -> M:
    """The object at the path `within` of the answer, as a `shape`.

    A refused field is left out of the data, so that it cannot pass for a null. The shape then
    says what that costs: a default, one node of a list, or the read.
    """
    refusals: dict[str, str] = {}  # GitHub's words, by the field's name.
    for _ in range(MOST_RETRIES):
        answer = await api.graphql(query, **variables)
        culprits = []
        for error in answer.get("errors") or ():
            path = _path_of(error)
            is_the_subject = within == ("repository",) and path in _SUBJECTS
            if len(path) <= len(within) or _is_passing(error) or is_the_subject:
                raise _translate(api, error)
            refusals[str(path[-1])] = str(error.get("message"))
            if not _cut_out(answer.get("data"), path):
                culprits.append(path)
        if not culprits:
            return _convert(api, shape, answer.get("data"), within, refusals)
        query = _without(query, culprits)
    raise MissingField(f"GitHub keeps refusing these fields: {', '.join(refusals)}.")


async def mutate(api: RepoApi, mutation: str, **variables: Any) -> None:
    answer = await api.graphql(mutation, **variables)
    for error in answer.get("errors") or ():
        raise _translate(api, error)


def _path_of(error: dict[str, Any]) -> list[Any]:
    """Where the error is. For a field that the server's schema lacks, the path has more steps."""
    path = error.get("path") or []
    return [step for step in path if step != "query" and not str(step).startswith("... on ")]


def _is_passing(error: dict[str, Any]) -> bool:
    return error.get("type") in _PASSING or "Something went wrong" in str(error.get("message"))


def _cut_out(data: Any, path: list[Any]) -> bool:
    """Remove the null that an error has left in `data`. False if it must be asked again instead.

    A field that may not be null takes its parent down with it. In a list that costs a node.
    Anywhere else it could cost the whole pull request, so the field is better not asked for.
    """
    if data is None:
        return False
    is_in_list = any(isinstance(step, int) for step in path)
    for depth, step in enumerate(path, start=1):
        child = data[step] if isinstance(step, int) else data.get(step)
        if child is None:
            if isinstance(data, dict):
                data.pop(step, None)
            return is_in_list or depth == len(path)
        data = child
    return True


def _without(query: str, paths: list[list[Any]]) -> str:
    """The query with `__typename`, which is always there, in place of each of these fields."""
    import graphql  # It is slow to import, and seldom needed.

    unwanted = []
    for path in paths:
        unwanted.append([step for step in path if isinstance(step, str)])
    trail: list[str] = []

    class Remover(graphql.Visitor):
        def enter_field(self, node: graphql.FieldNode, *_: Any) -> None:
            trail.append((node.alias or node.name).value)

        def leave_field(self, *_: Any) -> graphql.FieldNode | None:
            is_unwanted = trail in unwanted
            trail.pop()
            if not is_unwanted:
                return None
            return graphql.FieldNode(name=graphql.NameNode(value="__typename"))

    return graphql.print_ast(graphql.visit(graphql.parse(query), Remover()))


def _convert(
    api: RepoApi, shape: type[M], data: Any, within: tuple[str, ...], refusals: dict[str, str]
) -> M:
    """Read the part of `data` at `within`. `refusals` has GitHub's reason for each hidden field."""
    for step in within:
        data = data.get(step) if isinstance(data, dict) else None
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        api.drop_grant()  # The next token may have a permission that this one lacks.
        problem = error.errors()[0]
        path = [*within, *map(str, problem["loc"])]
        reason = refusals.get(path[-1] if path else "", problem["msg"])
        raise MissingField(f"GitHub will not show {'.'.join(path)}: {reason}") from None


def _translate(api: RepoApi, error: dict[str, Any]) -> Exception:
    kind = error.get("type") or (error.get("extensions") or {}).get("code") or ""
    path = _path_of(error)
    if kind == "NOT_FOUND" and path in _SUBJECTS:
        return Gone("The pull request or issue no longer exists.")
    # The next token tells of a new name, a new permission, or a repository out of reach.
    api.drop_grant()
    if kind in _STATUSES:
        place = ".".join(map(str, path))
        return RequestRefused(_STATUSES[kind], f"{error.get('message')} ({place})")
    return Unavailable(f"GitHub: {error.get('message')}")
