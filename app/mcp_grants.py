"""The operator's grants of MCP servers to repositories. No repository can add to them."""

from collections.abc import Collection
from fnmatch import fnmatch
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.redaction import hide

ServerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,32}$")]


class OAuthClient(BaseModel):
    """A client that is registered for the client credentials grant."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    issuer: str = Field(pattern=r"^https?://\S+$")
    client_id: str
    client_secret: str = Field(min_length=1, repr=False)
    scopes: tuple[str, ...] = ()


class McpGrant(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    repos: tuple[str, ...] = Field(min_length=1)  # Patterns of `owner/name`.
    tools: tuple[str, ...] = ()
    read_only_tools: tuple[str, ...] = ()  # The spec review and the triage of CI get these too.
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = Field("", pattern=r"^https?://\S+$")
    headers: dict[str, str] = {}
    oauth: OAuthClient | None = None
    token_command: tuple[str, ...] = ()
    seconds: float = Field(60, gt=0, le=300)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        is_stdio = self.command and not (self.url or self.headers)
        is_http = self.url and not (self.command or self.env)
        if not is_stdio and not is_http:
            raise ValueError("give either command, with env, or url, with headers")
        ways_to_sign_in = [way for way in (self.oauth, self.token_command) if way]
        if len(ways_to_sign_in) > 1 or (ways_to_sign_in and not is_http):
            raise ValueError("give either oauth or token_command, and only with url")
        if not self.tools and not self.read_only_tools:
            raise ValueError("give tools or read_only_tools")
        return self

    def covers(self, repo: str) -> bool:
        return any(fnmatch(repo.lower(), pattern.lower()) for pattern in self.repos)

    def scrubbed(self, text: str, tokens: Collection[str] = ()) -> str:
        """The text without the grant's secrets, or the `tokens` that were fetched under it."""
        secrets = [*self.env.values(), *self.headers.values(), *tokens]
        if self.oauth:
            secrets.append(self.oauth.client_secret)
        for value in self.headers.values():
            secrets.append(value.rpartition(" ")[2])  # The token of `Bearer TOKEN`.
        return hide(text, secrets, [*self.command, *self.token_command, self.url])
