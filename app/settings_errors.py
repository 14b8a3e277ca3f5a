"""Name what is wrong in the operator's settings, without the value, which may be a secret."""

import difflib
import math
import os
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

from dotenv.parser import parse_stream
from pydantic import ValidationError

from guardrails.budgets import Limits
from pipeline.errors import UserError

_NEVER_ZERO = (
    "hours",
    "ci_silence_hours",
    "steps",
    "dollars",
    "dollars_ceiling",
    "daily_dollars",
    "worker_minutes",
)


def variable(*path: str) -> str:
    """The environment variable for a field. The model SDK's own keep their names."""
    name = "__".join(path).upper()
    return name if name.startswith("ANTHROPIC_") else f"FRANKIE_{name}"


def mistake(name: str, file: Path | str, problem: str) -> UserError:
    """An error that names the setting, and where it was set."""
    exported = {key.upper() for key, value in os.environ.items() if value}
    place = "the environment" if name in exported else file
    return UserError(f"{name} in {place}: {problem}.")


def refuse_unknown(file: Path, known: Collection[str]) -> None:
    """Raise for a name that is no setting, which would otherwise silently do nothing."""
    places = {name: "the environment" for name in os.environ if name.upper().startswith("FRANKIE_")}
    places |= dict.fromkeys(_names_in(file), str(file))
    for name, place in places.items():
        if name.upper() in known:
            continue
        close = difflib.get_close_matches(name.upper(), known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The settings are: {', '.join(known)}."
        raise UserError(f"{name} in {place} is not a setting. {hint}")


def _names_in(file: Path) -> list[str]:
    if not file.exists():
        return []
    with file.open(encoding="utf-8-sig") as stream:
        bindings = list(parse_stream(stream))
    for binding in bindings:
        if binding.error or (binding.key and binding.value is None):
            text = binding.original.string
            blank_lines = text.removesuffix(text.lstrip()).count("\n")
            line = binding.original.line + blank_lines
            raise UserError(
                f"Line {line} of {file} is not NAME=value. Check its `=` and its quotes."
            )
    return [binding.key for binding in bindings if binding.key]


def explain(error: ValidationError, file: Path | str) -> UserError:
    problem = error.errors()[0]
    field, *within = map(str, problem["loc"])
    if problem["type"] == "string_pattern_mismatch":
        said = f"it should match {problem['ctx']['pattern']}"
    else:
        said = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if field == "mcp_servers" and within:
        said = f"{'.'.join(within)}: {said}"
    name = variable(field, *within[:1]) if field == "limits" else variable(field)
    return mistake(name, file, said)


def refuse_senseless(limits: Limits, file: Path | str) -> None:
    for name, value in asdict(limits).items():
        if not 0 <= value < math.inf or (value == 0 and name in _NEVER_ZERO):
            least = "more than 0" if name in _NEVER_ZERO else "0 or more"
            raise mistake(variable("limits", name), file, f"it should be a finite number, {least}")
    if limits.stuck_repeats < 2:
        raise mistake(variable("limits", "stuck_repeats"), file, "it should be 2 or more")
    if limits.dollars > limits.dollars_ceiling:
        raise UserError(
            "FRANKIE_LIMITS__DOLLARS is above FRANKIE_LIMITS__DOLLARS_CEILING. "
            "Raise the one or lower the other."
        )
