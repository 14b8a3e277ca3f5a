"""The App: its key, its permissions, its installations and its webhook."""

from collections.abc import Iterator, Sequence
from stat import S_IROTH, S_IXOTH
from typing import Any

from app.github.api import GitHub, GitHubRefused
from app.github.auth import connected
from app.github.registration import EVENTS, install_url, lacking, owner_of, signed_in_app
from app.settings import Settings
from handlers.doctor.findings import Finding, Findings

RECENT_DELIVERIES = 30


async def examine_github(settings: Settings) -> Findings:
    async with connected(settings) as github:
        app = await signed_in_app(github)
        yield Finding("app", "ok", f"{app['name']} ({app['id']}) on {settings.github_url}")
        if (
            (key := settings.private_key_file)
            and key.stat().st_mode & S_IROTH
            and key.parent.stat().st_mode & S_IXOTH
        ):
            yield Finding(
                "app", "warning", "Other users can read its key.", f"Run `chmod 600 {key}`."
            )
        yield _permissions(app)
        installations = await github.installations()
        for installation in installations:
            yield await _installation(github, app, installation)
        if not installations:
            yield Finding(
                "installation", "failed", "It is installed nowhere.", f"Open {install_url(app)}"
            )
        for finding in _webhook(settings, app, await _deliveries(github)):
            yield finding


def _permissions(app: Any) -> Finding:
    if missing := lacking(app["permissions"]):
        fix = "Add them in the App's settings, under Permissions & events, and accept them on each installation."
        return Finding("permissions", "failed", f"It lacks {', '.join(missing)}.", fix)
    may = "It may also edit workflows." if app["permissions"].get("workflows") == "write" else ""
    return Finding("permissions", "ok", f"It has all that it needs. {may}".strip())


async def _installation(github: GitHub, app: Any, installation: Any) -> Finding:
    owner = owner_of(installation)
    page = installation.get("html_url") or install_url(app)
    if installation["suspended_at"]:
        return Finding(
            "installation", "failed", f"{owner} has suspended it.", f"Unsuspend it at {page}"
        )
    if unaccepted := [
        name
        for name in lacking(installation["permissions"])
        if name not in lacking(app["permissions"])
    ]:
        return Finding(
            "installation",
            "failed",
            f"{owner} has not accepted {', '.join(unaccepted)}.",
            f"Open {page}",
        )
    try:
        count = sum(not repo["archived"] for repo in await github.repositories(installation["id"]))
    except GitHubRefused as error:
        fix = "If it has an IP allow list, add the address from which Frankie calls GitHub."
        return Finding("installation", "failed", f"{owner} refuses it. {error}", fix)
    if not count:
        return Finding(
            "installation",
            "failed",
            f"{owner} has given it no repository.",
            f"Choose some at {page}",
        )
    return Finding(
        "installation",
        "ok",
        f"{owner}, on {count} {'repository' if count == 1 else 'repositories'}",
    )


async def _deliveries(github: GitHub) -> list[Any]:
    """Newest first."""
    try:
        return list(await github.app.getitem(f"app/hook/deliveries?per_page={RECENT_DELIVERIES}"))
    except GitHubRefused as error:
        if error.status == 404:  # It has no hook.
            return []
        raise


def _webhook(settings: Settings, app: Any, deliveries: Sequence[Any]) -> Iterator[Finding]:
    if not settings.webhook_secret:
        if deliveries:
            fix = (
                "Set FRANKIE_WEBHOOK_SECRET to the App's webhook secret, or switch its webhook off."
            )
            yield Finding(
                "webhook",
                "warning",
                "GitHub sends events, which Frankie cannot verify, so it polls.",
                fix,
            )
        else:
            yield Finding("webhook", "ok", "There is none, so Frankie polls GitHub.")
        return
    if unheard := [event for event in EVENTS if event not in app["events"]]:
        fix = "Subscribe to them in the App's settings, under Permissions & events."
        yield Finding("webhook", "failed", f"It is not told of {', '.join(unheard)}.", fix)
    yield _latest(deliveries)


def _latest(deliveries: Sequence[Any]) -> Finding:
    if not deliveries:
        return Finding(
            "webhook",
            "warning",
            "GitHub has made no delivery lately.",
            "Comment `/frankie help` on a PR.",
        )
    latest, lost = deliveries[0], sum(not 200 <= one["status_code"] < 300 for one in deliveries)
    if 200 <= latest["status_code"] < 300:
        return Finding(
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
    said = f"The latest delivery, at {latest['delivered_at']}, failed: {latest['status']} ({latest['status_code']})."
    return Finding(
        "webhook",
        "failed",
        said,
        f"{fix} Then comment `/frankie help` on a PR, and run this again.",
    )
