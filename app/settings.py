"""The operator's settings: environment variables, or a `.env` in FRANKIE_HOME."""

import os
import re
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    DirectoryPath,
    Field,
    FilePath,
    HttpUrl,
    IPvAnyNetwork,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from app.mcp_grants import McpGrant, ServerName
from app.settings_errors import explain, mistake, refuse_senseless, refuse_unknown, variable
from guardrails.budgets import Limits
from pipeline.engine.config import CLOUD_WORKER, Models, Timeouts
from pipeline.errors import UserError


def default_home() -> Path:
    return _expanded(os.environ.get("FRANKIE_HOME") or "~/.frankie")


def _expanded(path: str | Path) -> Path:
    # Path.expanduser raises for an unknown user.
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


def web_address(address: str) -> str:
    try:
        HttpUrl(address)
    except ValidationError:
        raise ValueError("it should be a whole address, such as https://host/path") from None
    return address.rstrip("/")


Url = Annotated[str, AfterValidator(web_address)]
Expanded = BeforeValidator(_expanded)


def _default_model(settings: dict[str, Any]) -> str:
    return CLOUD_WORKER if settings.get("provider") in ("bedrock", "vertex") else Models.worker


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FRANKIE_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        env_file_encoding="utf-8-sig",
        extra="ignore",
        populate_by_name=True,
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
    )

    home: Annotated[Path, Expanded] = Field(default_factory=default_home)
    app_id: str = ""
    app_slug: str = ""
    private_key_file: Annotated[Path, Expanded] | None = None
    webhook_secret: SecretStr | None = None
    github_api_url: Url = "https://api.github.com"
    provider: Literal["anthropic", "bedrock", "vertex"] = "anthropic"
    # By default AWS_REGION on Bedrock, and CLOUD_ML_REGION on Vertex.
    provider_region: str | None = None
    vertex_project: str | None = None
    model: str = Field(default_factory=_default_model)
    fast_model: str = Models.fast
    repo_models: dict[str, str] = Field({})
    anthropic_api_key: SecretStr | None = Field(None, validation_alias="ANTHROPIC_API_KEY")
    anthropic_base_url: Url | None = Field(None, validation_alias="ANTHROPIC_BASE_URL")
    mcp_servers: dict[ServerName, McpGrant] = Field({}, repr=False)
    limits: Limits = Limits()
    workers: PositiveInt = 8
    dashboard_token: SecretStr | None = None
    dashboard_url: Url | None = None
    # In a shorter step, no model call could ever start.
    step_seconds: float = Field(1800, ge=Timeouts.model + 2 * Timeouts.short)
    lease_seconds: PositiveFloat = 30
    sweep_seconds: PositiveFloat | None = None
    retention_days: PositiveFloat = 30
    cache_gb: PositiveFloat = 20
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    aws_stack: str = Field("", pattern=r"^([a-z][a-z0-9-]*)?$")

    slack_signing_secret: SecretStr | None = None
    slack_bot_token: SecretStr | None = None
    slack_users: Annotated[dict[str, str], NoDecode] = Field({})
    slack_api_url: Url = "https://slack.com/api"

    link_hosts: Annotated[tuple[str, ...], NoDecode] = ("*",)
    sandbox_allow: Annotated[tuple[IPvAnyNetwork, ...], NoDecode] = ()
    sandbox_toolchains: Annotated[tuple[Annotated[DirectoryPath, Expanded], ...], NoDecode] = ()
    sandbox_ca_bundle: Annotated[FilePath, Expanded] | None = None
    sandbox_setup_env: dict[str, dict[str, str]] = Field({}, repr=False)  # By `owner/name` pattern.
    sandbox_conda_channel: str = Field("conda-forge", repr=False)  # A mirror may have a password.
    sandbox_setup_worker_credentials: bool = False
    setup_worker_dollars: NonNegativeFloat = Field(3, allow_inf_nan=False)
    sandbox_checks_at_once: PositiveInt | None = None
    sandbox_memory_mb: PositiveInt = 4096
    sandbox_processes: PositiveInt = 512
    sandbox_disk_mb: PositiveInt = 10_240
    sandbox_output_mb: PositiveInt = 200

    @property
    def place(self) -> str:
        """Where to set one that is missing."""
        return f"the environment or {self.home}/.env"

    @property
    def lacks_model_key(self) -> bool:
        return self.provider == "anthropic" and not self.anthropic_api_key

    @property
    def store_file(self) -> Path:
        return self.home / "frankie.db"

    @property
    def builds_file(self) -> Path:
        return self.home / "builds.db"

    @property
    def agent_file(self) -> Path:
        return self.home / "agent.db"

    @property
    def library(self) -> Path:
        return self.home / "library"

    @property
    def github_url(self) -> str:
        """The site that people see."""
        api = self.github_api_url.rstrip("/")
        if api.endswith("/api/v3"):
            return api.removesuffix("/api/v3")
        return api.replace("://api.", "://", 1)

    @field_validator("slack_users", mode="before")
    @classmethod
    def _pairs(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        pairs = [
            re.fullmatch(r"(?i)([UW][A-Z0-9]+)\s*=\s*@?([\w-]+)", pair)
            for pair in cls._split(value)
        ]
        if not all(pairs):
            raise ValueError(
                "write Slack member ids and GitHub logins, as in U012AB3CD=login,U045EF6GH=other"
            )
        return {pair[1].upper(): pair[2] for pair in pairs if pair}

    @field_validator("link_hosts", "sandbox_allow", "sandbox_toolchains", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        """A list from a string with commas."""
        if not isinstance(value, str):
            return value
        return [item.strip() for item in value.split(",") if item.strip()]

    @field_validator("provider", "log_level", mode="before")
    @classmethod
    def _any_case(cls, value: str) -> str:
        return value.strip().lower()

    @field_validator("app_id")
    @classmethod
    def _number(cls, value: str) -> str:
        if not re.fullmatch("[0-9]*", value):
            raise ValueError(
                "it should be the number shown as App ID on the App's settings page, "
                "not the Client ID"
            )
        return value

    @field_validator("dashboard_url")
    @classmethod
    def _origin_only(cls, address: str | None) -> str | None:
        """It is shown on pull requests, so it must not carry the token."""
        if address and not re.fullmatch(r"(?i)https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?", address):
            raise ValueError("it should be only a scheme, a host and a port, with no path or token")
        return address

    @field_validator("github_api_url")
    @classmethod
    def _not_the_site(cls, address: str) -> str:
        if HttpUrl(address).host in ("github.com", "www.github.com"):
            raise ValueError(
                "it should be https://api.github.com, or https://HOST/api/v3 for Enterprise Server"
            )
        return address

    @field_validator("anthropic_api_key", "slack_bot_token")
    @classmethod
    def _fit_for_a_header(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret and not re.fullmatch("[!-~]+", secret.get_secret_value()):
            raise ValueError(
                "it holds a space, a curly quote or another character that no key has. "
                "Paste it again"
            )
        return secret


def load_settings() -> Settings:
    file = default_home() / ".env"
    try:
        refuse_unknown(file, [*setting_names(), variable("limits")])
        settings = Settings(_env_file=file)
    except ValidationError as error:
        raise explain(error, file) from None
    except SettingsError as error:
        field = str(error).split('"')[1]
        problem = 'it should be JSON, such as {"name": "value"}'
        raise mistake(variable(field), file, problem) from None
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(
            f"{file} cannot be read: {error.strerror}. Check it, and FRANKIE_HOME."
        ) from None
    refuse_senseless(settings.limits, file)
    return settings


def setting_names() -> Iterator[str]:
    yield from (variable(name) for name in Settings.model_fields if name != "limits")
    yield from (variable("limits", field.name) for field in fields(Limits))
