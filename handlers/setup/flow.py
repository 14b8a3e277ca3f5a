"""The terminal's side of the set-up."""

import asyncio
import getpass
import os
import re
import sys
import threading
import time
import webbrowser
from contextlib import suppress

import aiohttp

from app.github.api import GitHub, RequestRefused
from app.github.registration import Registered
from app.settings import Settings
from app.settings_errors import variable
from handlers.http_server import listening, stop_signal
from handlers.setup.credentials import KeyStore
from handlers.setup.pages import SavedApp, SetupPages, StepsLeft
from handlers.setup.plan import AppPlan, plan, site_and_api
from handlers.terminal import printable
from pipeline.errors import Unavailable, UserError

POLL_SECONDS = 5
# How long the pages stay up with no visit, before and after the App is installed.
SECONDS_TO_INSTALL = 30 * 60
SECONDS_AFTER_INSTALLING = 60


def set_up(
    settings: Settings,
    org: str,
    url: str,
    github: str,
    stack: str,
    replace: bool,
    port: int,
    browser: bool,
) -> None:
    site = settings.github_url
    api_url = settings.github_api_url
    if github:
        site, api_url = site_and_api(github)
    wanted = plan(org, site, api_url, url)
    if not re.fullmatch("([a-z][a-z0-9-]*)?", stack):
        raise UserError(
            "--aws should be the stack's name, in lower-case letters, digits and hyphens."
        )
    KeyStore(settings, stack, {}).check(replace)

    more = {"FRANKIE_GITHUB_API_URL": api_url}
    if stack:
        more |= provider_settings(settings)
    model_key = _model_key(settings, stack)
    if model_key:
        more["ANTHROPIC_API_KEY"] = model_key

    keys = KeyStore(settings, stack, more)
    lacks_key = settings.lacks_model_key and not model_key
    commands = ("frankie doctor",) if stack else ("frankie doctor", "frankie serve")
    left = StepsLeft(keys.place if lacks_key else "", commands)
    asyncio.run(_serve_pages(wanted, keys, left, port, browser))


def provider_settings(settings: Settings) -> dict[str, str]:
    """The settings that AWS needs for a provider other than Anthropic. It reads none from here."""
    if settings.provider == "anthropic":
        return {}
    names = {"provider", "provider_region", "vertex_project", "model", "fast_model"}
    chosen = settings.model_dump(include=names, exclude_defaults=True)
    return {variable(name): value for name, value in chosen.items()}


def _model_key(settings: Settings, stack: str) -> str:
    """The key to save. One in this machine's settings stays there, unless AWS needs a copy."""
    if settings.provider != "anthropic":
        return ""
    if settings.anthropic_api_key:
        return settings.anthropic_api_key.get_secret_value() if stack else ""
    if not sys.stdin.isatty():
        return ""
    while True:
        key = getpass.getpass("Anthropic API key (Enter to add it later): ").strip()
        if re.fullmatch("[!-~]*", key):
            return key
        print("That holds a space, or another character that no key has.")


async def _serve_pages(
    wanted: AppPlan, keys: KeyStore, left: StepsLeft, port: int, browser: bool
) -> None:
    pages = SetupPages(wanted, keys, left)
    async with listening(pages.application(), "127.0.0.1", port) as port:
        address = f"http://127.0.0.1:{port}/?state={pages.state}"
        tunnel = f"ssh -L {port}:127.0.0.1:{port} THIS-MACHINE"
        print(f"Open {address}\nFrom another machine, first: {tunnel}", flush=True)
        if browser:  # A thread of its own, as some browsers do not return until they are closed.
            threading.Thread(target=_open, args=(address,), daemon=True).start()

        saved = await pages.registered
        stopped = stop_signal()
        _print_steps(saved, left)
        idle = _until_idle(pages, wanted.api_url, saved.app)
        endings = [
            asyncio.create_task(one) for one in (stopped.wait(), pages.finished.wait(), idle)
        ]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        for ending in endings:
            ending.cancel()

    for spare in pages.spares:
        print(printable(f"{spare.app.name} is not used. Its keys are in {spare.place}"))


def _print_steps(saved: SavedApp, left: StepsLeft) -> None:
    print(printable(f"\n{saved.app.name} is registered. Its keys are in {saved.place}"))
    print(printable(f"Install it: {saved.app.install_url}"))
    if left.place_for_model_key:
        print(f"There is no model key yet. Add ANTHROPIC_API_KEY to {left.place_for_model_key}")
    print("Then run", " and ".join(f"`{command}`" for command in left.commands))
    print("\nThe page stays up until a minute after you install. Ctrl-C ends it now.", flush=True)


async def _until_idle(pages: SetupPages, api_url: str, app: Registered) -> None:
    """Return once nobody is likely to come back to the pages."""
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(15), trust_env=True) as session:
        github = GitHub(session, api_url, app.id, app.private_key)
        while not await _is_installed(github):
            if time.monotonic() - pages.last_visit > SECONDS_TO_INSTALL:
                return
            await asyncio.sleep(POLL_SECONDS)

    installed_at = time.monotonic()
    while time.monotonic() - max(installed_at, pages.last_visit) < SECONDS_AFTER_INSTALLING:
        await asyncio.sleep(POLL_SECONDS)


async def _is_installed(github: GitHub) -> bool:
    try:
        return bool(await github.app.getitem("app/installations"))
    except (RequestRefused, Unavailable):
        return False


def _open(address: str) -> None:
    """Open a graphical browser. A text browser would take the terminal, and is not signed in."""
    has_display = bool(os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"})
    if sys.platform != "linux" or has_display:
        with suppress(webbrowser.Error):
            webbrowser.open(address)
