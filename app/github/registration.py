"""The App as GitHub knows it: what it asks for, and how it is registered from a manifest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from app.github.api import Client, GitHub, RequestRefused
from pipeline.errors import UserError

PERMISSIONS = {
    "contents": ("write", "Read the code, and push to a pull request's branch"),
    "pull_requests": ("write", "Read the spec and reviews; comment and label"),
    "actions": ("write", "Read CI logs, and rerun a flaky job"),
    "checks": ("read", "See how CI went"),
    "statuses": ("read", "The same, for CI that reports commit statuses"),
    "issues": ("write", "Hear commands, read linked issues, and answer on an issue"),
    "metadata": ("read", "See who has write permission"),
}
EVENTS = (
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "pull_request_review_thread",
    "issue_comment",
    "issues",
    "check_run",
    "check_suite",
    "workflow_run",
    "status",
)


@dataclass(frozen=True)
class Registered:
    id: str
    name: str
    install_url: str
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    slug: str = ""  # Its name in a mention.


def manifest(name: str, homepage: str, redirect_url: str, webhook_url: str) -> dict[str, Any]:
    """The App to register. One that polls has no hook, as even an idle hook needs an address."""
    app = {
        "name": name,
        "url": homepage,
        "description": (
            "Builds the spec in a pull request, and hands it back ready for its first human review."
        ),
        "redirect_url": redirect_url,
        "public": False,
        "default_permissions": {name: level for name, (level, _) in PERMISSIONS.items()},
    }
    if webhook_url:
        app["hook_attributes"] = {"url": webhook_url, "active": True}
        app["default_events"] = list(EVENTS)
    return app


async def convert(api_url: str, code: str) -> Registered:
    """Trade the code for the App's keys. GitHub hands them over only this once."""
    async with aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(total=30), trust_env=True
    ) as session:
        made = await Client(session, api_url).post(
            "app-manifests/{code}/conversions", {"code": code}, data=b""
        )
    return Registered(
        str(made["id"]),
        made["name"],
        install_url(made),
        made["pem"],
        made["webhook_secret"] or "",
        made["slug"],
    )


def install_url(app: Mapping[str, Any]) -> str:
    return f"{app['html_url']}/installations/new"


def owner_of(installation: Mapping[str, Any]) -> str:
    return (installation.get("account") or {}).get("login") or f"Installation {installation['id']}"


def lacking(granted: Mapping[str, str]) -> list[str]:
    """The permissions that Frankie cannot do without, and has not been granted."""
    needed = {name: level for name, (level, _) in PERMISSIONS.items()}
    needed["issues"] = "read"  # To write is needed only for builds from issues.
    return [
        f"{name} ({level})"
        for name, level in needed.items()
        if granted.get(name) not in (level, "write")
    ]


def may_use_issues(granted: Mapping[str, str]) -> bool:
    return granted.get("issues") == "write"


async def signed_in_app(github: GitHub) -> Any:
    try:
        return await github.app.getitem("app")
    except RequestRefused as error:
        raise UserError(
            f"GitHub does not accept the App's key (status {error.status}). Check FRANKIE_APP_ID, "
            "FRANKIE_PRIVATE_KEY_FILE, FRANKIE_GITHUB_API_URL and this machine's clock."
        ) from error
