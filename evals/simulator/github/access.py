"""GitHub's rules on who may make a call."""

import base64
import json

import jwt
from aiohttp import web

from evals.simulator.github.records import Token
from evals.simulator.github.repo import Repo
from evals.simulator.github.state import GitHubState

WRITES_ALLOWED = {60: 80, 3600: 500}  # Requests that create content, in so many seconds.


def refusal(kind: type[web.HTTPError], message: str, **headers: str) -> web.HTTPException:
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return kind(
        text=json.dumps({"message": message}), content_type="application/json", headers=headers
    )


def not_found() -> web.HTTPException:
    return refusal(web.HTTPNotFound, "Not Found")


def as_app(github: GitHubState, request: web.Request) -> None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    try:
        claims = jwt.decode(
            token, github.key.public_key(), ["RS256"], {"require": ["iat", "exp", "iss"]}
        )
    except jwt.InvalidTokenError as error:
        raise refusal(web.HTTPUnauthorized, "A JSON web token could not be decoded") from error
    if (
        scheme.lower() != "bearer"
        or str(claims["iss"]) != str(github.app_id)
        or claims["exp"] - claims["iat"] > 660
    ):
        raise refusal(web.HTTPUnauthorized, "Bad credentials")


def as_installation(github: GitHubState, request: web.Request) -> Token:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme == "Basic":
        secret = base64.b64decode(secret).decode().removeprefix("x-access-token:")
    token = github.tokens.get(secret)
    if not token or token.expires_at <= github.clock.now():
        raise refusal(
            web.HTTPUnauthorized, "Bad credentials", www_authenticate='Basic realm="GitHub"'
        )
    admit(github)
    return token


def admit(github: GitHubState) -> None:
    if github.suspended:
        raise refusal(web.HTTPForbidden, "This installation has been suspended")
    if not github.allows_address:
        raise refusal(
            web.HTTPForbidden,
            "The organization has an IP allow list, and your address is not on it.",
        )


def reaches(token: Token, repo: Repo) -> bool:
    return repo.installed and (token.repo_ids is None or repo.id in token.repo_ids)


def permits(token: Token, need: str) -> bool:
    name, level = need.split("=")
    return token.permissions.get(name) in (level, "write")


def repo_for(github: GitHubState, request: web.Request, need: str) -> Repo:
    token = as_installation(github, request)
    repo = github.repo_named(f"{request.match_info['owner']}/{request.match_info['repo']}")
    if not repo or not reaches(token, repo):
        raise not_found()
    if not permits(token, need):
        raise refusal(
            web.HTTPForbidden,
            "Resource not accessible by integration",
            x_accepted_github_permissions=need,
        )
    if repo.archived and need.endswith("=write"):
        raise refusal(web.HTTPForbidden, "Repository was archived so is read-only.")
    return repo


def count_write(github: GitHubState) -> None:
    """Refuse a request that creates content if too many came just before it."""
    now = github.clock.now()
    for seconds, allowed in WRITES_ALLOWED.items():
        recent = [at for at in github.written_at if at > now - seconds]
        if len(recent) >= allowed:
            wait = int(recent[0] + seconds - now) + 1
            message = "You have exceeded a secondary rate limit."
            raise refusal(web.HTTPForbidden, message, retry_after=str(wait))
    github.written_at.append(now)
