"""The terminal's side of the set-up."""

import asyncio
import getpass
import os
import re
import sys
import threading
import webbrowser
from contextlib import suppress

from app.settings import Settings, default_home
from app.settings_errors import variable
from handlers.http_server import listening
from handlers.setup.credentials import Keeper
from handlers.setup.pages import Pages
from handlers.setup.plan import plan, site_and_api
from pipeline.errors import UserError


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
    site, api_url = (
        site_and_api(github) if github else (settings.github_url, settings.github_api_url)
    )
    wanted = plan(org, site, api_url, url)
    if not re.fullmatch("([a-z][a-z0-9-]*)?", stack):
        raise UserError(
            "--aws should be the stack's name, in lower-case letters, digits and hyphens."
        )
    more = {"FRANKIE_GITHUB_API_URL": api_url}
    more |= provider_settings(settings) if stack else {}
    (keeper := Keeper(settings, stack, more)).check(replace)
    if settings.provider == "anthropic" and (key := _model_key(settings, stack)):
        more["ANTHROPIC_API_KEY"] = key
    elif settings.lacks_model_key:
        print(
            f"There is no model key yet. Add ANTHROPIC_API_KEY to {'SSM' if stack else default_home() / '.env'} later."
        )
    next_steps = ("frankie doctor",) if stack else ("frankie doctor", "frankie serve")

    async def register() -> None:
        await _register(Pages(wanted, keeper.keep, next_steps), port, browser)

    asyncio.run(register())
    print("Then run", " and ".join(f"`{command}`" for command in next_steps))


def provider_settings(settings: Settings) -> dict[str, str]:
    """AWS reads none of this machine's settings, and would look for a key that nobody was asked for."""
    if settings.provider == "anthropic":
        return {}
    names = {"provider", "provider_region", "vertex_project", "model", "fast_model"}
    return {
        variable(name): value
        for name, value in settings.model_dump(include=names, exclude_defaults=True).items()
    }


def _model_key(settings: Settings, stack: str) -> str:
    """The key to save. One in this machine's settings stays where it is, unless AWS needs a copy."""
    if settings.anthropic_api_key:
        return settings.anthropic_api_key.get_secret_value() if stack else ""
    if not sys.stdin.isatty():
        return ""
    while not re.fullmatch(
        "[!-~]*", key := getpass.getpass("Anthropic API key (Enter to add it later): ").strip()
    ):
        print("That holds a space, or another character that no key has.")
    return key


async def _register(pages: Pages, port: int, browser: bool) -> None:
    async with listening(pages.application(), "127.0.0.1", port) as port:
        address = f"http://127.0.0.1:{port}/?state={pages.state}"
        print(
            f"Open {address}\nFrom another machine, first: ssh -L {port}:127.0.0.1:{port} THIS-MACHINE",
            flush=True,
        )
        if browser:  # A thread of its own, as some browsers do not return until they are closed.
            threading.Thread(target=_open, args=(address,), daemon=True).start()
        app, place = await pages.outcome
    print(f"\n{app.name} is registered. Its keys are in {place}\nInstall it: {app.install_url}")


def _open(address: str) -> None:
    """Never a text browser, which would take the terminal over and is not signed in to GitHub."""
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        with suppress(webbrowser.Error):
            webbrowser.open(address)
