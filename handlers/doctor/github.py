"""The App: its key, its permissions, its installations and its webhook."""

from collections.abc import Iterator, Sequence
from stat import S_IROTH, S_IXOTH
from typing import Any

from app.github.api import GitHub, RequestRefused
from app.github.auth import connected
from app.github.registration import (
    EVENTS,
    install_url,
    lacking,
    may_use_issues,
    owner_of,
    signed_in_app,
)
from app.settings import Settings
from handlers.doctor.diagnostics import Diagnostic, Diagnostics

RECENT_DELIVERIES = 30


async def examine_github(settings: Settings) -> Diagnostics:
    async with connected(settings) as github:
        app = await signed_in_app(github)
        yield Diagnostic("app", "ok", f"{app['name']} ({app['id']}) on {settings.github_url}")
        key = settings.private_key_file
        if key and key.stat().st_mode & S_IROTH and key.parent.stat().st_mode & S_IXOTH:
            yield Diagnostic(
                "app", "warning", "Other users can read its key.", f"Run `chmod 600 {key}`."
            )
        yield _permissions(app)
        installations = await github.installations()
        for installation in installations:
            yield await _installation(github, app, installation)
        for finding in _issues(settings, app, installations):
            yield finding
        if not installations:
            yield Diagnostic(
                "installation", "failed", "It is installed nowhere.", f"Open {install_url(app)}"
            )
        for finding in _webhook(settings, app, await _deliveries(github)):
            yield finding


def _permissions(app: Any) -> Diagnostic:
    missing = lacking(app["permissions"])
    if missing:
        fix = (
            "Add them in the App's settings, under Permissions & events, "
            "and accept them on each installation."
        )
        return Diagnostic("permissions", "failed", f"It lacks {', '.join(missing)}.", fix)
    may = "It may also edit workflows." if app["permissions"].get("workflows") == "write" else ""
    return Diagnostic("permissions", "ok", f"It has all that it needs. {may}".strip())


def _issues(settings: Settings, app: Any, installations: list[Any]) -> Iterator[Diagnostic]:
    """An App from before builds from issues works for pull requests, so these only warn."""
    place = "In the App's settings, under Permissions & events,"
    if not may_use_issues(app["permissions"]):
        fix = f"{place} set Issues to Read and write. Then accept that on each installation."
        yield Diagnostic("issues", "warning", "It cannot build from issues.", fix)
        return
    for installation in installations:
        if not may_use_issues(installation["permissions"]):
            detail = f"{owner_of(installation)} has not accepted issues (write)."
            page = installation.get("html_url") or install_url(app)
            yield Diagnostic("issues", "warning", detail, f"Open {page}")
    if settings.webhook_secret and "issues" not in app["events"]:
        detail = "A label on an issue waits for the sweep."
        yield Diagnostic("issues", "warning", detail, f"{place} subscribe to Issues.")


async def _installation(github: GitHub, app: Any, installation: Any) -> Diagnostic:
    owner = owner_of(installation)
    page = installation.get("html_url") or install_url(app)
    if installation["suspended_at"]:
        return Diagnostic(
            "installation", "failed", f"{owner} has suspended it.", f"Unsuspend it at {page}"
        )
    unasked = lacking(app["permissions"])
    unaccepted = [name for name in lacking(installation["permissions"]) if name not in unasked]
    if unaccepted:
        return Diagnostic(
            "installation",
            "failed",
            f"{owner} has not accepted {', '.join(unaccepted)}.",
            f"Open {page}",
        )
    try:
        count = sum(not repo["archived"] for repo in await github.repositories(installation["id"]))
    except RequestRefused as error:
        fix = "If it has an IP allow list, add the address from which Frankie calls GitHub."
        return Diagnostic("installation", "failed", f"{owner} refuses it. {error}", fix)
    if not count:
        return Diagnostic(
            "installation",
            "failed",
            f"{owner} has given it no repository.",
            f"Choose some at {page}",
        )
    return Diagnostic(
        "installation",
        "ok",
        f"{owner}, on {count} {'repository' if count == 1 else 'repositories'}",
    )


async def _deliveries(github: GitHub) -> list[Any]:
    """The App's recent webhook deliveries, newest first."""
    try:
        return list(await github.app.getitem(f"app/hook/deliveries?per_page={RECENT_DELIVERIES}"))
    except RequestRefused as error:
        if error.status == 404:  # It has no hook.
            return []
        raise


def _webhook(settings: Settings, app: Any, deliveries: Sequence[Any]) -> Iterator[Diagnostic]:
    if not settings.webhook_secret:
        if deliveries:
            fix = (
                "Set FRANKIE_WEBHOOK_SECRET to the App's webhook secret, or switch its webhook off."
            )
            yield Diagnostic(
                "webhook",
                "warning",
                "GitHub sends events, which Frankie cannot verify, so it polls.",
                fix,
            )
        else:
            yield Diagnostic("webhook", "ok", "There is none, so Frankie polls GitHub.")
        return
    unheard = [event for event in EVENTS if event not in (*app["events"], "issues")]
    if unheard:
        fix = "Subscribe to them in the App's settings, under Permissions & events."
        yield Diagnostic("webhook", "failed", f"It is not told of {', '.join(unheard)}.", fix)
    yield _latest(deliveries)


def _latest(deliveries: Sequence[Any]) -> Diagnostic:
    if not deliveries:
        return Diagnostic(
            "webhook",
            "warning",
            "GitHub has made no delivery lately.",
            "Comment `/frankie help` on a PR.",
        )
    latest = deliveries[0]
    lost = sum(not 200 <= one["status_code"] < 300 for one in deliveries)
    if 200 <= latest["status_code"] < 300:
        return Diagnostic(
            "webhook",
            "ok",
            f"The latest delivery arrived; {lost} of the last {len(deliveries)} did not.",
        )
    fixes = {
        401: "Make FRANKIE_WEBHOOK_SECRET and the App's webhook secret the same.",
        404: "The App's webhook URL must end in /webhook.",
        413: "Let the proxy in front of Frankie pass bodies of 25 MB.",
    }
    fix = fixes.get(
        latest["status_code"], "Start Frankie, and see that the App's webhook URL leads to it."
    )
    said = "The latest delivery, at {delivered_at}, failed: {status} ({status_code})."
    said = said.format_map(latest)
    return Diagnostic(
        "webhook",
        "failed",
        said,
        f"{fix} Then comment `/frankie help` on a PR, and run this again.",
    )
