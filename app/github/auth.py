"""Sign in as the App that the settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from app.github.api import GitHub
from app.settings import Settings
from pipeline.errors import UserError


@asynccontextmanager
async def connected(settings: Settings) -> AsyncIterator[GitHub]:
    key = _private_key(settings)
    async with aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(total=15), trust_env=True
    ) as session:
        yield GitHub(session, settings.github_api_url, settings.app_id, key)


def _private_key(settings: Settings) -> str:
    if not settings.app_id or not settings.private_key_file:
        raise UserError(
            "No GitHub App is set up. "
            "Run `frankie setup`, or set FRANKIE_APP_ID and FRANKIE_PRIVATE_KEY_FILE."
        )
    try:
        key = settings.private_key_file.read_text(encoding="utf-8-sig")
        loaded = load_pem_private_key(key.encode(), None, unsafe_skip_rsa_key_validation=True)
        if not isinstance(loaded, RSAPrivateKey):
            raise ValueError
    except (OSError, ValueError, TypeError) as error:
        problem = (
            f"cannot be read: {error.strerror}"
            if isinstance(error, OSError)
            else "is not a GitHub App's key"
        )
        raise UserError(
            f"FRANKIE_PRIVATE_KEY_FILE: {settings.private_key_file} {problem}. "
            "Name the .pem file that GitHub gives under Private keys, in the App's settings."
        ) from error
    return key
