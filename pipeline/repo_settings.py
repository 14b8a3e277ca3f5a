"""A repository's own settings, read from its default branch."""

from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from guardrails.budgets import Limits
from pipeline.documents import Document, read_yaml

PATH = ".frankie/config.yml"


class RepoLimits(Document):
    fix_pushes: NonNegativeInt | None = None
    local_retries: NonNegativeInt | None = None
    hours: PositiveFloat | None = None
    dollars: PositiveFloat | None = None


class RepoCommand(Document):
    command: str = Field(min_length=1)
    cwd: str = "."
    paths: tuple[str, ...] = Field((), description="Run only when a changed file matches one of these globs.")
    seconds: PositiveInt | None = Field(None, description="The time limit.")


def _as_commands(value: object) -> object:
    items = [value] if isinstance(value, str | dict) else value
    return (
        [{"command": item} if isinstance(item, str) else item for item in items] if isinstance(items, list) else items
    )


Commands = Annotated[tuple[RepoCommand, ...] | None, BeforeValidator(_as_commands)]


class RepoSettings(Document):
    bots: tuple[str, ...] = Field((), description="Reviewer bots whose feedback Frankie acts on and waits for.")
    limits: RepoLimits = RepoLimits()
    setup: Commands = None
    lint: Commands = None
    typecheck: Commands = None
    build: Commands = None
    test: Commands = None
    services: Commands = Field(None, description="Run before the checks, to start servers on loopback.")

    def lower(self, limits: Limits) -> Limits:
        wishes = self.limits.model_dump(exclude_none=True)
        return replace(limits, **{name: min(wish, getattr(limits, name)) for name, wish in wishes.items()})


def read_repo_settings(source: str | bytes | None) -> RepoSettings:
    return read_yaml(RepoSettings, source or "", PATH)
