"""Read a YAML file that a person wrote into a typed value, or say which key is wrong."""

import difflib
from typing import TYPE_CHECKING, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from pipeline.errors import UserError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


D = TypeVar("D", bound=BaseModel)


def read_yaml(kind: type[D], source: str | bytes, file: str) -> D:
    try:
        content = yaml.safe_load(source)
        return kind.model_validate({} if content is None else content)
    except yaml.YAMLError as error:
        raise UserError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        raise UserError(f"{file}: " + "; ".join(_explain(kind, problem) for problem in error.errors())) from error


def _explain(kind: type[BaseModel], problem: "ErrorDetails") -> str:
    key = ".".join(map(str, problem["loc"])) or "the top level"
    if problem["type"] != "extra_forbidden":
        return f"{key}: {problem['msg']}"
    schema = kind.model_json_schema()
    known = [name for part in (schema, *schema.get("$defs", {}).values()) for name in part.get("properties", {})]
    close = difflib.get_close_matches(str(problem["loc"][-1]), known, 1)
    return f"unknown key {key}" + (f" (did you mean {close[0]}?)" if close else "")
