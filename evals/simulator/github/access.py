"""GitHub's rules on who may make a call."""

import base64
import json
from typing import TYPE_CHECKING

import jwt
from aiohttp import web

from evals.simulator.github.records import Token

if TYPE_CHECKING:
    from evals.simulator.github.hub import SimulatedGitHub
    from evals.simulator.github.repo import Repo


def refusal(kind: type[web.HTTPError], message: str, **headers: str) -> web.HTTPException:
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return kind(
        text=json.dumps({"message": message}), content_type="application/json", headers=headers
    )


def as_app(github: "SimulatedGitHub", request: web.Request) -> None:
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


def as_installation(github: "SimulatedGitHub", request: web.Request) -> Token:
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


def admit(github: "SimulatedGitHub") -> None:
    if github.suspended:
        raise refusal(web.HTTPForbidden, "This installation has been suspended")
    if not github.allows_address:
        raise refusal(
            web.HTTPForbidden,
            "The organization has an IP allow list, and your address is not on it.",
        )


def reaches(token: Token, repo: "Repo") -> bool:
    return repo.installed and (token.repo_ids is None or repo.id in token.repo_ids)


def permits(token: Token, need: str) -> bool:
    name, level = need.split("=")
    return token.permissions.get(name) in (level, "write")


def repo_for(github: "SimulatedGitHub", request: web.Request, need: str) -> "Repo":
    token = as_installation(github, request)
    repo = github.repo_named(f"{request.match_info['owner']}/{request.match_info['repo']}")
    if not repo or not reaches(token, repo):
        raise refusal(web.HTTPNotFound, "Not Found")
    if not permits(token, need):
        raise refusal(
            web.HTTPForbidden,
            "Resource not accessible by integration",
            x_accepted_github_permissions=need,
        )
    if repo.archived and need.endswith("=write"):
        raise refusal(web.HTTPForbidden, "Repository was archived so is read-only.")
    return repo
