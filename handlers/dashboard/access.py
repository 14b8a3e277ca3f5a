"""Who may read the dashboard, and what a browser may do with its pages."""

import base64
import hashlib
import hmac
import ipaddress
import re
import secrets
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from app.settings import Settings
from pipeline.errors import UserError

SHORTEST_TOKEN = 16
TOKEN_FILE = "dashboard-token"
COOKIE_DAYS = 30

# The stylesheet needs the token, so a refusal brings its own. The policy allows it by its hash.
_REFUSAL_STYLE = (
    "body { max-width: 600px; margin: 10vh auto; padding: 0 20px; "
    "font: 15px/1.5 system-ui, sans-serif } h1 { font-size: 24px; line-height: 1.3 }"
)
_STYLE_HASH = base64.b64encode(hashlib.sha256(_REFUSAL_STYLE.encode()).digest()).decode()

HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{_STYLE_HASH}'; "
        "connect-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

_HOST = re.compile(r"(?:\[(?P<ipv6>.+)\]|(?P<name>[^:]+))(?::\d+)?")
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="Frankie", charset="UTF-8"'}
_HOW_TO_ENTER = (
    "Open the link that <code>frankie dashboard</code> printed, or give its token as the password."
)
_WHICH_ADDRESS = (
    "Open the dashboard at <code>localhost</code>. To serve it under another name, "
    "set <code>FRANKIE_DASHBOARD_URL</code> to that address."
)
_REFUSAL = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Frankie</title>
<style>{style}</style>
<h1>{heading}</h1>
<p>{advice}</p>
</html>
"""


def dashboard_token(settings: Settings, address: str) -> str:
    """The operator's token. On loopback, one that is kept in the home folder will do."""
    advice = f"Set FRANKIE_DASHBOARD_TOKEN to a secret of at least {SHORTEST_TOKEN} characters"
    if settings.dashboard_token:
        token = settings.dashboard_token.get_secret_value()
        if len(token) < SHORTEST_TOKEN:
            raise UserError(f"The dashboard's token could be guessed. {advice}.")
        return token
    if not is_loopback(address):
        raise UserError(f"On {address!r} others can reach it. {advice}, or leave out --host.")

    file = settings.home / TOKEN_FILE
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(0o600)
    file.chmod(0o600)
    if len(file.read_text(errors="replace").strip()) < SHORTEST_TOKEN:
        file.write_text(f"{secrets.token_urlsafe(24)}\n")
    return file.read_text(errors="replace").strip()


def is_loopback(address: str) -> bool:
    try:
        return address.lower() == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


class TokenCheck:
    """Lets a request in if it has the token, or the cookie that the token has earned.

    A browser sends a host's cookies to all its ports, so any local server could collect one that
    was set for 127.0.0.1. A browser is therefore moved to a name under `.localhost` that only the
    token gives, and the cookie is set for that name.
    """

    def __init__(self, token: str, address: str, public_url: str | None) -> None:
        self._token = token
        self._on_loopback = is_loopback(address)
        self._public = urlsplit(public_url or "")
        self._cookie = _derived(token, "session")
        self._cookie_name = f"frankie-{_derived(token, 'name')[:8]}"
        self._private_name = f"frankie-{_derived(token, 'host')[:24]}.localhost"

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._on_loopback and not self._is_known_host(request):
            return _refused(403, "Unknown address", _WHICH_ADDRESS)
        is_browser = request.headers.get("Sec-Fetch-Mode") == "navigate"
        if is_browser and self._is_link(request) and is_loopback(_host_name(request)):
            moved = request.url.with_host(self._private_name)
            return web.Response(status=303, headers={"Location": str(moved)})
        has_cookie = _same(request.cookies.get(self._cookie_name, ""), self._cookie)
        if not has_cookie and not self._has_token(request):
            response = _refused(401, "This dashboard needs its token", _HOW_TO_ENTER)
            response.headers.update(_CHALLENGE)
            return response
        return await handler(request)

    async def set_cookie(self, request: web.Request, response: web.StreamResponse) -> None:
        """It is `Lax`, so that a link from a pull request opens without the token."""
        if not self._is_link(request) or is_loopback(_host_name(request)):
            return
        cookie = f"{self._cookie_name}={self._cookie}; Max-Age={COOKIE_DAYS * 86_400}; Path=/"
        cookie += "; HttpOnly; SameSite=Lax"
        if self._public.scheme == "https" and _host_name(request) == self._public.hostname:
            cookie += "; Secure"
        response.headers.add("Set-Cookie", cookie)

    def _is_known_host(self, request: web.Request) -> bool:
        """A site can point its own name at 127.0.0.1, to use a visitor's browser against it."""
        name = _host_name(request)
        return is_loopback(name) or name in (self._private_name, self._public.hostname)

    def _is_link(self, request: web.Request) -> bool:
        return _same(request.query.get("token", ""), self._token)

    def _has_token(self, request: web.Request) -> bool:
        in_header = _offered(request.headers.get("Authorization", ""))
        return self._is_link(request) or _same(in_header, self._token)


def _derived(token: str, purpose: str) -> str:
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()


def _refused(status: int, heading: str, advice: str) -> web.Response:
    page = _REFUSAL.format(style=_REFUSAL_STYLE, heading=heading, advice=advice)
    return web.Response(status=status, text=page, content_type="text/html")


def _host_name(request: web.Request) -> str:
    found = _HOST.fullmatch(request.headers.get("Host", ""))
    return (found["ipv6"] or found["name"]).lower() if found else ""


def _offered(authorization: str) -> str:
    """A bearer token, or the password that a browser asks for, with any user name."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return value
    if scheme.lower() != "basic":
        return ""
    try:
        return base64.b64decode(value).decode().partition(":")[2]
    except ValueError:
        return ""


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())
