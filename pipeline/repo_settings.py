"""A repository's own settings, read from its default branch."""

from dataclasses import replace
from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from guardrails.budgets import Limits
from pipeline.text.documents import Document, read_yaml

PATH = ".frankie/config.yml"


def _listed(value: object) -> object:
    """One item may stand for a list of one."""
    return [value] if isinstance(value, str | dict) else value


def _inside(folder: str) -> str:
    if folder.startswith("/") or ".." in folder.split("/"):
        raise ValueError("it should be a folder inside the repository, given from its root")
    return folder


def _plain_spaces(command: str) -> str:
    if "\N{NO-BREAK SPACE}" in command:
        raise ValueError(
            "it holds a no-break space, which a shell takes for a letter. Type its spaces again"
        )
    return command


Names = Annotated[tuple[str, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])]


class _Section(Document):
    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: object) -> object:
        """Drop keys with no value, as when all their lines have been commented out."""
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None}


class RepoLimits(_Section):
    fix_pushes: NonNegativeInt | None = Field(
        None, strict=True, description="Pushes that mend, after the first."
    )
    local_retries: NonNegativeInt | None = Field(
        None, strict=True, description="Local retries before each push."
    )
    hours: PositiveFloat | None = Field(None, description="Hours of working and waiting for CI.")
    dollars: PositiveFloat | None = Field(
        None, description="Model spending over a pull request's life."
    )


class RepoCommand(_Section):
    command: Annotated[str, AfterValidator(_plain_spaces)] = Field(
        min_length=1, description="A shell command."
    )
    cwd: Annotated[str, AfterValidator(_inside)] = Field(
        ".", description="Where to run it, from the root."
    )
    paths: Names = Field((), description="Run only when a changed file matches one of these globs.")
    seconds: PositiveInt | None = Field(None, description="The time limit.")


def _as_commands(value: object) -> object:
    items = _listed(value)
    if not isinstance(items, list):
        return items
    return [{"command": item} if isinstance(item, str) else item for item in items]


Commands = Annotated[
    tuple[RepoCommand, ...] | None,
    BeforeValidator(
        _as_commands, json_schema_input_type=str | RepoCommand | list[str | RepoCommand] | None
    ),
]


class RepoSettings(_Section):
    bots: Names = Field(
        (), description="Reviewer bots whose feedback Frankie acts on and waits for."
    )
    limits: RepoLimits = Field(
        RepoLimits(), description="These can lower the operator's limits, and never raise them."
    )
    examiner: bool = Field(
        True, strict=True, description="Have a model that never sees the change write tests of it."
    )
    setup: Commands = Field(
        None, description="Install dependencies. Only these commands have a network."
    )
    lint: Commands = Field(None, description="In place of the detected lint commands; [] for none.")
    typecheck: Commands = Field(
        None, description="In place of the detected type checks; [] for none."
    )
    build: Commands = Field(
        None, description="In place of the detected build commands; [] for none."
    )
    test: Commands = Field(None, description="In place of the detected test commands; [] for none.")
    services: Commands = Field(
        None, description="Run before the checks, to start servers on loopback."
    )

    def lower(self, limits: Limits) -> Limits:
        """The operator's limits, lowered where the repository asks for less."""
        asked = self.limits.model_dump(exclude_none=True)
        lowered = {name: min(value, getattr(limits, name)) for name, value in asked.items()}
        if not self.examiner:
            lowered["examiner_share"] = 0
        return replace(limits, **lowered)


def read_repo_settings(source: str | bytes | None) -> RepoSettings:
    return read_yaml(RepoSettings, source or "", PATH)
