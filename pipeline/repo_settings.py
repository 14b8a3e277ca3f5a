"""A repository's own settings, read from its default branch."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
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
from pipeline.text.documents import FileModel, read_yaml

PATH = ".frankie/config.yml"
MOST_COMMANDS = 200  # Of each kind.
LONGEST_COMMAND = 30_000  # Characters. Linux allows an argument 128 KB.

_CONDA_SPEC = re.compile(r"[a-z0-9_][a-z0-9_.-]*(?:[ <>=!~][0-9a-z<>=!~.*,| ]*)?")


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


def _short_enough(command: str) -> str:
    if len(command) > LONGEST_COMMAND:
        raise ValueError(f"it is over {LONGEST_COMMAND:,} characters. Move it into a script")
    return command


def _conda_spec(spec: str) -> str:
    if not _CONDA_SPEC.fullmatch(spec):
        raise ValueError(
            "it should be the name of a conda-forge package with any range of versions, such as "
            "`nodejs 22.*` or `python >=3.12,<3.14`. It cannot name a channel or an address"
        )
    return spec


def _as_text(value: object) -> object:
    """YAML reads `5432` and `true` as a number and a truth value."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


Packages = Annotated[
    tuple[Annotated[str, Field(max_length=200), AfterValidator(_conda_spec)], ...],
    Field(max_length=50),
    BeforeValidator(_listed, json_schema_input_type=str | list[str]),
]
Variables = Annotated[
    dict[
        Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")],
        Annotated[
            str,
            Field(max_length=4000, pattern=r"^[^\x00]*$"),
            BeforeValidator(_as_text, json_schema_input_type=str | float | bool),
        ],
    ],
    Field(max_length=100),
]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])]


class _Section(FileModel):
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
    command: Annotated[str, AfterValidator(_plain_spaces), AfterValidator(_short_enough)] = Field(
        min_length=1, description="A shell command."
    )
    cwd: Annotated[str, AfterValidator(_inside)] = Field(
        ".", description="Where to run it, from the root."
    )
    paths: Names = Field((), description="Run only when a changed file matches one of these globs.")
    seconds: PositiveInt | None = Field(None, description="The time limit.")
    after_build: bool = Field(False, description="Run this linter after the `build` commands.")


def _as_commands(value: object) -> object:
    items = _listed(value)
    if not isinstance(items, list):
        return items
    if len(items) > MOST_COMMANDS:
        raise ValueError(f"it has {len(items):,} commands, and the limit is {MOST_COMMANDS}")
    return [{"command": item} if isinstance(item, str) else item for item in items]


Commands = Annotated[
    tuple[RepoCommand, ...] | None,
    BeforeValidator(
        _as_commands, json_schema_input_type=str | RepoCommand | list[str | RepoCommand] | None
    ),
]


class PlanSettings(_Section):
    """How to set the repository up and check it."""

    packages: Packages = Field(
        (), description="Runtimes, libraries and servers from conda-forge, beside those detected."
    )
    env: Variables = Field({}, description="Variables for every command, beside those detected.")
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


class RepoSettings(PlanSettings):
    bots: Names = Field(
        (), description="Reviewer bots whose feedback Frankie acts on and waits for."
    )
    ignore_checks: Names = Field(
        (), description="Names or globs of CI checks to ignore. A required check is never ignored."
    )
    issues: bool = Field(
        False, strict=True, description="Let writers have an issue built, in a new draft PR."
    )
    description: bool = Field(
        True, strict=True, description="Keep a section of the PR's description current."
    )
    limits: RepoLimits = Field(
        RepoLimits(), description="These can lower the operator's limits, and never raise them."
    )
    examiner: bool = Field(
        True, strict=True, description="Have a model that never sees the change write tests of it."
    )

    def ignores(self, check: str) -> bool:
        return any(check == name or fnmatchcase(check, name) for name in self.ignore_checks)

    def lower(self, limits: Limits) -> Limits:
        """The operator's limits, lowered where the repository asks for less."""
        asked = self.limits.model_dump(exclude_none=True)
        lowered = {name: min(value, getattr(limits, name)) for name, value in asked.items()}
        if not self.examiner:
            lowered["examiner_share"] = 0
        return replace(limits, **lowered)


def read_repo_settings(source: str | bytes | None) -> RepoSettings:
    return read_yaml(RepoSettings, source or "", PATH)
