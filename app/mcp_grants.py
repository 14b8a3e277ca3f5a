"""The operator's grants of MCP servers to repositories. No repository can add to them."""

from fnmatch import fnmatch
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.redaction import hide

ServerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,32}$")]


class McpGrant(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    repos: tuple[str, ...] = Field(min_length=1)  # Patterns of `owner/name`.
    tools: tuple[str, ...] = Field(min_length=1)
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = Field("", pattern=r"^https?://\S+$")
    headers: dict[str, str] = {}
    seconds: float = Field(60, gt=0, le=300)

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        is_stdio = self.command and not (self.url or self.headers)
        is_http = self.url and not (self.command or self.env)
        if not is_stdio and not is_http:
            raise ValueError("give either command, with env, or url, with headers")
        return self

    def covers(self, repo: str) -> bool:
        return any(fnmatch(repo.lower(), pattern.lower()) for pattern in self.repos)

    def scrubbed(self, text: str) -> str:
        """The text without the grant's secrets."""
        secrets = [*self.env.values(), *self.headers.values()]
        for value in self.headers.values():
            secrets.append(value.rpartition(" ")[2])  # The token of `Bearer TOKEN`.
        return hide(text, secrets, [*self.command, self.url])
