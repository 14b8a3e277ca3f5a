"""Read a file that a person wrote: as text, or from YAML into a typed value, saying which key is wrong."""

import difflib
import io
import re
from typing import TYPE_CHECKING, Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from pipeline.errors import UserError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


D = TypeVar("D", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would silently keep only the last of two equal keys."""
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.YAMLError(
                    f"the key {key.value} comes a second time on line {key.start_mark.line + 1}"
                )
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def as_text(content: bytes, errors: str = "replace") -> str:
    """The same text whichever editor saved it: no byte-order mark, and one kind of line end."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors).read()


def read_yaml(kind: type[D], source: str | bytes, file: str) -> D:
    try:
        content = yaml.load(source, _Loader)
        return kind.model_validate({} if content is None else content)
    except ValidationError as error:
        raise UserError(
            f"{file}: " + "; ".join(_explain(kind, problem) for problem in error.errors()[:5])
        ) from error
    except (
        yaml.YAMLError,
        ValueError,
        RecursionError,
    ) as error:  # A ValueError is what an impossible date gives.
        raise UserError(
            f"{file} is not valid YAML: {reason(error)}{_unseen_cause(source)}"
        ) from error


def _unseen_cause(source: str | bytes) -> str:
    text = source if isinstance(source, str) else as_text(source)
    before, space, _ = text.partition("\N{NO-BREAK SPACE}")
    line = before.count("\n") + 1
    return f". Line {line} holds a no-break space, which YAML takes for a letter" if space else ""


def reason(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
        return f"{error.problem}, at line {mark.line + 1}, column {mark.column + 1}"
    return " ".join(str(error).split())


def _explain(kind: type[BaseModel], problem: "ErrorDetails") -> str:
    key = ".".join(map(str, problem["loc"])) or "the top level"
    if problem["type"] != "extra_forbidden":
        said = re.sub(r"valid tuple", "list", problem["msg"].removeprefix("Value error, "))
        return f"{key}: {re.sub(r'valid dictionary or instance of .*', 'mapping of keys to values', said)}"
    schema = kind.model_json_schema()
    known = [
        name
        for part in (schema, *schema.get("$defs", {}).values())
        for name in part.get("properties", {})
    ]
    close = difflib.get_close_matches(str(problem["loc"][-1]).lower(), known, 1)
    return f"unknown key {key}" + (
        f" (did you mean {close[0]}?)"
        if close
        else f" (the keys are {', '.join(dict.fromkeys(known))})"
    )
