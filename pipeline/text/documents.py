"""Read a file that a person wrote: as text, or as typed YAML, saying which key is wrong."""

import copy
import difflib
import io
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from pipeline.errors import UserError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class FileModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


D = TypeVar("D", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would silently keep only the last of two equal keys."""
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            if key.value in seen:
                line = key.start_mark.line + 1
                raise yaml.YAMLError(f"the key {key.value} comes a second time on line {line}")
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def as_text(content: bytes, errors: str = "replace") -> str:
    """The same text whichever editor saved it: no byte-order mark, and one kind of line end."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors).read()


def is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def read_yaml(kind: type[D], source: str | bytes, file: str) -> D:
    """The YAML as a `kind`, or a `UserError` that says what is wrong in `file`."""
    try:
        content = copy.deepcopy(_load(source))
        return kind.model_validate({} if content is None else content)
    except ValidationError as error:
        problems = [_explain(kind, problem) for problem in error.errors()[:5]]
        raise UserError(f"{file}: {'; '.join(problems)}") from error
    # A ValueError is what an impossible date gives.
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = reason(error) + _unseen_cause(source)
        raise UserError(f"{file} is not valid YAML: {cause}") from error


@lru_cache(maxsize=64)  # Each look reads the settings again, and each worker its recipe.
def _load(source: str | bytes) -> object:
    return yaml.load(source, _Loader)


def _unseen_cause(source: str | bytes) -> str:
    text = source if isinstance(source, str) else as_text(source)
    before, space, _ = text.partition("\N{NO-BREAK SPACE}")
    if not space:
        return ""
    line = before.count("\n") + 1
    return f". Line {line} holds a no-break space, which YAML takes for a letter"


def reason(error: Exception) -> str:
    """A parser's complaint on one line, with its place in the file."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        mark = error.problem_mark
        return f"{error.problem}, at line {mark.line + 1}, column {mark.column + 1}"
    return " ".join(str(error).split())


def _explain(kind: type[BaseModel], problem: "ErrorDetails") -> str:
    key = ".".join(map(str, problem["loc"])) or "the top level"
    if problem["type"] != "extra_forbidden":
        return f"{key}: {_in_yaml_terms(problem['msg'])}"
    known = _known_keys(kind)
    typed = str(problem["loc"][-1]).lower()
    close = difflib.get_close_matches(typed, known, 1)
    if close:
        return f"unknown key {key} (did you mean {close[0]}?)"
    return f"unknown key {key} (the keys are {', '.join(known)})"


def _in_yaml_terms(complaint: str) -> str:
    complaint = complaint.removeprefix("Value error, ").replace("valid tuple", "list")
    return re.sub(r"valid dictionary or instance of .*", "mapping of keys to values", complaint)


def _known_keys(kind: type[BaseModel]) -> list[str]:
    schema = kind.model_json_schema()
    keys = dict(schema.get("properties", {}))
    for part in schema.get("$defs", {}).values():
        keys |= part.get("properties", {})
    return list(keys)
