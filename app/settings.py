"""The operator's settings: environment variables, or a `.env` in FRANKIE_HOME."""

import difflib
import os
import re
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from dotenv import dotenv_values
from pydantic import Field, IPvAnyNetwork, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from guardrails.budgets import Limits
from pipeline.engine.choices import Models
from pipeline.errors import UserError


def default_home() -> Path:
    return Path(os.environ.get("FRANKIE_HOME") or "~/.frankie").expanduser().absolute()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FRANKIE_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        env_file_encoding="utf-8-sig",
        extra="ignore",
        populate_by_name=True,
        frozen=True,
    )

    home: Path = Field(default_factory=default_home)
    app_id: str = ""
    private_key_file: Path | None = None
    webhook_secret: SecretStr | None = None
    github_api_url: str = Field("https://api.github.com", pattern=r"^https?://\S+$")
    provider: Literal["anthropic", "bedrock", "vertex"] = "anthropic"
    provider_region: str | None = None  # By default AWS_REGION on Bedrock, and CLOUD_ML_REGION on Vertex.
    vertex_project: str | None = None
    model: str = Models.worker
    fast_model: str = Models.fast
    repo_models: dict[str, str] = Field({})
    anthropic_api_key: SecretStr | None = Field(None, validation_alias="ANTHROPIC_API_KEY")
    anthropic_base_url: str | None = Field(None, validation_alias="ANTHROPIC_BASE_URL")
    limits: Limits = Limits()
    workers: PositiveInt = 8
    dashboard_token: SecretStr | None = Field(None, min_length=16)
    step_seconds: PositiveFloat = 1800
    lease_seconds: PositiveFloat = 30
    sweep_seconds: PositiveFloat | None = None
    aws_stack: str = Field("", pattern=r"^([a-z][a-z0-9-]*)?$")

    slack_signing_secret: SecretStr | None = None
    slack_bot_token: SecretStr | None = None
    slack_users: Annotated[dict[str, str], NoDecode] = Field({})
    slack_api_url: str = Field("https://slack.com/api", pattern=r"^https?://\S+$")

    sandbox_allow: Annotated[tuple[IPvAnyNetwork, ...], NoDecode] = ()
    sandbox_toolchains: Annotated[tuple[Path, ...], NoDecode] = ()
    sandbox_ca_bundle: Path | None = None
    sandbox_setup_env: dict[str, dict[str, str]] = Field({}, repr=False)  # By `owner/name` pattern.
    sandbox_memory_mb: PositiveInt = 4096
    sandbox_processes: PositiveInt = 512
    sandbox_disk_mb: PositiveInt = 10_240

    @property
    def store_file(self) -> Path:
        return self.home / "frankie.db"

    @property
    def builds_file(self) -> Path:
        return self.home / "builds.db"

    @property
    def github_url(self) -> str:
        """The site that people see."""
        api = self.github_api_url.rstrip("/")
        return api.removesuffix("/api/v3") if api.endswith("/api/v3") else api.replace("://api.", "://", 1)

    @field_validator("slack_users", mode="before")
    @classmethod
    def _pairs(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        pairs = [re.fullmatch(r"(?i)([UW][A-Z0-9]+)\s*=\s*@?([\w-]+)", pair) for pair in cls._split(value)]
        if not all(pairs):
            raise ValueError("write Slack member ids and GitHub logins, as in U012AB3CD=login,U045EF6GH=other")
        return {pair[1].upper(): pair[2] for pair in pairs if pair}

    @field_validator("sandbox_allow", "sandbox_toolchains", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value

    @field_validator("home", "private_key_file", "sandbox_ca_bundle")
    @classmethod
    def _expand(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()


def load_settings() -> Settings:
    file = default_home() / ".env"
    try:
        in_file = dotenv_values(file, encoding="utf-8-sig")
        _refuse_unknown(dict.fromkeys(in_file, str(file)) | dict.fromkeys(os.environ, "the environment"))
        return Settings(_env_file=file)
    except ValidationError as error:
        problem = error.errors()[0]
        name = "FRANKIE_" + "__".join(part for part in problem["loc"] if isinstance(part, str)).upper()
        raise UserError(f"{name} in {'the environment' if name in os.environ else file}: {problem['msg']}") from error
    except (SettingsError, UnicodeDecodeError, OSError) as error:
        raise UserError(f"The settings in the environment or {file} cannot be read: {error}") from error


def _refuse_unknown(places: dict[str, str]) -> None:
    known = list(_names())
    for name, place in places.items():
        if name.upper().startswith("FRANKIE_") and name.upper() not in known:
            close = difflib.get_close_matches(name.upper(), known, 1, 0)[0]
            raise UserError(f"{name} in {place} is not a setting. Did you mean {close}?")


def _names() -> Iterator[str]:
    yield from (f"FRANKIE_{name.upper()}" for name in Settings.model_fields)
    yield from (f"FRANKIE_LIMITS__{field.name.upper()}" for field in fields(Limits))
